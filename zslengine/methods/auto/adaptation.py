"""Adapts the unseen classes to a pool, by EM. The pool may be skewed, and may lack some classes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from zslengine.arrays import Floats, Mask, random_stream, softmax, unit_rows
from zslengine.evaluation.calibration import FoldScores, expected_metrics
from zslengine.methods.auto.blending import FittedBlend
from zslengine.methods.auto.hard_classes import teach_hard_classes
from zslengine.methods.closed_form.em import run_em
from zslengine.methods.closed_form.search import MeasuredFold
from zslengine.methods.covariance import main_directions
from zslengine.model.classes import linear_scores
from zslengine.model.core import Calibration

_ROUNDS = 16
_BALANCING_STEPS = 3
_SHRINKAGE = 0.5
_FLATTENING = 0.4  # at 1, the pool would vary equally in every direction
_DIRECTIONS = 256  # EM uses this many, plus one for each seen class that the pool may hold
_POOL_SHARE = 2 / 3  # at most this share of a fold's rows makes its pool, and the others score the result
_BONUSES = (0.0, 0.7, 1.5, 3.0)


@dataclass(frozen=True)
class EmSettings:
    """These decide how far the pool is trusted over the prototypes."""

    softness: float  # the temperature that divides the clusters' scores
    model_weight: float  # the weight of the model's logits, which are added to those scores
    prior_weight: float  # the weight of the classes' estimated shares of the pool
    centre_anchor: float  # during EM, a predicted centre counts as this many rows
    record_anchor: float  # after EM, a class's old record counts as this many rows
    evenness: float = 0.0  # from 0 to 1: how firmly the unseen classes are held to equal shares
    annealing: float = 1.0  # the temperature starts this many times higher than it ends
    harst_rounds: int = 0  # EM starts from this many rounds of HarST
    bonus: float = 0.0  # the log-odds added to a class that has moved all the way to its cluster


# Much trust suits an even pool. In a skewed pool, it lets an absent class take some of a common class's rows.
_EM_SETTINGS = {
    "levelling": EmSettings(6.0, 0.6, 0.0, 10.0, 8.0, evenness=0.7, annealing=3.0),
    "bold": EmSettings(5.0, 0.7, 0.0, 12.0, 8.0, annealing=3.0),
    "HarST-style": EmSettings(6.0, 0.6, 0.0, 12.0, 8.0, harst_rounds=9),
    "firm": EmSettings(6.0, 0.8, 1.0, 30.0, 20.0),
    "careful": EmSettings(15.0, 0.8, 1.0, 60.0, 50.0),
}


Results = dict[str, tuple[EmSettings | None, list[FoldScores]]]


class ScoredPool:
    """A pool with one model's logits. EM compares by cosine, in the directions in which whitened rows vary most."""

    def __init__(self, blend: FittedBlend, calibration: Calibration, rows: Floats, is_unseen: bool) -> None:
        self.blend, self.calibration, self.is_unseen = blend, calibration, is_unseen
        self.candidates = ~blend.seen | (not is_unseen)  # the classes that the pool may hold
        statistics, seen = blend.statistics, blend.seen[self.candidates]
        self._logits = calibration.logits(linear_scores(rows, blend.records[self.candidates, 0]), seen)
        self._rows = rows[:, : len(statistics.axes)]  # without the networks' columns
        whiten = statistics.axes / np.sqrt(statistics.shrunk_variances(_SHRINKAGE))
        projection = main_directions(self._rows, whiten, _DIRECTIONS + int(seen.sum()))
        means = np.empty((len(blend.seen), len(statistics.axes)), np.float32)
        means[blend.seen] = statistics.centred_means
        means[~blend.seen] = blend.builder.predictor.means(blend.prototypes[~blend.seen])
        points, count = self._rows @ projection, max(len(rows), 1)  # a fold's pool may be empty
        # The widest directions part families of classes, and would drown those that part a family's members.
        scales = (np.square(points).sum(axis=0) / count + 1) ** (-_FLATTENING / 2)
        scales /= scales.mean()
        points *= scales
        self._points = unit_rows(points) * (np.linalg.norm(points, axis=1).sum() / count)
        self._centres = means[self.candidates] @ projection * scales

    def _logits_given(self, centres: Floats, em: EmSettings, temperature: float) -> Floats:
        """All centres get one length, because a cluster that mixes classes has a short one, near every stray row."""
        length = float(np.linalg.norm(centres, axis=1).mean())
        return self._points @ (unit_rows(centres).T * (length / temperature)) + em.model_weight * self._logits

    def responsibilities(self, em: EmSettings) -> Floats:
        """Return the probability, after EM, that each row is of each candidate class."""
        unseen, shares = ~self.blend.seen[self.candidates], softmax(self._logits)
        temperatures = np.geomspace(em.annealing * em.softness, em.softness, _ROUNDS).tolist()
        biases = np.zeros(len(unseen), np.float32)
        if em.harst_rounds:
            score = partial(self._logits_given, em=em, temperature=em.softness)
            taught = teach_hard_classes(self._points, self._centres, unseen, em.centre_anchor, em.harst_rounds, score)
            shares = softmax(score(taught))

        def expect(centres: Floats, done: int) -> list[tuple[Floats, Floats]]:
            nonlocal shares
            if done:  # the first round starts from the model's own probabilities, or from HarST's
                logits = self._logits_given(centres, em, temperatures[done - 1])
                logits += em.prior_weight * np.log(shares.sum(axis=0) + 1)
                for _ in range(_BALANCING_STEPS if em.evenness else 0):
                    sizes = softmax(logits + biases)[:, unseen].sum(axis=0) + 1
                    biases[unseen] = em.evenness * (biases[unseen] - np.log(sizes / sizes.mean()))
                shares = softmax(logits + biases)
            return [(self._points, shares)]

        expect(run_em(self._centres, unseen, em.centre_anchor, _ROUNDS, expect), _ROUNDS)
        return shares

    def adapted_records(self, em: EmSettings, responsibilities: Floats) -> Floats:
        """Move each unseen class towards its rows. As with examples, it loses the same share of the offset."""
        unseen, records = ~self.blend.seen, self.blend.records.copy()
        shares = responsibilities[:, unseen[self.candidates]]
        counts = np.maximum(shares.sum(axis=0), 1e-3)
        effective_counts = np.maximum(counts**2 / np.maximum(np.square(shares).sum(axis=0), 1e-12), 1)
        means = shares.T @ self._rows / counts[:, None]
        measured = self.blend.builder.measured_head(means, effective_counts, records.shape[2])
        measured[:, -1] += (em.bonus - self.calibration.unseen_offset) * self.calibration.temperature
        records[unseen, 0] += (counts / (counts + em.record_anchor))[:, None] * (measured - records[unseen, 0])
        return records


def try_em_settings(
    real: ScoredPool, folds: Sequence[MeasuredFold], blends: Sequence[FittedBlend], seed: int
) -> Results:
    """Give each fold a pool as skewed as the real one, and score other rows with each kind of EM and with none."""
    random, counts = random_stream(seed, "pools"), np.zeros(len(real.candidates))
    counts[real.candidates] = real.responsibilities(_EM_SETTINGS["firm"]).sum(axis=0)
    pools, outside = [], []
    for fold, blend in zip(folds, blends, strict=True):
        offered = random.random(len(fold.labels)) < _POOL_SHARE
        inside = offered & _skewed_sample(fold, offered, counts, real.blend.seen, random)
        pools.append(ScoredPool(blend, real.calibration, fold.rows[inside], real.is_unseen))
        outside.append(~offered)

    def scores(records: Iterable[Floats]) -> list[FoldScores]:
        return list(map(MeasuredFold.scores, folds, records, outside))

    results: Results = {"no": (None, scores(blend.records for blend in blends))}
    for name, em in _EM_SETTINGS.items():
        fitted = [(pool, pool.responsibilities(em)) for pool in pools]
        tried = (
            (variant, scores(pool.adapted_records(variant, shares) for pool, shares in fitted))
            for variant in (replace(em, bonus=bonus) for bonus in _BONUSES)
        )
        results[name] = max(tried, key=lambda pair: t1_plus_h(pair[1], real.calibration.score_offset))
    return results


def t1_plus_h(folds: Sequence[FoldScores], score_offset: float) -> float:
    metrics = expected_metrics(folds, score_offset)
    return (metrics.t1 or 0.0) + (metrics.h or 0.0)


def _skewed_sample(fold: MeasuredFold, offered: Mask, counts: Floats, seen: Mask, random: np.random.Generator) -> Mask:
    """Pick rows so that the fold's seen classes, and its unseen ones, are as uneven as the real pool's `counts`."""
    available = np.bincount(fold.labels[offered], minlength=len(fold.seen))
    chances = np.zeros(len(fold.seen))
    for real, side in ((counts[seen], fold.seen), (counts[~seen], ~fold.seen)):
        wanted = random.permutation(np.quantile(real, (np.arange(side.sum()) + 0.5) / side.sum()))
        chances[side] = wanted / np.max([np.quantile(real, 0.8), np.median(available[side]), 1])
    return random.random(len(offered)) < chances[fold.labels]
