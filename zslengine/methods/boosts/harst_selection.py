"""HarST's choice, in each round, of the hard classes and of the pool's rows to train on."""

from dataclasses import replace
from functools import cached_property
from statistics import fmean

import numpy as np

from zslapi.names import Spellings
from zslengine.arrays import Floats, random_stream
from zslengine.evaluation.folds import rows_by_class
from zslengine.evaluation.hardness import Ranking, rank, rank_by_similarity
from zslengine.evaluation.pools import PoolPredictions
from zslengine.methods.covariance import whitening
from zslengine.methods.settings import HarstSettings
from zslengine.methods.task import PseudoLabels, Task
from zslengine.model.layers import forward_in_blocks


class Selection:
    def __init__(self, settings: HarstSettings, task: Task) -> None:
        self._settings, self._data, self._seed = settings, task.data, task.seed
        self._unseen = np.flatnonzero(~task.data.seen)
        self._names = [task.data.class_names[label] for label in self._unseen]

    def choose(self, predictions: PoolPredictions, number: int) -> tuple[Ranking, PseudoLabels]:
        """Rank the unseen classes and draw the rows for round `number`, which counts from 1."""
        random = random_stream(self._seed, f"harst {number}")
        ranking = replace(self._rank(predictions), round=number)
        total = number * len(predictions.pool) // self._settings.rounds
        if self._settings.selection == "random":
            rows = random.integers(len(predictions.pool), size=max(total, 1))
            return ranking, PseudoLabels(rows, predictions.labels[rows])

        hard = self._unseen[[name in ranking.hard_names for name in self._names]]
        count, members = max(total // len(hard), 1), rows_by_class(predictions.labels)
        empty = hard[predictions.counts[hard] == 0]
        if self._settings.fill_empty:
            members |= dict(zip(empty.tolist(), predictions.likeliest_rows(empty, count), strict=True))
        else:
            hard = np.setdiff1d(hard, empty)
        draws = [random.choice(members[label], count) for label in hard]
        return ranking, PseudoLabels(np.array(draws, np.int64).ravel(), hard.repeat(count))

    def _rank(self, predictions: PoolPredictions) -> Ranking:
        selection, k, counts = self._settings.selection, self._settings.k, predictions.counts[self._unseen]
        if selection == "pncf":
            return rank("pncf", self._names, counts / self._priors(predictions), k)
        if selection == "ss":
            return self._by_similarity
        by_count = rank("cf", self._names, counts, 0 if selection == "random" else k)
        if selection == "ss-or-cf":
            return by_count.with_hard(by_count.hard_names | self._by_similarity.hard_names)
        if selection == "ss-and-cf":
            return by_count.with_hard(by_count.hard_names & self._by_similarity.hard_names or by_count.hard_names)
        return by_count

    def _priors(self, predictions: PoolPredictions) -> Floats:
        given = self._settings.priors
        if given is None:
            return predictions.estimated_priors(self._points)[self._unseen]
        typical = fmean(given.values())  # for a scarce class, which the caller sees as seen and gives no prior
        spellings = Spellings(given)
        priors = np.array([given.get(spellings.of(name), typical) for name in self._names])
        return priors / priors.sum()

    @cached_property
    def _by_similarity(self) -> Ranking:
        return rank_by_similarity(self._data.class_names, self._data.prototypes, self._data.seen, self._settings.k)

    @cached_property
    def _points(self) -> Floats:
        assert self._data.pool is not None
        return forward_in_blocks(whitening(self._data), self._data.pool)
