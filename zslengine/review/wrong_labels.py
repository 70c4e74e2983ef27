"""Finds labels that the other rows contradict."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, Indexes, Mask, blocks, top_columns, unit_rows

_NEIGHBOURS = 10


@dataclass(frozen=True)
class WrongLabel:
    row: int
    guesses: list[tuple[int, float]]  # the likeliest classes in order, with their probabilities


def find_wrong_labels(rows: Floats, labels: Indexes, votes: Mask) -> list[WrongLabel]:
    """Likeliest first. Only the rows in `votes` speak for others, and none for itself."""
    voters, points, found = np.flatnonzero(votes), unit_rows(rows), []
    if len(voters) <= _NEIGHBOURS:
        return []
    for block in blocks(len(rows), len(voters)):
        similar = np.where(np.arange(len(rows))[block, None] == voters, -2, points[block] @ points[voters].T)
        for row, near in enumerate(labels[voters][top_columns(similar, _NEIGHBOURS)], block.start):
            if labels[row] not in near:
                classes, counts = np.unique(near, return_counts=True)
                found.append(WrongLabel(row, [(int(classes[counts.argmax()]), counts.max() / _NEIGHBOURS)]))
    return sorted(found, key=lambda wrong: -wrong.guesses[0][1])
