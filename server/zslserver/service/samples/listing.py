"""Listing a classifier's samples."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats
from zslengine.checks import check_name, unknown_class
from zslserver.service.backend import Backend
from zslserver.service.paging import Page, page_size, read_token, write_token
from zslserver.store import classes, classifiers
from zslserver.store.samples import sample_ids
from zslserver.store.samples.snapshots import LOCATION, Snapshot
from zslserver.values import Split

_MOST_SAMPLES_A_PAGE = 2000
_MOST_VALUES_A_PAGE = 1 << 19


@dataclass(frozen=True, eq=False)
class Sample:
    id: str
    split: Split
    label: str
    class_removed: bool
    features: Floats  # empty unless they were asked for


def list_samples(
    backend: Backend, name: str, split: Split | None, label: str, with_features: bool, asked_size: int, token: str
) -> Page[Sample]:
    size = page_size(asked_size, _MOST_SAMPLES_A_PAGE)
    with backend.database.read() as session:
        now = Snapshot.of(classifiers.named(session, name))
        if with_features:
            size = min(size, _MOST_VALUES_A_PAGE // now.feature_width)
        # The token pins both revisions, so that a caller can edit the samples as it lists them.
        *revisions, batch, position = read_token(token, now.revision, now.class_revision, 0, 0)
        snapshot = Snapshot(now.classifier_id, now.feature_width, *revisions)
        labels = classes.labels(session, snapshot)
        rows = snapshot.page(session, split, _class_ids(labels, label), batch, position, size + 1)
    next_token = write_token(*revisions, rows[size].revision, rows[size].position) if len(rows) > size else ""
    rows = rows[:size]
    features = np.empty((len(rows), 0), np.float32)
    if with_features:
        locations = np.array([(row.blob_id, row.chunk_rows, row.position, 0) for row in rows], LOCATION)
        features = snapshot.rows(backend.database, locations)
    samples = [
        Sample(sample_ids.of(row), Split(row.split), *labels.get(row.class_id, ("", False)), vector)
        for row, vector in zip(rows, features, strict=True)
    ]
    return Page(samples, next_token)


def _class_ids(labels: dict[int, tuple[str, bool]], label: str) -> list[int]:
    """There may be several, since a new class can take the name of one that was removed."""
    if not label:
        return []
    check_name(label, "label")
    if not (class_ids := [class_id for class_id, (name, _) in labels.items() if name == label]):
        raise unknown_class(label, [name for name, _ in labels.values()], "label")
    return class_ids
