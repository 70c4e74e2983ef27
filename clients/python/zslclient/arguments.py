"""What `Client.change_classes` takes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class ClassChange:
    """What to do to one class. `name` is its name before the call, and `merge_into` a class's name after it."""

    name: str
    _: KW_ONLY
    create: bool = False
    new_name: str | None = None
    prototype: ArrayLike | None = None
    examples: ArrayLike | None = None
    example_ids: Iterable[str] | None = None
    remove: bool = False
    merge_into: str | None = None
