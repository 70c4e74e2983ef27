"""Texts or images on their way to the server, which encodes them."""

import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import grpc

from zslapi.fields import Wordings, reworded
from zslapi.limits import MESSAGE_BYTES
from zslclient import arguments
from zslclient.errors import ZslError, rewording
from zslencoders.checks import check_texts
from zslencoders.errors import EncoderError, TooLargeError

_PIECE_BYTES = 4 << 20
_PIECE_ROWS = {"texts": 1024, "descriptions": 1024, "images": 32}  # seconds of work, so that progress shows
LARGEST_IMAGE_BYTES = MESSAGE_BYTES - (1 << 20)  # the rest of a message needs room too


@dataclass(frozen=True, eq=False)
class RawRows:
    """An image is its bytes, or a `Path` that is not read until it is sent."""

    field: str  # texts, images or descriptions, as a request calls them
    items: Sequence[Any]
    places: Sequence[str]  # what a message calls each item, such as a file's name; it may be empty

    @classmethod
    def of_texts(cls, texts: Iterable[str], field: str = "texts", places: Sequence[str] = ()) -> Self:
        return cls(field, arguments.texts(texts, field), places)

    @classmethod
    def of_images(cls, images: Iterable[arguments.Image]) -> Self:
        if isinstance(images, str | bytes | os.PathLike) or hasattr(images, "read") or not isinstance(images, Iterable):
            raise ZslError("images is not a list; give a list of paths, bytes or open files, even for one image")
        items, places = [], []
        for row, image in enumerate(images):
            items.append(_image(image, row))
            name = image if isinstance(image, str | os.PathLike) else getattr(image, "name", "")
            places.append(os.fsdecode(name) if isinstance(name, str | os.PathLike) else "")
        return cls("images", items, places)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: Iterable[int]) -> "RawRows":
        chosen = list(rows)
        places = [self.places[row] for row in chosen] if self.places else []
        return RawRows(self.field, [self.items[row] for row in chosen], places)

    def check(self) -> None:
        """Refuse an item that cannot be sent, before any work is done."""
        self.sizes  # noqa: B018  measuring an item checks it

    @cached_property
    def sizes(self) -> list[int]:
        with self.naming_places():
            return list(map(self._image_size, range(len(self)))) if self.field == "images" else self._text_sizes()

    def spans(self, most_rows: int = MESSAGE_BYTES) -> list[range]:
        """Cut the rows into pieces, each of which fits in a message."""
        starts, filled, most_rows = list[int](), 0, min(most_rows, _PIECE_ROWS[self.field])
        for row, size in enumerate(self.sizes):
            if not starts or filled + size > _PIECE_BYTES or row - starts[-1] == most_rows:
                starts.append(row)
                filled = 0
            filled += size
        return [range(start, stop) for start, stop in zip(starts, [*starts[1:], len(self)], strict=False)]

    def read(self, rows: Iterable[int]) -> list[Any]:
        """Return these rows' texts, or the bytes of their images."""
        return [_read(item) if isinstance(item := self.items[row], Path) else item for row in rows]

    def with_places(self, message: str, first_row: int = 0) -> str:
        """Put an item's place where a message has its index, which counts from `first_row`."""
        return reworded(message, self._wordings(first_row))

    def naming_places(self, first_row: int = 0) -> AbstractContextManager[None]:
        return rewording(self._wordings(first_row))

    def _wordings(self, first_row: int) -> Wordings:
        def place(index: int) -> str:
            row = first_row + index
            name = self.places[row] if row < len(self.places) else ""
            return (name if name.isprintable() else repr(name)) or f"{self.field}[{row}]"

        fields = (self.field, f"example_{self.field}")
        return {f"{field}[]": place for field in fields} | {f"# {field}": self.field for field in fields}

    def _text_sizes(self) -> list[int]:
        try:
            check_texts(self.items, self.field)
        except TooLargeError as error:
            raise ZslError(str(error), grpc.StatusCode.RESOURCE_EXHAUSTED) from None
        except EncoderError as error:
            raise ZslError(str(error)) from None
        return [len(text.encode()) for text in self.items]

    def _image_size(self, row: int) -> int:
        image = self.items[row]
        try:
            size = image.stat().st_size if isinstance(image, Path) else len(image)
        except (OSError, ValueError) as error:
            raise ZslError(f"{str(image)!r:.300}: {getattr(error, 'strerror', error)}; check the path") from None
        if size > LARGEST_IMAGE_BYTES:
            fault = f"has {size >> 20} MiB; save it in at most {LARGEST_IMAGE_BYTES >> 20}"
            raise ZslError(f"images[{row}] {fault}", grpc.StatusCode.RESOURCE_EXHAUSTED)
        return size


def _image(image: object, row: int) -> Path | bytes:
    if isinstance(image, str | os.PathLike):
        return Path(os.fsdecode(image))
    try:
        # An open file is read at once, since its owner may close it, and a retry could not read it again.
        content = image.read() if hasattr(image, "read") else image
    except (OSError, ValueError):
        content = None
    if not isinstance(content, bytes | bytearray | memoryview):
        raise ZslError(
            f"images[{row}] is {arguments.shown(image)}; give a path, a file's bytes, or a file opened with 'rb'"
        )
    return bytes(content)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ZslError(f"{str(path)!r:.300}: {error.strerror}; check the path") from None
