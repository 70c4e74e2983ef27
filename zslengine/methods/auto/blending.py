"""Weighs the closed form against the networks, and the unseen classes against the seen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import cast

import numpy as np

from zslengine.arrays import Floats, Mask
from zslengine.evaluation.calibration import FoldScores, best_score_offset, best_temperature, expected_metrics
from zslengine.methods.closed_form.form import ClosedForm
from zslengine.methods.closed_form.search import MeasuredFold
from zslengine.methods.covariance import ClassStatistics
from zslengine.model.model import Model
from zslengine.model.records.blend import BlendBuilder, Precision
from zslengine.model.records.discriminant import DiscriminantBuilder

_NETWORK_SHARES = (0.1, 0.2, 0.35, 0.5, 0.8)
_LEAST_GAIN = 0.1  # in points of H
_LEAST_NETWORK_GAIN = 0.2  # in points of T1 and H together
_SEEN_PRECISIONS = ((0.0, 0.5), *product((0.5, 1.0), (0.1, 0.5)))  # values for `plain_share` and `plain_shrinkage`
_UNSEEN_SCALES = (1.0, 0.7, 0.85, 1.15, 1.3, 1.6)

Networks = Sequence[Model]
FoldNetworks = Sequence[Networks]  # for each fold, the networks that were trained on it


@dataclass(frozen=True)
class FittedBlend:
    statistics: ClassStatistics
    prototypes: Floats
    seen: Mask
    builder: BlendBuilder
    records: Floats


@dataclass(frozen=True)
class Blend:
    form: ClosedForm
    weights: tuple[float, ...] = (1.0,)  # of the closed form's scores, and then of each network's
    # Seen classes are scored with a mix of the closed form's precision and this share of a plainly shrunk one.
    plain_share: float = 0.0
    plain_shrinkage: float = 0.5

    def fit(self, statistics: ClassStatistics, prototypes: Floats, seen: Mask, networks: Networks) -> FittedBlend:
        predictor = self.form.fit(statistics, prototypes[seen])
        tuned, rest = predictor.precision, 1 - self.plain_share
        plain = self.plain_share / statistics.shrunk_variances(self.plain_shrinkage)
        precision = Precision(statistics.axes, rest * tuned.diagonal + plain, rest**0.5 * tuned.correction)
        builders = tuple(cast(DiscriminantBuilder, network.core.record_builder) for network in networks)
        scatter = precision.expected_square(statistics.variances)
        builder = BlendBuilder(predictor, builders, self.weights, precision, scatter)
        # With no unseen class, one record is built anyway, to learn the records' width.
        unseen = builder.build(prototypes[:1] if seen.all() else prototypes[~seen])
        records = np.empty((len(seen), *unseen.shape[1:]), np.float32)
        records[~seen] = unseen[: (~seen).sum()]
        records[seen, 0] = builder.measured_head(statistics.centred_means, statistics.counts, records.shape[2])
        builder = replace(builder, typical_bias=float(np.median(records[seen, 0, -1])))
        return FittedBlend(statistics, prototypes, seen, builder, records)

    def fit_folds(self, folds: Sequence[MeasuredFold], networks: FoldNetworks) -> list[FittedBlend]:
        pairs = zip(folds, networks, strict=True)
        return [self.fit(fold.statistics, fold.prototypes, fold.seen, models) for fold, models in pairs]

    def scores(self, folds: Sequence[MeasuredFold], networks: FoldNetworks) -> list[FoldScores]:
        return [fold.scores(fit.records) for fold, fit in zip(folds, self.fit_folds(folds, networks), strict=True)]


def choose_shares(closed_form: Sequence[FoldScores], networks: Sequence[Sequence[Floats]]) -> tuple[Floats, Floats]:
    """Return the shares of the closed form and of each network in the blend, and the weights of their scores.

    A network has, for each fold, scores for the unseen classes. A weight is a share divided by a relative temperature.
    """
    candidates = [[fold.scores[:, ~fold.seen] for fold in closed_form], *networks]

    def with_unseen(unseen_scores: Iterable[Floats]) -> list[FoldScores]:
        changed = [replace(fold, scores=fold.scores.copy()) for fold in closed_form]
        for fold, scores in zip(changed, unseen_scores, strict=True):
            fold.scores[:, ~fold.seen] = scores
        return changed

    temperatures = [best_temperature([fold.among_unseen() for fold in with_unseen(scores)], 0) for scores in candidates]
    scales = temperatures[0] / np.array(temperatures)

    def t1_plus_best_h(shares: Floats) -> float:
        """H counts too, because a network scores no seen class, and so can confuse seen with unseen rows."""
        blended = with_unseen(np.tensordot(shares * scales, parts, axes=1) for parts in zip(*candidates, strict=True))
        return (expected_metrics(blended, 0).t1 or 0.0) + _best_scale(blended)[1]

    shares, *others = np.eye(len(candidates))
    reached = t1_plus_best_h(shares)
    for alone in others:
        mixes = [(1 - share) * shares + share * alone for share in _NETWORK_SHARES]
        results = list(map(t1_plus_best_h, mixes))
        if max(results) > reached + _LEAST_NETWORK_GAIN:
            shares, reached = mixes[np.argmax(results)], max(results)
    return shares, shares * scales


def balanced(blend: Blend, folds: Sequence[MeasuredFold], networks: FoldNetworks) -> Blend:
    """A predicted mean and a measured one call for different precisions and scales. Choose both for the best H."""
    best, best_h = blend, -1.0
    for share, shrinkage in _SEEN_PRECISIONS:
        tried = replace(blend, plain_share=share, plain_shrinkage=shrinkage)
        scale, h = _best_scale(tried.scores(folds, networks))
        if h > best_h + _LEAST_GAIN:
            best, best_h = replace(tried, weights=tuple(scale * weight for weight in blend.weights)), h
    return best


def _best_scale(folds: Sequence[FoldScores]) -> tuple[float, float]:
    """Return the best factor for the unseen classes' scores, and the H that it gives."""
    best, best_h = 1.0, -1.0
    for scale in _UNSEEN_SCALES:
        scaled = [replace(fold, scores=fold.scores * np.where(fold.seen, 1, np.float32(scale))) for fold in folds]
        h = expected_metrics(scaled, best_score_offset(scaled)).h or 0.0
        if h > best_h + _LEAST_GAIN:
            best, best_h = scale, h
    return best, best_h
