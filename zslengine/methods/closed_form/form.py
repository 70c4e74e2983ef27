"""The closed-form model: class means are regressed from prototypes, and rows are scored by Mahalanobis distance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats
from zslengine.methods.covariance import ClassStatistics
from zslengine.model.layers import Scaling
from zslengine.model.records.blend import MeanPredictor, Precision
from zslengine.model.records.regression import MeanRegression


@dataclass(frozen=True)
class ClosedForm:
    """The model's settings. The defaults are safe values, which serve when nothing can be validated."""

    prototype_scalings: tuple[Scaling, ...] = ("unit",)  # each gets a regression, and their results are averaged
    kernel_width: float = 2.0
    ridge: float = 0.03
    prototype_weight: float = 0.0
    even_means: bool = False  # give the seen classes' means one length before the regression
    shrinkage: float = 0.5
    uncertainty: float = 0.0
    length_equalisation: float = 0.0
    hubness_penalty: float = 0.0

    @classmethod
    def safe(cls, shared_space: bool) -> "ClosedForm":
        return cls(prototype_weight=0.4 if shared_space else 0.0)

    def fit(self, statistics: ClassStatistics, prototypes: Floats) -> MeanPredictor:
        """`prototypes` are those of the classes that `statistics` measured."""
        means = statistics.centred_means
        if self.even_means:
            variances = statistics.shrunk_variances(self.shrinkage)
            lengths = np.sqrt(np.square(statistics.means_along_axes) @ (1 / variances))[:, None] + 1e-12
            means = means * (lengths.mean() / lengths)
        regressions = self.regressions(prototypes, means)
        precision, typical = self.precision(statistics, regressions), 1.0
        if self.length_equalisation:
            predicted = (means - self._errors(regressions)) @ statistics.axes
            typical = float(np.mean(np.square(predicted) @ precision.diagonal))
            typical -= float(np.square(predicted @ precision.correction.T).sum(axis=1).mean())
        return MeanPredictor(regressions, precision, typical, self.length_equalisation, means, self.hubness_penalty)

    def regressions(self, prototypes: Floats, means: Floats) -> tuple[MeanRegression, ...]:
        return tuple(
            MeanRegression.fit(prototypes, means, scaling, self.kernel_width, self.ridge, self.prototype_weight)
            for scaling in self.prototype_scalings
        )

    def precision(self, statistics: ClassStatistics, regressions: Sequence[MeanRegression]) -> Precision:
        """Invert the shrunk covariance plus that of the regressions' errors, by Woodbury's identity."""
        variances = statistics.shrunk_variances(self.shrinkage)
        errors = self._errors(regressions) if self.uncertainty else statistics.means[:0]
        errors = errors * (self.uncertainty / max(len(errors), 1)) ** 0.5
        if len(errors) > errors.shape[1]:
            errors = np.asarray(np.linalg.qr(errors, mode="r"))  # fewer rows with the same covariance
        errors = errors @ statistics.axes
        scaled = errors / variances
        inner = np.linalg.cholesky((scaled @ errors.T).astype(np.float64) + np.eye(len(errors)))
        return Precision(statistics.axes, 1 / variances, np.linalg.inv(inner).astype(np.float32) @ scaled)

    def _errors(self, regressions: Sequence[MeanRegression]) -> Floats:
        return np.mean([regression.leave_one_out_errors(self.ridge) for regression in regressions], axis=0)
