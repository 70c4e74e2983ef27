"""One encoder's files, which can be saved and pickled, and are loaded when first used."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from zslencoders.choice import DEFAULT_MODELS
from zslencoders.description import Description
from zslencoders.encoder import Encoder
from zslencoders.errors import MissingExtraError, PreparationError
from zslencoders.preparing import prepare
from zslengine.errors import InvalidInputError


class Prepared:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._loaded: dict[str, Encoder] = {}

    @classmethod
    def from_model(cls, kind: str, model: str) -> Self:
        """`model` is a folder if there is one of that name, or else a name on the hub. Empty means the default."""
        path = Path(model).expanduser()
        try:
            return cls(prepare(kind, path if model and path.is_dir() else model or DEFAULT_MODELS[kind]))
        except MissingExtraError:
            raise
        except PreparationError as error:
            raise InvalidInputError(str(error)) from error

    @classmethod
    def empty(cls) -> Self:
        """The runtime reads weights from disk, so they lie in a temporary folder for as long as this object lasts."""
        prepared = cls(folder := Path(tempfile.mkdtemp(prefix="zslengine-")))
        weakref.finalize(prepared, shutil.rmtree, folder, ignore_errors=True)
        return prepared

    @classmethod
    def from_files(cls, files: Iterable[tuple[str, bytes]]) -> Self:
        prepared = cls.empty()
        for name, contents in files:
            (prepared.folder / Path(name).name).write_bytes(contents)
        return prepared

    @property
    def description(self) -> Description:
        return Description.read(self.folder)

    @property
    def name(self) -> str:
        """Such as `text:MODEL`, as a classifier records it."""
        description = self.description
        return f"{description.kind}:{description.model}"

    def files(self) -> Iterator[tuple[str, bytes]]:
        return ((path.name, path.read_bytes()) for path in sorted(self.folder.iterdir()))

    def on(self, device: str) -> Encoder:
        if device not in self._loaded:
            self._loaded[device] = Encoder(self.folder, device, threads=0)
        return self._loaded[device]

    def __reduce__(self) -> tuple[object, ...]:
        return self.from_files, (list(self.files()),)
