"""Records of a linear discriminant, which ranks classes by the Mahalanobis distance from a row to their means."""

import numpy as np

from zslengine.arrays import Floats
from zslengine.model.classes import Classes


def discriminant_head(means: Floats, weights: Floats) -> Floats:
    """Return each class's weights followed by its bias. `weights` are the means times the precision."""
    return np.column_stack([weights, -0.5 * (weights * means).sum(axis=1)]).astype(np.float32)


def median_bias(known: Classes) -> float:
    return float(np.median(known.records[known.seen if known.seen.any() else slice(None), 0, -1]))


def move_discriminant(record: Floats, rows: Floats, weighted: Floats, share: float, typical_bias: float) -> Floats:
    """Move a record's mean `share` of the way to the rows' mean. `weighted` are the rows times the precision."""
    # The bias needs the squared Mahalanobis length of the rows' true mean. A row's product with itself is mostly
    # noise, which would count against the class, so a typical class's squared length takes its place.
    cross_products = rows.sum(axis=0) @ weighted.sum(axis=0) - np.vdot(rows, weighted)
    square = float(cross_products - 2 * typical_bias * len(rows)) / len(rows) ** 2
    weights, bias, rest = record[0, :-1], record[0, -1], 1 - share
    bias = rest**2 * bias - share * rest * (rows.mean(axis=0) @ weights) - share**2 * square / 2
    return np.append(rest * weights + share * weighted.mean(axis=0), bias).astype(np.float32)[None]
