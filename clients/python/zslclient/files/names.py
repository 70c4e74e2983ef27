"""Checks and matches the names in a file. The server's rules apply here too, so a refusal comes before any write."""

import csv
from collections.abc import Iterable

from zslapi.names import name_fault, nearest_name, new_name_fault
from zslclient.errors import ZslError


def checked_names(names: list[str], key: str, first: int = 0, item: str = "class") -> list[str]:
    """Return the names without stray spaces. `first` is the number that the format gives the first one."""
    if not names:
        raise ZslError(f"{key} is empty; give at least one {item}")
    positions: dict[str, int] = {}
    for position, name in enumerate(map(str.strip, names), first):
        place = f"{key} entry {position}"
        if not name:
            raise ZslError(f"{place} has an empty name; give each {item} one")
        (check_new_name if item == "class" else check_name)(name, place)
        if positions.setdefault(name, position) != position:
            raise ZslError(f"{place} repeats {name!r} from entry {positions[name]}; give each {item} a name of its own")
    return list(positions)


def check_name(name: str, place: str) -> None:
    if fault := name_fault(name):
        raise ZslError(f"{place} {fault}")


def check_new_name(name: str, place: str) -> None:
    if fault := new_name_fault(name):
        raise ZslError(f"{place} {fault}")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return words that go before the advice for an unknown name, or nothing if no known name is near it."""
    near = nearest_name(name, known, cutoff=0.6)
    return "" if near is None else f"did you mean {near!r}? If not, "


def listed_names(text: str) -> list[str]:
    """Split a flag's value, which is a line of CSV, into names."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]
