"""Scores a model on stored test samples. Training never reads their labels."""

from dataclasses import replace

import numpy as np

from zslengine.evaluation.metrics import Metrics, evaluate_stream
from zslserver.service.judging.learned import are_learned
from zslserver.store.database import Database
from zslserver.store.models.loading import LoadedModel
from zslserver.store.samples.snapshots import TEST, Snapshot


def score(
    database: Database, loaded: LoadedModel, samples: Snapshot, sample_revision: int | None, with_mistakes: bool = False
) -> Metrics | None:
    """Returns None if no test sample is of one of the model's classes. `sample_revision` is its version's."""
    with database.read() as session:
        locations = replace(samples, class_revision=loaded.class_revision).locations(session, TEST)
    labels = np.searchsorted(loaded.class_ids, locations["class_id"])
    batches = ((rows, labels[positions]) for positions, rows in samples.stream(database, locations))
    metrics = evaluate_stream(loaded.model, batches, with_mistakes)
    if not metrics.classes:
        return None
    return replace(metrics, trained_rows=int(are_learned(database, loaded, sample_revision, locations).sum()))
