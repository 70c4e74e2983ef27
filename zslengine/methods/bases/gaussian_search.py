"""Chooses `gaussian`'s settings by T1 on held-out seen classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from zslengine.arrays import Floats, class_balanced_weights, unit_rows
from zslengine.data import TrainingData
from zslengine.evaluation.folds import Fold
from zslengine.methods.covariance import Spread
from zslengine.methods.settings import GaussianSettings
from zslengine.model.classes import linear_scores
from zslengine.model.records.regression import MeanRegression, discriminant_rows
from zslengine.model.scaling import Scaling

# Each list starts with its safe value, which wins ties and serves when nothing can be validated.
_REGRESSION: dict[str, tuple[Any, ...]] = {
    "prototype_scaling": ("unit", "root", "standard"),
    "kernel_width": (2.0, 0.5, 1.0, 4.0, 8.0),
    "ridge": (0.03, 0.001, 0.003, 0.01, 0.1, 0.3, 1.0),
    "prototype_weight": (0.4, 0.0, 0.2, 0.6, 0.8),
}
_COVARIANCE: dict[str, tuple[Any, ...]] = {"shrinkage": (0.5, 0.03, 0.1, 0.3, 0.7, 0.9), "uncertainty": (0.0, 0.3)}


@dataclass(frozen=True)
class Choice:
    prototype_scaling: Scaling
    kernel_width: float
    ridge: float
    prototype_weight: float
    shrinkage: float
    uncertainty: float

    @property
    def regression(self) -> tuple[Scaling, float, float, float]:
        return self.prototype_scaling, self.kernel_width, self.ridge, self.prototype_weight

    def times_precision(self, rows: Floats, spread: Spread, regression: MeanRegression) -> Floats:
        """For rows along the spread's axes. The covariance is the shrunk one, plus that of the regression's errors."""
        variances = spread.shrunk_variances(self.shrinkage)
        if not self.uncertainty or len(spread.means) < 2:
            return rows / variances
        errors = regression.leave_one_out_errors(self.ridge)
        errors *= (self.uncertainty / len(errors)) ** 0.5
        if len(errors) > errors.shape[1]:
            errors = np.asarray(np.linalg.qr(errors, mode="r"))  # fewer rows with the same covariance
        errors = errors @ spread.axes
        scaled = errors / variances  # the rest is Woodbury's identity
        inner = (scaled @ errors.T).astype(np.float64) + np.eye(len(errors))
        return rows / variances - np.linalg.solve(inner, scaled @ rows.T).T.astype(np.float32) @ scaled


class Search:
    """The two groups of settings take turns, which costs a tenth of trying every combination."""

    def __init__(self, settings: GaussianSettings, data: TrainingData) -> None:
        fixed = settings.model_dump(exclude_none=True)
        if data.shared_space:
            fixed.setdefault("prototype_scaling", "unit")
        else:
            fixed["prototype_weight"] = 0.0
        self._data = data
        self._values = {
            name: (fixed[name],) if name in fixed else own for name, own in (_REGRESSION | _COVARIANCE).items()
        }
        self.is_open = any(len(values) > 1 for values in self._values.values())

    def best(self, folds: Sequence[Fold], spreads: Sequence[Spread]) -> Choice:
        best = Choice(**{name: values[0] for name, values in self._values.items()})
        for group in (_COVARIANCE, _REGRESSION, _COVARIANCE):
            combinations = product(*(self._values[name] for name in group))
            choices = [replace(best, **dict(zip(group, values, strict=True))) for values in combinations]
            accuracy = sum(
                (self._accuracy(*fold, choices) for fold in zip(folds, spreads, strict=True)), np.zeros(len(choices))
            )
            best = choices[int(np.argmax(accuracy.round(9)))]
        return best

    def _accuracy(self, fold: Fold, spread: Spread, choices: Sequence[Choice]) -> Floats:
        data, origin = self._data, spread.means.mean(axis=0)
        rows = (unit_rows(data.features[fold.unseen_rows]) - origin) @ spread.axes
        labels = np.searchsorted(fold.held_out, data.labels[fold.unseen_rows])
        weights, accuracy = class_balanced_weights(labels), np.empty(len(choices))
        for index, choice in enumerate(choices):
            regression = MeanRegression.fit(data.prototypes[fold.kept], spread.means, *choice.regression)
            means = (regression.predict(data.prototypes[fold.held_out]) - origin) @ spread.axes
            head = discriminant_rows(means, choice.times_precision(means, spread, regression))
            accuracy[index] = weights @ (linear_scores(rows, head).argmax(axis=1) == labels)
        return accuracy
