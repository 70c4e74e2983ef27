"""Classifies among labels that hold for one call. It uses NumPy, since a session would cost more than it saves."""

from collections.abc import Mapping, Sequence

import numpy as np

from zslengine.arrays import Floats, Mask
from zslengine.model.model import Model
from zslserver.serving.runtime import ClassifyOptions, check_size


def distribution_among(
    model: Model, labels: Sequence[str], new: Mapping[str, Floats], rows: Floats, options: ClassifyOptions
) -> tuple[Floats, Mask | None]:
    """Each row's probability for each of the labels, in their order; and whether it is rejected.

    `new` has a prototype for each label that is not a class. The answer is the one that registering them would give.
    """
    check_size(len(rows) * len(labels), "rows x labels")
    model, rate = model.with_classes(new), options.false_reject_rate
    columns = {name: column for column, name in enumerate(model.class_names(labels))}
    table = model.predict_proba(rows, labels, unseen_bias=options.unseen_bias)
    rejected = model.rejects(rows, rate, labels) if rate else None
    return np.take(table, [columns[label] for label in labels], axis=1), rejected
