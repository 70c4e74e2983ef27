"""Scores a model on stored test samples. Nothing else that has a model reads a test label."""

from dataclasses import asdict, replace

import numpy as np

from zslengine.evaluation.metrics import evaluate_stream
from zslserver.store.database import Database
from zslserver.store.models.models import LoadedModel
from zslserver.store.samples.snapshots import TEST, Snapshot
from zslserver.store.tables import Json


def evaluate(database: Database, loaded: LoadedModel, samples: Snapshot, with_mistakes: bool = False) -> Json | None:
    """None if no test sample is of one of the model's classes."""
    with database.read() as session:
        places = replace(samples, class_revision=loaded.class_revision).places(session, TEST)
    labels = np.searchsorted(loaded.class_ids, places["class_id"])
    batches = ((rows, labels[own]) for own, rows in samples.stream(database, places))
    metrics = evaluate_stream(loaded.model, batches, with_mistakes)
    return asdict(metrics) if metrics.classes else None
