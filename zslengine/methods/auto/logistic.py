"""Multinomial logistic regression: the discriminative head of `auto`."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, Indexes, class_balanced_weights, unit_rows
from zslengine.methods.covariance import ClassStatistics
from zslengine.monitor import Monitor

STEPS = 40
_BIAS_INPUT = 0.3  # the bias is the weight of a constant input, and a small one keeps it small
_SHRINKAGE = 0.9
_MEANS_SHARE = 0.3
# The weights start from, and are pulled back to, these multiples of the directions to a class's mean and prototype.
_MEAN_PRIOR, _PROTOTYPE_PRIOR = 6.0, 3.0
_RIVAL_DEVIATIONS = 1.15  # a fit has learned to hold its own rows' rivals down, but not those of a new class
_MARGIN = 2.0  # in logits: a row's own class must win by this much


@dataclass(frozen=True)
class Logistic:
    penalty: float = 0.07
    uses_prototypes: bool = False  # in a shared space, each prototype can serve as one more row

    def fit(
        self, statistics: ClassStatistics, rows: Floats, labels: Indexes, prototypes: Floats, monitor: Monitor
    ) -> Floats:
        """Return a head for the classes that `statistics` measured. `rows` have had its `centre` taken from them."""
        whiten = _whitening(statistics)
        points = rows @ whiten
        length = max(float(np.sqrt(np.vdot(points, points) / len(points))), 1e-6)
        points /= length
        prior = _MEAN_PRIOR * unit_rows(statistics.centred_means @ whiten)
        if self.uses_prototypes:
            # Centring the prototypes by themselves closes any gap between texts and photographs.
            prototypes = unit_rows(prototypes)
            directions = unit_rows((prototypes - prototypes.mean(axis=0)) @ whiten)
            prior += _PROTOTYPE_PRIOR * directions
            points, labels = np.vstack([points, directions]), np.append(labels, np.arange(len(directions)))
        targets = np.zeros((len(labels), len(prior)), np.float32)
        targets[np.arange(len(labels)), labels] = len(labels) * class_balanced_weights(labels)
        head = fit_correction(points, targets, points @ prior.T - _MARGIN * np.sign(targets), self.penalty, monitor)
        head = np.column_stack([(head[:, :-1] + prior) @ whiten.T / length, head[:, -1]])
        return (head - head.mean(axis=0)).astype(np.float32)


def _whitening(statistics: ClassStatistics) -> Floats:
    """Shrink the directions in which a class's rows vary, and stretch those in which the classes' means do."""
    whiten = statistics.axes / np.sqrt(statistics.shrunk_variances(_SHRINKAGE))
    _, lengths, directions = np.linalg.svd(statistics.centred_means @ whiten, full_matrices=False)
    variances = len(whiten) * np.square(lengths) / max(float(lengths @ lengths), 1e-12)
    share = _MEANS_SHARE * float(np.mean(1 - 1 / statistics.counts)) ** 2  # the mean of a row or two is mostly noise
    stretch = (1 + share / (1 - share) * variances) ** 0.25
    return whiten + (whiten @ directions.T * (stretch - 1)) @ directions


def fit_correction(points: Floats, targets: Floats, logits: Floats, penalty: float, monitor: Monitor) -> Floats:
    """Return the head that, added to `logits`, best predicts `targets`. A row of targets sums to that row's weight."""
    from scipy.optimize import minimize  # it is slow to import, and a server that only classifies never needs it

    points = np.column_stack([points, np.full(len(points), _BIAS_INPUT)]).astype(np.float32)
    weights, shape = targets.sum(axis=1), (targets.shape[1], points.shape[1])

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        monitor.stop_if_cancelled()
        scores = points @ flat.reshape(shape).astype(np.float32).T + logits
        scores -= scores.max(axis=1, keepdims=True)
        loss = -float(np.vdot(targets, scores))
        odds = np.exp(np.maximum(scores, -50, out=scores), out=scores)  # subnormal numbers would slow the products
        totals = odds.sum(axis=1)
        loss += float(weights @ np.log(totals)) + penalty / 2 * float(flat @ flat)
        odds *= (weights / totals)[:, None]
        odds -= targets
        return loss, (odds.T @ points).ravel() + penalty * flat

    options = {"maxiter": STEPS, "ftol": 1e-3, "maxcor": 5}
    best = minimize(loss_and_gradient, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", options=options)
    head: Floats = best.x.reshape(shape).astype(np.float32)
    head[:, -1] *= _BIAS_INPUT
    return head


def rival_shift(before: Floats, after: Floats, labels: Indexes) -> float:
    """Return the bias that keeps a row's best wrong class no stronger than it was. A new class must beat that one."""
    own = np.arange(before.shape[1]) == labels[:, None]
    falls = np.where(own, -np.inf, before).max(axis=1) - np.where(own, -np.inf, after).max(axis=1)
    return float(falls.mean() - _RIVAL_DEVIATIONS * falls.std())
