"""Scores a model on stored test samples. This is the only reader of test labels."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from zslengine.arrays import Floats, Indexes
from zslengine.metrics import evaluate_stream
from zslengine.model import Model
from zslserver.store import classes
from zslserver.store.database import Database
from zslserver.store.samples import TEST, Snapshot
from zslserver.store.tables import Json


def evaluate(database: Database, model: Model, class_revision: int, samples: Snapshot) -> Json | None:
    """None if no test sample is of one of the model's classes."""
    with database.read() as session:
        class_ids = list(classes.ids_by_name(session, samples.classifier_id, class_revision).values())

    def batches() -> Iterator[tuple[Floats, Indexes]]:
        for rows, own_ids in samples.stream(database, TEST):
            known = np.isin(own_ids, class_ids)
            yield rows[known], np.searchsorted(class_ids, own_ids[known])

    metrics = evaluate_stream(model, batches())
    return asdict(metrics) if metrics.classes else None
