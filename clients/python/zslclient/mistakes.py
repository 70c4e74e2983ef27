"""A class's mistakes, in brief."""

from collections import Counter
from collections.abc import Mapping

_SHOWN = 3


def commonest(mistakes: Mapping[str, int]) -> str:
    return ", ".join(f"{name} ({count})" for name, count in Counter(mistakes).most_common(_SHOWN))
