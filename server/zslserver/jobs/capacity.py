"""How much memory a worker can give a job."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_OWN_MEBIBYTES = 256  # the worker itself


def job_mebibytes(root: Path = Path("/")) -> int:
    """The machine's memory, or its container's or service's limit if that is lower, less the worker's own."""
    return max((min([int(psutil.virtual_memory().total), *_cgroup_limits(root)]) >> 20) - _OWN_MEBIBYTES, 1)


def _cgroup_limits(root: Path) -> Iterator[int]:
    """A limit on any ancestor binds too. In a container, the group may be mounted at the top, whatever its path."""
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name, path = "memory.limit_in_bytes" if controllers else "memory.max", PurePosixPath(group.lstrip("/"))
        for folder in (path, *path.parents):
            with suppress(OSError, ValueError):  # version 2 writes "max" for no limit
                yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())
