"""Listing a classifier's samples."""

from dataclasses import dataclass

import numpy as np

from zslapi.names import Spellings, says_none_of_these
from zslengine.arrays import Floats
from zslengine.checks import check_name, unknown_class
from zslserver.service.backend import Backend
from zslserver.service.paging import Page, count_that_fit, page_size, read_token, write_token
from zslserver.store import classes, classifiers
from zslserver.store.samples import contents, sample_ids, searching
from zslserver.store.samples.contents import Content
from zslserver.store.samples.snapshots import LOCATION, Snapshot, rows_at
from zslserver.values import NO_CLASS, Split

_MOST_SAMPLES_A_PAGE = 2000
_MOST_VALUES_A_PAGE = 1 << 19


@dataclass(frozen=True, eq=False)
class Sample:
    id: str
    split: Split
    label: str
    class_removed: bool
    none_of_these: bool
    is_correction: bool
    features: Floats  # empty unless they were asked for
    text: str  # this and `image` are empty unless they were asked for, and kept
    image: bytes


@dataclass(frozen=True)
class SampleFilter:
    split: Split | None
    label: str
    with_features: bool
    with_content: bool
    search: str = ""


def list_samples(backend: Backend, name: str, wanted: SampleFilter, asked_size: int, token: str) -> Page[Sample]:
    size = page_size(asked_size, _MOST_SAMPLES_A_PAGE)
    with backend.database.read() as session:
        now = Snapshot.of(classifiers.named(session, name))
        if wanted.with_features:
            size = min(size, _MOST_VALUES_A_PAGE // now.feature_width)
        # The token pins both revisions, so that a caller can edit the samples as it lists them.
        *revisions, batch, position = read_token(token, now.revision, now.class_revision, 0, 0)
        snapshot = Snapshot(now.classifier_id, now.feature_width, *revisions)
        labels = classes.labels(session, snapshot)
        listed = snapshot.listed(wanted.split, _class_ids(labels, wanted.label), batch, position)
        if wanted.search:
            rows, next_place = searching.find(session, snapshot, listed, wanted.search, size + 1)
        else:
            rows, next_place = session.execute(listed.limit(size + 1)).all(), None
        places, kept = [(row.batch_id, row.position) for row in rows[:size]], {}
        if wanted.with_content:
            sizes = contents.sizes(session, places)
            size = count_that_fit(sizes.get(place, 0) for place in places)
            kept = contents.read(session, places[:size])
        features = np.empty((len(rows[:size]), 0), np.float32)
        if wanted.with_features:  # in this transaction, since an old token may list samples that are being erased
            locations = np.array([(row.blob_id, row.chunk_rows, row.position, 0) for row in rows[:size]], LOCATION)
            features = rows_at(session, now.feature_width, locations)
    if len(rows) > size:
        next_place = rows[size].revision, rows[size].position
    samples = [
        Sample(
            sample_ids.of(row),
            Split(row.split),
            *labels.get(row.class_id, ("", False)),
            row.class_id == NO_CLASS,
            row.corrected_at is not None,
            vector,
            *_text_and_image(content),
        )
        for row, vector, content in zip(rows[:size], features, map(kept.get, places[:size]), strict=True)
    ]
    return Page(samples, write_token(*revisions, *next_place) if next_place else "")


def _text_and_image(content: Content | None) -> tuple[str, bytes]:
    if content is None:
        return "", b""
    return ("", content.data) if content.is_image else (content.data.decode(), b"")


def _class_ids(labels: dict[int, tuple[str, bool]], label: str) -> list[int]:
    """There may be several, since a new class can take the name of one that was removed."""
    if not label:
        return []
    check_name(label, "label")
    label = Spellings(name for name, _ in labels.values()).of(label)
    if not (class_ids := [class_id for class_id, (name, _) in labels.items() if name == label]):
        if says_none_of_these(label):
            return [NO_CLASS]
        raise unknown_class(label, [name for name, _ in labels.values()], "label")
    return class_ids
