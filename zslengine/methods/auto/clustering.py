"""Guesses the classes of a pool's rows, from a model's logits and from how the rows lie together."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from zslengine.arrays import Floats, blocks, softmax, top_columns, unit_rows
from zslengine.monitor import Monitor

# These were chosen on the training rows of BANKING77, CLINC150 and the grocery photographs.
_ROUNDS = 15
_BALANCING_STEPS = 3
_MOST_NEIGHBOURS = 7
_MODEL_WEIGHT, _CLUSTER_WEIGHT, _NEIGHBOUR_WEIGHT = 0.5, 8.0, 4.0
_LOOSE_BALANCE = 0.5
# A pool counts as even if forcing equal shares on it keeps this much of the guesses' agreement with the model.
# A few absent classes lower the agreement only a little, so trust is full only from somewhat higher.
_AGREEMENT_IF_EVEN, _AGREEMENT_RANGE, _NEARLY_EVEN_TRUST = 0.87, (0.9, 0.93), 0.45
# An uneven pool earns at most this trust, and none at the lower of these two values of evenness.
_UNEVEN_TRUST, _EVENNESS_RANGE = 0.4, (0.7, 0.88)
_ROWS_A_CLASS_RANGE = (2, 5)


@dataclass(frozen=True)
class Guesses:
    shares: Floats  # rows x classes
    trust: float  # from 0 to 1


def guess_classes(rows: Floats, logits: Floats, prototypes: Floats, monitor: Monitor) -> Guesses:
    """Equal shares mend a model's liking for some classes. But they ruin an uneven pool, so that is tested for."""
    probabilities, rows_a_class = softmax(logits), len(rows) / logits.shape[1]
    size_trust = float(np.interp(rows_a_class, _ROWS_A_CLASS_RANGE, (0, 1)))
    sizes = probabilities.mean(axis=0)
    evenness = np.exp(-sizes @ np.log(sizes + 1e-12)) / len(sizes)  # about the share of classes that are present
    if size_trust == 0 or evenness <= _EVENNESS_RANGE[0]:
        return Guesses(probabilities, 0.0)

    points, anchors = unit_rows(rows - rows.mean(axis=0)), unit_rows(prototypes - prototypes.mean(axis=0))
    neighbours = _neighbour_means(points, int(np.clip(rows_a_class / 2, 1, _MOST_NEIGHBOURS)))
    even, loose = (_cluster(points, logits, anchors, neighbours, balance, monitor) for balance in (1, _LOOSE_BALANCE))
    agreement = np.vdot(even, probabilities) / np.vdot(loose, probabilities)
    if agreement >= _AGREEMENT_IF_EVEN:
        return Guesses(even, size_trust * float(np.interp(agreement, _AGREEMENT_RANGE, (_NEARLY_EVEN_TRUST, 1))))
    return Guesses(loose, size_trust * float(np.interp(evenness, _EVENNESS_RANGE, (0, _UNEVEN_TRUST))))


def _neighbour_means(points: Floats, count: int) -> Any:
    """Return the sparse matrix that averages over each row's nearest rows, and those that it is nearest to."""
    from scipy import sparse

    nearest = np.empty((len(points), count), np.int64)
    for block in blocks(len(points), len(points)):
        cosines = points[block] @ points.T
        np.fill_diagonal(cosines[:, block], -np.inf)
        nearest[block] = top_columns(cosines, count)
    starts = np.arange(0, nearest.size + 1, count)
    links = sparse.csr_array((np.ones(nearest.size, np.float32), nearest.ravel(), starts), (len(points), len(points)))
    links = links + links.T
    return sparse.diags_array(1 / links.sum(axis=1)) @ links


def _cluster(
    points: Floats, logits: Floats, anchors: Floats, neighbours: Any, balance: float, monitor: Monitor
) -> Floats:
    """Soft k-means on the sphere. A row's class also heeds the model, its neighbours, and the classes' sizes."""
    biases = np.zeros(len(anchors), np.float32)

    def balanced(scores: Floats) -> Floats:
        for _ in range(_BALANCING_STEPS):
            sizes = softmax(scores + biases).sum(axis=0) + 0.5
            biases[:] = balance * (biases - np.log(sizes / sizes.mean()))
        return softmax(scores + biases)

    shares = balanced(logits)
    for _ in range(_ROUNDS):
        monitor.stop_if_cancelled()
        sums = shares.T @ points + anchors
        products = points @ sums.T
        # A row is taken out of each cluster before it is compared with it, or it would confirm its own guess.
        squares = np.square(sums).sum(axis=1) - 2 * shares * products + np.square(shares)
        cosines = (products - shares) / np.sqrt(np.maximum(squares, 1e-6))
        shares = balanced(
            _MODEL_WEIGHT * logits + _CLUSTER_WEIGHT * cosines + _NEIGHBOUR_WEIGHT * (neighbours @ shares)
        )
    return shares
