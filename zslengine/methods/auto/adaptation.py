"""Teaches the unseen classes from a pool, by EM. The pool may be skewed, and may lack some classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from zslengine.arrays import Floats, Mask, random_stream, softmax
from zslengine.evaluation.calibration import Trial, expected_metrics
from zslengine.methods.auto.blending import trial_of
from zslengine.methods.auto.rehearsals import Rehearsal
from zslengine.methods.covariance import Spread
from zslengine.model.classes import Classes, linear_scores
from zslengine.model.core import Calibration
from zslengine.model.records.blend import BlendBuilder
from zslengine.model.records.regression import discriminant_rows

_ROUNDS = 16
_LEVELLING_STEPS = 3
_SHRINKAGE = 0.5
_DIRECTIONS = 128  # and one for each seen class that the pool may hold
_POOL_SHARE = 2 / 3  # of a rehearsal's rows, at most; the others judge the result
_BONUSES = (0.0, 0.7, 1.5, 3.0)


@dataclass(frozen=True)
class Manner:
    """How far the pool is trusted over the prototypes."""

    softness: float  # divides the scores of the clusters
    own_weight: float  # of the model's own logits beside those scores
    prior_weight: float  # of the classes' estimated shares of the pool
    centre_anchor: float  # the rows that a predicted centre is worth during EM
    record_anchor: float  # the rows that a class's record is worth afterwards
    evenness: float = 0.0  # from 0 to 1: how firmly the classes are held to equal shares
    annealing: float = 1.0  # how many times softer EM starts than it ends
    bonus: float = 0.0  # log-odds for a class that has moved all the way


# Boldness suits an even pool. In a skewed one, it lets an absent class take a part of a common one's rows.
_MANNERS = {
    "levelling": Manner(5.0, 0.3, 0.0, 12.0, 8.0, evenness=0.85, annealing=3.0),
    "bold": Manner(4.0, 0.7, 0.0, 12.0, 8.0),
    "firm": Manner(6.0, 0.8, 1.0, 30.0, 20.0),
    "careful": Manner(15.0, 0.8, 1.0, 60.0, 50.0),
}


@dataclass(frozen=True)
class Pool:
    """A pool as one model sees it. EM works in the few directions in which its whitened rows vary most."""

    encoder: BlendBuilder
    classes: Classes
    calibration: Calibration
    candidates: Mask
    rows: Floats  # as the closed form's part of the trunk leaves them
    logits: Floats
    points: Floats
    centres: Floats  # of the candidates: measured or predicted

    @classmethod
    def of(
        cls,
        encoder: BlendBuilder,
        classes: Classes,
        calibration: Calibration,
        spread: Spread,
        rows: Floats,
        is_unseen: bool,
    ) -> "Pool":
        seen, candidates = classes.seen, ~classes.seen | (not is_unseen)
        logits = calibration.logits(linear_scores(rows, classes.records[candidates, 0]), seen[candidates])
        rows, whiten = rows[:, : len(spread.axes)], spread.axes / np.sqrt(spread.shrunk_variances(_SHRINKAGE))
        projection = _main_directions(rows, whiten, _DIRECTIONS + int(seen[candidates].sum()))
        means = np.empty((len(seen), rows.shape[1]), np.float32)
        means[seen], means[~seen] = spread.means - spread.centre, encoder.prediction.means(classes.prototypes[~seen])
        return cls(
            encoder, classes, calibration, candidates, rows, logits, rows @ projection, means[candidates] @ projection
        )

    def memberships(self, manner: Manner) -> Floats:
        """Rows x candidates."""
        unseen, anchor = ~self.classes.seen[self.candidates], manner.centre_anchor
        shares, centres, levels = softmax(self.logits), self.centres.copy(), np.zeros(len(unseen), np.float32)
        for softness in np.geomspace(manner.annealing * manner.softness, manner.softness, _ROUNDS).tolist():
            counts = shares.sum(axis=0)
            sums = shares[:, unseen].T @ self.points + anchor * self.centres[unseen]
            centres[unseen] = sums / (counts[unseen, None] + anchor)
            logits = linear_scores(self.points, discriminant_rows(centres, centres)) / softness
            logits += manner.own_weight * self.logits + manner.prior_weight * np.log(counts + 1)
            for _ in range(_LEVELLING_STEPS if manner.evenness else 0):
                sizes = softmax(logits + levels)[:, unseen].sum(axis=0) + 1
                levels[unseen] = manner.evenness * (levels[unseen] - np.log(sizes / sizes.mean()))
            shares = softmax(logits + levels)
        return shares

    def counts(self) -> Floats:
        """An estimate of each class's rows."""
        counts = np.zeros(len(self.candidates))
        counts[self.candidates] = self.memberships(_MANNERS["firm"]).sum(axis=0)
        return counts

    def taught(self, manner: Manner, memberships: Floats) -> Classes:
        """As with examples, a class that moves gives up that share of the offset."""
        unseen, records = ~self.classes.seen, self.classes.records.copy()
        shares = memberships[:, unseen[self.candidates]]
        counts = np.maximum(shares.sum(axis=0), 1e-3)
        independent = np.maximum(counts**2 / np.maximum(np.square(shares).sum(axis=0), 1e-12), 1)
        measured = self.encoder.measured(shares.T @ self.rows / counts[:, None], independent, records.shape[2])
        measured[:, -1] += (manner.bonus - self.calibration.unseen_offset) * self.calibration.temperature
        records[unseen, 0] += (counts / (counts + manner.record_anchor))[:, None] * (measured - records[unseen, 0])
        return replace(self.classes, records=records)


def rehearse_manners(
    real: Pool, rehearsals: Sequence[Rehearsal], models: Sequence[tuple[BlendBuilder, Classes]], seed: int
) -> dict[str, tuple[Manner | None, list[Trial]]]:
    """Try each manner, and none, on pools as skewed as the real one. The trials are of rows outside those pools."""
    random, counts, is_unseen = random_stream(seed, "pools"), real.counts(), not real.candidates.all()
    pools, outside = [], []
    for rehearsal, (encoder, classes) in zip(rehearsals, models, strict=True):
        offered = random.random(len(rehearsal.labels)) < _POOL_SHARE
        inside = offered & _thinned(rehearsal, offered, counts, real.classes.seen, random)
        pools.append(Pool.of(encoder, classes, real.calibration, rehearsal.spread, rehearsal.rows[inside], is_unseen))
        outside.append(~offered)

    def trials(classes: Sequence[Classes]) -> list[Trial]:
        return [trial_of(*each) for each in zip(rehearsals, classes, outside, strict=True)]

    results: dict[str, tuple[Manner | None, list[Trial]]] = {"no": (None, trials([pool.classes for pool in pools]))}
    for name, manner in _MANNERS.items():
        memberships = [pool.memberships(manner) for pool in pools]
        tried = (
            (own, trials([pool.taught(own, shares) for pool, shares in zip(pools, memberships, strict=True)]))
            for own in (replace(manner, bonus=bonus) for bonus in _BONUSES)
        )
        results[name] = max(tried, key=lambda pair: merit(pair[1], real.calibration.score_offset))
    return results


def merit(trials: Sequence[Trial], shift: float) -> float:
    metrics = expected_metrics(trials, shift)
    return (metrics.t1 or 0.0) + (metrics.h or 0.0)


def _thinned(rehearsal: Rehearsal, offered: Mask, counts: Floats, seen: Mask, random: np.random.Generator) -> Mask:
    """Keep so many rows of each class that each side's classes are as uneven as the real pool's."""
    available = np.bincount(rehearsal.labels[offered], minlength=len(rehearsal.seen))
    chances = np.zeros(len(rehearsal.seen))
    for real, side in ((counts[seen], rehearsal.seen), (counts[~seen], ~rehearsal.seen)):
        wanted = random.permutation(np.quantile(real, (np.arange(side.sum()) + 0.5) / side.sum()))
        chances[side] = wanted / np.max([np.quantile(real, 0.8), np.median(available[side]), 1])
    return random.random(len(offered)) < chances[rehearsal.labels]


def _main_directions(rows: Floats, whiten: Floats, count: int) -> Floats:
    """Whiten, and keep nearly the span of the first principal axes, which subspace iteration finds."""
    if count >= rows.shape[1]:
        return whiten
    directions = random_stream(0, "directions").standard_normal((rows.shape[1], count), np.float32)
    for _ in range(3):
        directions = np.linalg.qr(whiten.T @ (rows.T @ (rows @ (whiten @ directions))))[0]
    return whiten @ directions
