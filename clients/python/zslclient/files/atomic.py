"""Writes a file whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from zslclient.errors import ZslError


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    try:
        # The rename would replace a device or a pipe, and a link rather than its target.
        if path.exists() and not path.is_file():
            raise ZslError(f"cannot write {path}: it is a folder, a device or a pipe; give a file's name")
        target = Path(os.path.realpath(path))
        with tempfile.TemporaryDirectory(prefix=".zsl-", dir=target.parent) as folder:
            draft = Path(folder, "draft")
            with draft.open("wb") as file:
                yield file
            draft.replace(target)
    except OSError as error:
        raise ZslError(
            f"cannot write {path}: {error.strerror or error}; choose a folder that exists, is writable and has room"
        ) from None
