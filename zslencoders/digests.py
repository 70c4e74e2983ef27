"""Names a set of files by its contents."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def digest_of(folder: Path) -> str:
    """The SHA-256 of a prepared encoder, whose folder is flat."""
    return digest_of_files(folder, (Path(path.name) for path in folder.iterdir()))


def digest_of_files(folder: Path, names: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for name in sorted(name.as_posix() for name in names):
        with (folder / name).open("rb") as file:
            digest.update(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}\n".encode())
    return digest.hexdigest()
