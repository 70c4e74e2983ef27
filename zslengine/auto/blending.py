"""Weighs the candidates against each other, and the unseen classes against the seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import cast

import numpy as np

from zslengine.arrays import Floats, Mask
from zslengine.auto.design import Design
from zslengine.auto.rehearsals import Rehearsal, t1_of
from zslengine.calibration import Trial, best_shift, best_temperature, expected_metrics
from zslengine.classes import Classes, linear_scores
from zslengine.encoders.blend import BlendEncoder, Precision
from zslengine.encoders.discriminant import DiscriminantEncoder
from zslengine.layers import forward_in_blocks
from zslengine.model import Model
from zslengine.spread import Spread

_NETWORK_SHARES = (0.2, 0.35, 0.5, 0.8)
_LEAST_GAIN = 0.1
# The share of a plain discriminant in the seen classes' precision, and its shrinkage.
_SEEN_PRECISIONS = ((0.0, 0.5), *product((0.5, 1.0), (0.1, 0.5)))
_UNSEEN_SCALES = (1.0, 0.7, 0.85, 1.15, 1.3, 1.6)


@dataclass(frozen=True)
class Blend:
    design: Design
    weights: tuple[float, ...] = (1.0,)  # of the design's scores, and then of each network's
    plain_share: float = 0.0
    plain_shrinkage: float = 0.5

    def encoder(self, spread: Spread, prototypes: Floats, networks: Sequence[Model]) -> BlendEncoder:
        """`prototypes` are those of the spread's classes."""
        prediction = self.design.fit(spread, prototypes)
        own = prediction.precision.scaled(1 - self.plain_share)
        plain = self.plain_share / spread.shrunk_variances(self.plain_shrinkage)
        precision = Precision(spread.axes, own.diagonal + plain, own.correction)
        encoders = tuple(cast(DiscriminantEncoder, network.core.encoder) for network in networks)
        return BlendEncoder(prediction, encoders, self.weights, precision, precision.expected_square(spread.variances))


def classes_of(encoder: BlendEncoder, spread: Spread, names: Sequence[str], prototypes: Floats, seen: Mask) -> Classes:
    blank = Classes(tuple(names), prototypes, seen, np.empty(0, np.float32))
    unseen = encoder.encode(prototypes[~seen] if not seen.all() else prototypes[:1], blank)
    records = np.empty((len(seen), *unseen.shape[1:]), np.float32)
    records[~seen] = unseen[: (~seen).sum()]
    records[seen, 0] = encoder.measured(spread.means - spread.centre, spread.counts, records.shape[2])
    return replace(blank, records=records)


def widened(rows: Floats, raw_rows: Floats, networks: Sequence[Model]) -> Floats:
    return np.hstack([rows, *(forward_in_blocks(network.core.trunk, raw_rows) for network in networks)])


def choose_shares(rehearsals: Sequence[Rehearsal], candidates: Sequence[Sequence[Floats]]) -> tuple[Floats, Floats]:
    """Each candidate has unseen scores for each rehearsal. Return their shares, and the weights of their scores.

    A share counts once the scores are calibrated. The first candidate's scale stays as it is.
    """
    labels = [rehearsal.unseen_labels for rehearsal in rehearsals]
    temperatures = [
        best_temperature([Trial(*pair, np.zeros(pair[0].shape[1], bool)) for pair in zip(own, labels, strict=True)], 0)
        for own in candidates
    ]
    scales = temperatures[0] / np.array(temperatures)

    def t1(shares: Floats) -> float:
        blended = [np.tensordot(shares * scales, own, axes=1) for own in zip(*candidates, strict=True)]
        return t1_of(rehearsals, blended)

    shares, *others = np.eye(len(candidates))
    for alone in others:
        best = max(((1 - share) * shares + share * alone for share in _NETWORK_SHARES), key=t1)
        shares = best if t1(best) > t1(shares) + _LEAST_GAIN else shares
    return shares, shares * scales


def balanced(blend: Blend, rehearsals: Sequence[Rehearsal], networks: Sequence[Sequence[Model]]) -> Blend:
    """A predicted mean and a measured one call for different precisions and scales. Choose both for the best H."""
    best, best_h = blend, -1.0
    for share, shrinkage in _SEEN_PRECISIONS:
        trying = replace(blend, plain_share=share, plain_shrinkage=shrinkage)
        trials = [
            trial_of(own, rehearsed(trying, own, models)[1]) for own, models in zip(rehearsals, networks, strict=True)
        ]
        for scale in _UNSEEN_SCALES:
            scaled = [replace(own, scores=own.scores * np.where(own.seen, 1, np.float32(scale))) for own in trials]
            h = expected_metrics(scaled, best_shift(scaled)).h or 0.0
            if h > best_h + _LEAST_GAIN:
                best, best_h = replace(trying, weights=tuple(scale * weight for weight in blend.weights)), h
    return best


def rehearsed(blend: Blend, rehearsal: Rehearsal, networks: Sequence[Model]) -> tuple[BlendEncoder, Classes]:
    encoder = blend.encoder(rehearsal.spread, rehearsal.prototypes[rehearsal.seen], networks)
    names = [""] * len(rehearsal.seen)
    return encoder, classes_of(encoder, rehearsal.spread, names, rehearsal.prototypes, rehearsal.seen)


def trial_of(rehearsal: Rehearsal, classes: Classes, rows: slice | Mask = slice(None)) -> Trial:
    return Trial(linear_scores(rehearsal.rows[rows], classes.records[:, 0]), rehearsal.labels[rows], rehearsal.seen)
