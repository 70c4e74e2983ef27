"""Page sizes and tokens. A token is the numbers that place the next page, joined by dots.

A list asks the database for one item more than a page, so that the last page is known to be the last.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Generic, TypeVar

from zslengine.errors import InvalidInputError

NEWEST = 2**63 - 1  # where a list that runs from new to old starts
_LARGEST_PAGE = 500
_MOST_CONTENT_BYTES = 1 << 20

Item = TypeVar("Item")


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    next_token: str  # empty on the last page


def page_size(asked: int, largest: int = _LARGEST_PAGE) -> int:
    if asked < 0:
        raise InvalidInputError(f"page_size is {asked}; give a positive size, or 0 to let the server choose")
    return min(asked or largest, largest)


def count_that_fit(byte_counts: Iterable[int]) -> int:
    """How many items a page can hold, given the size of each one's texts or image. The first always fits."""
    return max(sum(total <= _MOST_CONTENT_BYTES for total in accumulate(byte_counts)), 1)


def read_token(token: str, *first_page: int) -> tuple[int, ...]:
    if not token:
        return first_page
    if not re.fullmatch(r"\.".join(["[0-9]{1,18}"] * len(first_page)), token):
        raise InvalidInputError("page_token is not one that this list gave; pass its next_page_token unchanged")
    return tuple(map(int, token.split(".")))


def write_token(*numbers: int) -> str:
    return ".".join(map(str, numbers))
