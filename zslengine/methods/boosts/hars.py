"""HarS, from "HardBoost: Boosting Zero-Shot Learning with Hard Classes" (Liu et al., 2022),
https://arxiv.org/abs/2201.05479

Find the hard unseen classes from their prototypes alone. Teach the generator their neighbourhoods with mixtures
of the nearest seen classes (HSS), and give them more synthetic rows in the final classifier (HUS).
Our HSS mixes nothing. It shifts those classes' rows to where a regression expects each unseen class to lie.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from zslengine.arrays import Indexes, random_stream, unit_rows
from zslengine.data import TrainingData
from zslengine.evaluation.folds import rows_by_class
from zslengine.evaluation.hardness import rank_by_similarity
from zslengine.methods.settings import HarsSettings
from zslengine.methods.task import Fit, MixedRows, ShiftedRows, Task, Trainer
from zslengine.monitor import Monitor


def train(settings: HarsSettings, inner: Trainer, task: Task, monitor: Monitor) -> Fit:
    data = task.data
    if data.seen.all():
        fit = inner(task, monitor)
        return replace(fit, notes=(*fit.notes, "HarS did nothing: there is no unseen class to find hard."))

    ranking = rank_by_similarity(data.class_names, data.prototypes, data.seen, settings.k)
    hard = np.array([name in ranking.hard_names for name in data.class_names])
    if settings.hss and settings.hss_rows == "mixed":
        task = replace(task, mixed_rows=mix_nearest_seen(data, np.flatnonzero(hard), settings.alpha, task.seed))
    elif settings.hss:
        task = replace(task, shifted_rows=shift_nearest_seen(data, settings.alpha, task.seed))
    if settings.hus:
        task = replace(task, synthesis_factors=np.where(hard, settings.beta, 1.0))
    fit = inner(task, monitor)
    return replace(fit, chosen={**fit.chosen, "hars.k": len(ranking.hard_names)}, rankings=(*fit.rankings, ranking))


def mix_nearest_seen(data: TrainingData, hard: Indexes, alpha: float, seed: int) -> MixedRows:
    """For each hard class, mix its two nearest seen classes into `alpha` times as many rows as they hold."""
    random, firsts, seconds = random_stream(seed, "hss"), [], []
    for nearest in _rows_of_nearest_seen(data, hard):
        count = round(alpha * sum(map(len, nearest)))
        firsts.append(random.choice(nearest[0], count))
        seconds.append(random.choice(nearest[-1], count))
    first = np.concatenate(firsts)
    return MixedRows(first, np.concatenate(seconds), random.random(len(first), np.float32))


def shift_nearest_seen(data: TrainingData, alpha: float, seed: int) -> ShiftedRows:
    """For each unseen class, draw `alpha` times as many rows as its two nearest seen classes hold."""
    random, unseen = random_stream(seed, "hss"), np.flatnonzero(~data.seen)
    offered = map(np.concatenate, _rows_of_nearest_seen(data, unseen))
    drawn = [np.resize(random.permutation(rows), math.ceil(alpha * len(rows))) for rows in offered]
    return ShiftedRows(np.concatenate(drawn), unseen.repeat(list(map(len, drawn))))


def _rows_of_nearest_seen(data: TrainingData, labels: Indexes) -> Iterator[list[Indexes]]:
    members = rows_by_class(data.labels)
    seen, directions = np.flatnonzero(data.seen), unit_rows(data.prototypes)
    seen_directions = directions[seen]
    for label in labels:
        nearest = seen[np.argsort(-(seen_directions @ directions[label]), kind="stable")[:2]]
        yield [members[neighbour] for neighbour in nearest]
