"""The confusion matrix and the prototypes' similarity, in one order of the classes."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster import hierarchy
from scipy.sparse import csr_array, dok_array

from zslclient.report.agreement import Agreement, directions_of, prototype_agreement
from zslclient.report.facts import Facts

MOST_DRAWN = 1000


@dataclass(frozen=True)
class Matrices:
    """The two matrices for one scope. `drawing` is what matrices.js reads."""

    scope: str
    class_count: int
    agreements: list[Agreement]
    drawing: dict[str, Any]


def matrices_of(facts: Facts) -> list[Matrices]:
    scopes = {"unseen": ~facts.seen} if facts.seen.any() else {}
    scopes["all"] = np.ones_like(facts.seen)
    return [_matrices(facts, scope, np.flatnonzero(mask)) for scope, mask in scopes.items() if mask.sum() > 1]


def _matrices(facts: Facts, scope: str, members: NDArray[np.int64]) -> Matrices:
    names, prototypes = [facts.names[member] for member in members], facts.prototypes[members]
    positions = {name: position for position, name in enumerate(names)}
    confusion = _confusion(facts, scope, positions)
    drawn = np.arange(len(names)) if len(names) <= MOST_DRAWN else _least_accurate(facts, confusion, positions)
    drawn = drawn[_similar_adjacent(directions_of(prototypes[drawn]))]
    directions, cells = directions_of(prototypes[drawn]), confusion[drawn][:, drawn].tocoo()
    drawing = {
        "names": [names[position] for position in drawn],
        "unseen": (~facts.seen[members[drawn]]).astype(int).tolist(),
        "rows": confusion.sum(axis=1)[drawn].tolist(),
        "confusion": np.column_stack([*cells.coords, cells.data]).tolist(),
        "similarity": _packed((directions @ directions.T)[np.tril_indices(len(drawn), -1)]),
    }
    return Matrices(scope, len(names), prototype_agreement(confusion, prototypes), drawing)


def _confusion(facts: Facts, scope: str, positions: dict[str, int]) -> csr_array:
    counts = dok_array((len(positions), len(positions)), dtype=np.int64)
    for name, entry in facts.tested.items():
        if name in positions:
            mistakes = entry.unseen_mistakes if scope == "unseen" else entry.mistakes
            for guess, count in (mistakes | {name: entry.rows - sum(mistakes.values())}).items():
                counts[positions[name], positions[guess]] = count
    return counts.tocsr()


def _least_accurate(facts: Facts, confusion: csr_array, positions: dict[str, int]) -> NDArray[np.int64]:
    """Pick the least accurate classes, then the hardest, each with the class that it is most confused with."""
    errors, totals = confusion.tolil(), confusion.sum(axis=1)
    errors.setdiag(0)
    error_rates = 1 - confusion.diagonal() / np.maximum(totals, 1)
    wanted = []
    for row in np.argsort(-error_rates, kind="stable").tolist():
        if errors.rows[row]:
            wanted += [row, errors.rows[row][np.argmax(errors.data[row])]]
    for entry in facts.hardness.ranking.classes:
        wanted += [positions[name] for name in (entry.name, *entry.confusers[:1]) if name in positions]
    return np.array(list(dict.fromkeys([*wanted, *positions.values()]))[:MOST_DRAWN])


def _similar_adjacent(directions: NDArray[np.float32]) -> NDArray[np.int64]:
    distances = (1 - directions @ directions.T)[np.triu_indices(len(directions), 1)].clip(0)
    return hierarchy.leaves_list(hierarchy.linkage(distances, "average", optimal_ordering=True))


def _packed(triangle: NDArray[np.float32]) -> dict[str, Any]:
    """Store each similarity in a byte. The colours start at the median, so that near pairs stand out."""
    low, middle, high = np.quantile(triangle, (0, 0.5, 1)).tolist()
    levels = np.rint(255 * (triangle - low) / ((high - low) or 1)).astype(np.uint8)
    return {"low": low, "middle": middle, "high": high, "levels": base64.b64encode(levels.tobytes()).decode()}
