"""Groups the rows of a pool that fit no class, or that split one.

Nobody knows how large a new class is, so k-means proposes clusters of every size. `novelty` scores them all, and the
best that do not overlap are the groups.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from zslengine.arrays import Floats, Indexes, softmax, unit_rows
from zslengine.model.model import Model
from zslengine.review import novelty
from zslengine.review.novelty import Answers, Labelled, Pool, RowSets
from zslengine.review.points import distinct, k_means, nearest, without_itself

FEWEST_ROWS = 5
_MOST_CLUSTERS, _ROWS_A_CLUSTER, _CLUSTERS_STEP = 512, 6, 1.15
_MOST_OVERLAP = 0.2
_LEAST_SCORE, _ALWAYS_SHOWN = 0.05, 3
_SPLITTING_PROBABILITY = 0.6


@dataclass(frozen=True, eq=False)
class Group:
    rows: Indexes  # the most typical first
    nearest_class: str
    splits: bool  # whether the model takes it for that class, rather than for none
    score: float  # from 0 to 1


def discover(model: Model, rows: Floats, points: Floats, labelled: Labelled, count: int) -> list[Group]:
    """Likeliest new class first. `rows` are the pool as the model reads it, and `points` its `Projection`."""
    first, copy_of = distinct(points)  # or any text that comes often would be a group
    if len(first) < FEWEST_ROWS:
        return []
    points, answers = points[first], Answers.of(model, rows[first])
    sets, features = propose(points, answers, labelled)
    log_odds = novelty.scores(features, len(points))
    groups: list[Group] = []
    for index, members in islice(best_apart(sets.sets, log_odds, len(points)), count):
        score = float(np.exp(-np.logaddexp(0, -log_odds[index])))
        if score < _LEAST_SCORE and len(groups) >= _ALWAYS_SHOWN:
            break
        members = members[np.argsort(-points[members] @ points[members].mean(axis=0), kind="stable")]
        copies = np.setdiff1d(np.flatnonzero(np.isin(copy_of, members)), first[members])
        best = int(np.bincount(answers.logits[members].argmax(axis=1)).argmax())
        is_sure = softmax(answers.logits[members])[:, best].mean() >= _SPLITTING_PROBABILITY
        splits, name = is_sure and answers.rejected[members].mean() < 0.5, model.classes.names[answers.classes[best]]
        groups.append(Group(np.append(first[members], copies), name, bool(splits), score))
    return groups


def propose(points: Floats, answers: Answers, labelled: Labelled) -> tuple[RowSets, Floats]:
    """Return the clusters, and their features."""
    pool = Pool(points, *_neighbours(points))
    smooth, random = unit_rows(pool.smoothed(points)), np.random.default_rng(0)
    found: dict[bytes, Indexes] = {}
    cluster_count = min(len(points) / _ROWS_A_CLUSTER, _MOST_CLUSTERS)
    while cluster_count >= 1:
        clusters = k_means(smooth, round(cluster_count), random)[1]
        order = np.argsort(clusters, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(clusters[order])) + 1)
        found |= {part.tobytes(): part for part in parts if len(part) >= FEWEST_ROWS}
        cluster_count /= _CLUSTERS_STEP
    sets = RowSets([*found.values()] or [np.arange(len(points))], len(points))
    return novelty.measure(sets, pool, _neighbours(smooth)[0], answers, labelled)


def best_apart(sets: list[Indexes], scores: Floats, row_count: int) -> Iterator[tuple[int, Indexes]]:
    """Yield the best sets' places, and their rows less the few that a better one has."""
    taken = np.zeros(row_count, bool)
    for index in np.argsort(-scores, kind="stable").tolist():
        free = sets[index][~taken[sets[index]]]
        if len(free) >= max((1 - _MOST_OVERLAP) * len(sets[index]), FEWEST_ROWS):
            taken[free] = True
            yield index, free


def _neighbours(points: Floats) -> tuple[Indexes, Floats]:
    return without_itself(*nearest(points, points, novelty.NEIGHBOURS + 1), np.arange(len(points)))
