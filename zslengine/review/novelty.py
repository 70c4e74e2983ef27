"""Scores sets of a pool's rows by how much each looks like a class that the model lacks.

Such a set keeps to itself, has few labelled rows near it, and holds no known class's best rows. The last is what tells
a new class from a known one when there are only names.
"""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from zslengine.arrays import SMALLEST_NORM, Floats, Indexes, Mask, blocks, log_sum_exp, softmax, top_columns
from zslengine.model.model import Model
from zslengine.review.points import nearest

# `./run bench review --table weights` fits these, on training rows and on classes that no reported figure hides.
WEIGHTS = {
    "size": 1.84,
    "closeness": 5.62,
    "separation": 3.40,
    "confidence": -2.79,
    "best score": 1.42,
    "balanced score": -1.77,
    "rejected": 1.44,
    "claim by score": -5.45,
    "claim by probability": -3.65,
    "all claims": -0.25,
    "near labelled classes": -4.38,
    "labelled neighbours": -4.78,
    "labelled votes": -1.26,
}
# The log-odds that a set is mostly one new class: the weighted sum, the logarithm of the pool's size, and a constant.
LOG_ODDS = 0.37, -1.43, 4.30

NEIGHBOURS = 10
_CLOSE_NEIGHBOURS, _SMOOTHED_NEIGHBOURS, _NEIGHBOUR_WEIGHT = 5, 7, 1.5
_CLEAN_CUT, _LEAST_PART = 0.9, 0.2
_MOST_CLASSES = 1024
_CLAIMED_ROWS, _VOTES_A_LABEL = 8, 3
_BALANCING_STEPS, _SHARPENING = 10, 1.5
_FALSE_REJECT_RATE = 0.1
_ROWS_OF_A_HALF_KNOWN_CLASS = 3


@dataclass(frozen=True, eq=False)
class Pool:
    points: Floats
    neighbours: Indexes  # each point's nearest others, in order
    cosines: Floats  # with those

    def smoothed(self, values: Floats) -> Floats:
        """Average each row with its neighbours, which takes out much of what is its own alone."""
        near = _links(self.neighbours[:, :_SMOOTHED_NEIGHBOURS]) @ values
        return (values + _NEIGHBOUR_WEIGHT * near) / (1 + _NEIGHBOUR_WEIGHT)


@dataclass(frozen=True, eq=False)
class Labelled:
    """Training rows of the model's classes, in the pool's projection."""

    points: Floats
    counts: Indexes  # of each class's rows


@dataclass(frozen=True, eq=False)
class Answers:
    """What a model makes of a pool."""

    classes: Indexes  # the model's, or those that it gives most often if it has very many
    logits: Floats  # rows x those classes
    rejected: Floats

    @classmethod
    def of(cls, model: Model, rows: Floats) -> "Answers":
        everything = model.classes.in_scope("all")
        pieces, classes = [rows[block] for block in blocks(len(rows), len(everything))], np.flatnonzero(everything)
        if len(classes) > _MOST_CLASSES:
            best = np.concatenate([model.logits(piece, everything).argmax(axis=1) for piece in pieces])
            classes = np.sort(np.argsort(-np.bincount(best, minlength=len(classes)), kind="stable")[:_MOST_CLASSES])
        logits = np.concatenate([model.logits(piece, everything)[:, classes] for piece in pieces])
        rejected = model.rejects(rows, _FALSE_REJECT_RATE) if model.core.rejector else np.zeros(len(rows))
        return cls(classes, logits, rejected.astype(np.float32))


class RowSets:
    """Sets of a pool's rows, which may overlap."""

    def __init__(self, sets: list[Indexes], row_count: int) -> None:
        from scipy import sparse

        self.sets, self.sizes = sets, np.array([len(rows) for rows in sets], np.float32)
        starts = np.cumsum([0, *map(len, sets)])
        parts = np.ones(starts[-1], np.float32), np.concatenate(sets), starts
        self._members = sparse.csr_array(parts, (len(sets), row_count))

    def sums(self, values: Floats) -> Floats:
        return self._members @ values

    def means(self, values: Floats) -> Floats:
        return (self.sums(values).T / self.sizes).T

    def undivided(self, separation: Floats) -> Mask:
        """Mark the sets of which no good part keeps wholly to itself. Any other is several classes."""
        is_clean = separation >= _CLEAN_CUT
        shared = (self._members @ self._members[is_clean].T).tocoo()
        is_inside, share = shared.data == self.sizes[is_clean][shared.col], shared.data / self.sizes[shared.row]
        is_part = is_inside & (share >= _LEAST_PART) & (share <= 1 - _LEAST_PART)
        return ~np.isin(np.arange(len(self.sets)), shared.row[is_part])

    def inner_share(self, links: Any) -> Floats:
        """The share of each set's links that stay inside it."""
        return (self._members @ links).multiply(self._members).sum(axis=1) / self.sizes


def measure(
    sets: RowSets, pool: Pool, smooth_neighbours: Indexes, answers: Answers, labelled: Labelled
) -> tuple[RowSets, Floats]:
    """Return the sets that may be one class, and their features in the order of `WEIGHTS`."""
    probabilities, counts = sets.means(softmax(answers.logits)), labelled.counts[answers.classes]
    # Labelled rows are no evidence about a set whose likely classes have none.
    known = probabilities @ (counts / (counts + _ROWS_OF_A_HALF_KNOWN_CLASS))
    features = _shape(sets, pool, smooth_neighbours) | _fit(sets, pool, answers) | {"near labelled classes": known}
    features |= {name: known * values for name, values in _labelled_nearby(sets, pool, labelled.points).items()}
    kept = sets.undivided(features["separation"])
    return RowSets([*compress(sets.sets, kept)], len(pool.points)), np.column_stack(
        [features[name][kept] for name in WEIGHTS]
    )


def scores(features: Floats, row_count: int) -> Floats:
    """Return each set's log-odds."""
    return LOG_ODDS[0] * features @ np.array([*WEIGHTS.values()]) + LOG_ODDS[1] * np.log(row_count) + LOG_ODDS[2]


def _shape(sets: RowSets, pool: Pool, smooth_neighbours: Indexes) -> dict[str, Floats]:
    links = _links(smooth_neighbours)
    inner = sets.inner_share(links)
    return {
        "size": np.log(sets.sizes),
        "closeness": sets.inner_share(_links(pool.neighbours[:, :_CLOSE_NEIGHBOURS])),
        "separation": inner / (1 + sets.means(links.sum(axis=0)) - inner),
    }


def _fit(sets: RowSets, pool: Pool, answers: Answers) -> dict[str, Floats]:
    """A class's claim is one unit, which it spreads over the rows that suit it best."""
    logits, best = answers.logits, answers.logits.max(axis=1)
    smooth = _SHARPENING * pool.smoothed(logits)
    shares = softmax(smooth)
    surest = top_columns((smooth - log_sum_exp(smooth)[:, None]).T, min(_CLAIMED_ROWS, len(logits))).T
    claims = np.zeros_like(shares)
    np.put_along_axis(claims, surest, np.take_along_axis(shares, surest, axis=0) / len(surest), axis=0)
    cubes, balanced = shares**3, _balanced_scores(smooth)
    return {
        "confidence": sets.means(softmax(logits).max(axis=1)),
        "best score": _standardised(sets.means(logits).max(axis=1), best),
        "balanced score": _standardised(sets.means(balanced), balanced),
        "rejected": sets.means(answers.rejected),
        "claim by score": sets.sums(softmax(logits.T).T).max(axis=1),
        "claim by probability": sets.sums(claims).max(axis=1),
        "all claims": np.log(sets.sums(cubes @ (1 / (cubes.sum(axis=0) + 0.5))) + 0.1),
    }


def _balanced_scores(logits: Floats) -> Floats:
    """Each row's score once the classes must share the pool evenly. It falls where a class takes more than its own."""
    best = logits.max(axis=1)
    odds, factors = np.exp((logits - best[:, None]).astype(np.float64)), np.ones(logits.shape[1])
    for _ in range(_BALANCING_STEPS):
        sizes = (1 / (odds @ factors)) @ odds * factors + 0.5
        factors *= sizes.mean() / sizes
    return best + np.log(odds @ factors)


def _labelled_nearby(sets: RowSets, pool: Pool, labelled: Floats) -> dict[str, Floats]:
    """The logarithms of how many labelled rows are near each set, over how many its size would lead one to expect."""
    if not len(labelled):
        return dict.fromkeys(("labelled neighbours", "labelled votes"), np.zeros_like(sets.sizes))
    count = len(pool.points)
    both = np.hstack([pool.cosines, nearest(pool.points, labelled, NEIGHBOURS)[1]])
    is_labelled = np.argsort(-both, axis=1, kind="stable")[:, :NEIGHBOURS] >= pool.cosines.shape[1]
    expected = sets.sizes * len(labelled) / (count + len(labelled))
    votes = np.bincount(nearest(labelled, pool.points, _VOTES_A_LABEL)[0].ravel(), minlength=count) / _VOTES_A_LABEL
    return {
        "labelled neighbours": np.log((sets.sums(is_labelled.mean(axis=1)) + 0.5) / (expected + 0.5)),
        "labelled votes": np.log((sets.sums(votes) + 1) / (sets.sizes * len(labelled) / count + 1)),
    }


def _standardised(values: Floats, of_rows: Floats) -> Floats:
    return (values - of_rows.mean()) / max(float(of_rows.std()), SMALLEST_NORM)


def _links(neighbours: Indexes) -> Any:
    """Return the sparse matrix that averages over each row's neighbours."""
    from scipy import sparse

    rows, count = neighbours.shape
    weights = np.full(neighbours.size, 1 / count, np.float32)
    return sparse.csr_array((weights, neighbours.ravel(), np.arange(0, neighbours.size + 1, count)), (rows, rows))
