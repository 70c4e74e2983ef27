"""Class names in a file. The server's rules are checked here too, so that a refusal comes before any write."""

import csv
import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslclient.errors import ZslError
from zslclient.files.readers.dataset import flat

LONGEST_NAME = 256
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def texts_of(values: NDArray[Any], key: str) -> list[str]:
    values = flat(values, key)
    try:
        text = np.strings.decode(values, "utf-8-sig") if values.dtype.kind == "S" else values
    except UnicodeDecodeError:
        raise ZslError(f"{key} holds bytes that are not UTF-8; save it as text") from None
    return [str(value).strip() for value in text.tolist()]


def checked_names(names: list[str], key: str, first: int = 0, item: str = "class") -> list[str]:
    """The names without stray spaces. `first` is the number that the format gives the first one."""
    if not names:
        raise ZslError(f"{key} is empty; give at least one {item}")
    positions: dict[str, int] = {}
    for position, name in enumerate(map(str.strip, names), first):
        place = f"{key} entry {position}"
        if not name:
            raise ZslError(f"{place} has an empty name; give each {item} one")
        check_name(name, place)
        if positions.setdefault(name, position) != position:
            raise ZslError(f"{place} repeats {name!r} from entry {positions[name]}; give each {item} a name of its own")
    return list(positions)


def check_name(name: str, place: str) -> None:
    if len(name) > LONGEST_NAME:
        raise ZslError(f"{place} has a name of {len(name)} characters; shorten it to {LONGEST_NAME}")
    if _CONTROL_CHARACTER.search(name):
        raise ZslError(f"{place} is {name!r}; remove its line breaks and control characters")


def nearest(name: str, known: Iterable[str]) -> str:
    """The start of a cure for an unknown name, if a known one is near it."""
    by_lower_case = {own.casefold(): own for own in known}
    close = get_close_matches(name[:LONGEST_NAME].casefold(), by_lower_case, 1)
    return f"did you mean {by_lower_case[close[0]]!r}? If not, " if close else ""


def listed_names(text: str) -> list[str]:
    """From a flag's value, which is a line of CSV."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]
