"""Weighs the candidates against each other, and the unseen classes against the seen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import cast

import numpy as np

from zslengine.arrays import Floats, Mask
from zslengine.evaluation.calibration import Trial, best_shift, best_temperature, expected_metrics
from zslengine.methods.auto.design import Design
from zslengine.methods.auto.rehearsals import Rehearsal
from zslengine.methods.covariance import Spread
from zslengine.model.classes import Classes, linear_scores
from zslengine.model.core import Model
from zslengine.model.layers import forward_in_blocks
from zslengine.model.records.blend import BlendBuilder, Precision
from zslengine.model.records.discriminant import DiscriminantBuilder

_NETWORK_SHARES = (0.1, 0.2, 0.35, 0.5, 0.8)
_LEAST_GAIN = 0.1
_LEAST_NETWORK_GAIN = 0.2  # in T1 and H together
# The share of a plain discriminant in the seen classes' precision, and its shrinkage.
_SEEN_PRECISIONS = ((0.0, 0.5), *product((0.5, 1.0), (0.1, 0.5)))
_UNSEEN_SCALES = (1.0, 0.7, 0.85, 1.15, 1.3, 1.6)


@dataclass(frozen=True)
class Blend:
    design: Design
    weights: tuple[float, ...] = (1.0,)  # of the design's scores, and then of each network's
    plain_share: float = 0.0
    plain_shrinkage: float = 0.5

    def encoder(self, spread: Spread, prototypes: Floats, networks: Sequence[Model]) -> BlendBuilder:
        """`prototypes` are those of the spread's classes."""
        prediction = self.design.fit(spread, prototypes)
        own = prediction.precision.scaled(1 - self.plain_share)
        plain = self.plain_share / spread.shrunk_variances(self.plain_shrinkage)
        precision = Precision(spread.axes, own.diagonal + plain, own.correction)
        encoders = tuple(cast(DiscriminantBuilder, network.core.record_builder) for network in networks)
        return BlendBuilder(prediction, encoders, self.weights, precision, precision.expected_square(spread.variances))


def classes_of(encoder: BlendBuilder, spread: Spread, names: Sequence[str], prototypes: Floats, seen: Mask) -> Classes:
    blank = Classes(tuple(names), prototypes, seen, np.empty(0, np.float32))
    unseen = encoder.build(prototypes[~seen] if not seen.all() else prototypes[:1], blank)
    records = np.empty((len(seen), *unseen.shape[1:]), np.float32)
    records[~seen] = unseen[: (~seen).sum()]
    records[seen, 0] = encoder.measured(spread.means - spread.centre, spread.counts, records.shape[2])
    return replace(blank, records=records)


def widened(rows: Floats, raw_rows: Floats, networks: Sequence[Model]) -> Floats:
    return np.hstack([rows, *(forward_in_blocks(network.core.trunk, raw_rows) for network in networks)])


def choose_shares(trials: Sequence[Trial], networks: Sequence[Sequence[Floats]]) -> tuple[Floats, Floats]:
    """Return the shares of the closed form, whose trials these are, and of each network; and their scores' weights.

    A network has scores for each trial's unseen classes. A share counts once the scores are calibrated.
    """
    candidates = [[trial.scores[:, ~trial.seen] for trial in trials], *networks]

    def with_unseen(scores: Iterable[Floats]) -> list[Trial]:
        changed = [replace(trial, scores=trial.scores.copy()) for trial in trials]
        for trial, own in zip(changed, scores, strict=True):
            trial.scores[:, ~trial.seen] = own
        return changed

    temperatures = [best_temperature([trial.among_unseen() for trial in with_unseen(own)], 0) for own in candidates]
    scales = temperatures[0] / np.array(temperatures)

    def merit(shares: Floats) -> float:
        """H counts too: a network scores no seen class, so a large share of it blurs the line between the sides."""
        blended = with_unseen(np.tensordot(shares * scales, own, axes=1) for own in zip(*candidates, strict=True))
        return (expected_metrics(blended, 0).t1 or 0.0) + _best_scale(blended)[1]

    shares, *others = np.eye(len(candidates))
    reached = merit(shares)
    for alone in others:
        mixes = [(1 - share) * shares + share * alone for share in _NETWORK_SHARES]
        merits = list(map(merit, mixes))
        if max(merits) > reached + _LEAST_NETWORK_GAIN:
            shares, reached = mixes[np.argmax(merits)], max(merits)
    return shares, shares * scales


def balanced(blend: Blend, rehearsals: Sequence[Rehearsal], networks: Sequence[Sequence[Model]]) -> Blend:
    """A predicted mean and a measured one call for different precisions and scales. Choose both for the best H."""
    best, best_h = blend, -1.0
    for share, shrinkage in _SEEN_PRECISIONS:
        trying = replace(blend, plain_share=share, plain_shrinkage=shrinkage)
        scale, h = _best_scale(
            [trial_of(own, rehearsed(trying, own, models)[1]) for own, models in zip(rehearsals, networks, strict=True)]
        )
        if h > best_h + _LEAST_GAIN:
            best, best_h = replace(trying, weights=tuple(scale * weight for weight in blend.weights)), h
    return best


def _best_scale(trials: Sequence[Trial]) -> tuple[float, float]:
    """For the unseen classes' scores, and the H that it gives."""
    best, best_h = 1.0, -1.0
    for scale in _UNSEEN_SCALES:
        scaled = [replace(own, scores=own.scores * np.where(own.seen, 1, np.float32(scale))) for own in trials]
        h = expected_metrics(scaled, best_shift(scaled)).h or 0.0
        if h > best_h + _LEAST_GAIN:
            best, best_h = scale, h
    return best, best_h


def rehearsed(blend: Blend, rehearsal: Rehearsal, networks: Sequence[Model]) -> tuple[BlendBuilder, Classes]:
    encoder = blend.encoder(rehearsal.spread, rehearsal.prototypes[rehearsal.seen], networks)
    names = [""] * len(rehearsal.seen)
    return encoder, classes_of(encoder, rehearsal.spread, names, rehearsal.prototypes, rehearsal.seen)


def trial_of(rehearsal: Rehearsal, classes: Classes, rows: slice | Mask = slice(None)) -> Trial:
    return Trial(linear_scores(rehearsal.rows[rows], classes.records[:, 0]), rehearsal.labels[rows], rehearsal.seen)
