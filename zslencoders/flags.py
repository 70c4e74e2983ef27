"""What an encoder could not read of an item: a bit for each kind of loss, and the warning that tells of it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CUT_SHORT = 1
UNKNOWN_SCRIPT = 2
DOUBTFUL_DEPTH = 4


class Encoded(NamedTuple):
    vectors: NDArray[np.float32]  # one row an item
    flags: NDArray[np.uint8]


def warnings_for(flags: NDArray[np.uint8], field: str, sentences: dict[int, str]) -> list[str]:
    """Each sentence has a place for `{items}`, which becomes a count and the first index."""
    warnings = []
    for flag, sentence in sentences.items():
        if len(rows := np.flatnonzero(flags & flag)):
            first = f"{'' if len(rows) == 1 else 'first '}{field}[{rows[0]}]"
            warnings.append(sentence.format(items=f"{len(rows):,} of {len(flags):,} {field} ({first})"))
    return warnings
