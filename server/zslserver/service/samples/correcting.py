"""Giving rows their right answer. A row that is stored already is relabelled, so that no copy contradicts it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sqlalchemy.orm import Session

from zslapi.limits import MOST_CORRECTIONS_A_CALL
from zslengine.arrays import Floats
from zslengine.checks import check_name, checked_matrix
from zslengine.errors import InvalidInputError
from zslserver.errors import LimitError
from zslserver.service.backend import Backend
from zslserver.service.encoders.encoding import Warnings, contents_of, encode_rows
from zslserver.service.samples.changing import SampleChange, apply_changes
from zslserver.service.writes import ClassifierWrite
from zslserver.serving.corrections.near_rows import NearRows
from zslserver.store import classifiers, undo_steps
from zslserver.store.samples import batches, contents, copies, sample_ids, traffic
from zslserver.store.samples.contents import Content
from zslserver.store.samples.snapshots import TEST, Snapshot
from zslserver.store.tables import Classifier, Json
from zslserver.values import Images, RequestKey, Rows, Split, Texts

# Shares of a vector's length within which two are the same row. An encoder's vector varies a little with its batch.
_ROUNDING, _ENCODER_NOISE = 1e-6, 0.05


@dataclass(frozen=True)
class Corrected:
    ids: list[str]
    version: int
    warnings: list[str]


class _Row(NamedTuple):
    digest: bytes
    features: Floats
    content: Content | None
    label: str

    @property
    def id(self) -> str:
        """Under this id, the same row is found again even if its content is not kept."""
        return f"correction-{self.digest.hex()[:24]}"


def correct(
    backend: Backend,
    name: str,
    given: Rows,
    labels: Sequence[str],
    key: RequestKey,
    is_wanted: Callable[[], bool],
    undo_group: str = "",
) -> Corrected:
    write, warnings = ClassifierWrite(backend, name, key), Warnings()
    places = _checked_labels(labels, len(given))
    rows = _rows_of(backend, write.classifier, given, labels, warnings, is_wanted)
    distinct = _distinct(rows)
    stored = {} if write.is_retry else _stored_copies(backend, write.classifier, distinct, given)
    new = [row for row in distinct if not (write.is_retry or stored[row.id])]

    def edit(session: Session, classifier: Classifier) -> Json:
        start = undo_steps.Start.of(classifier)
        _add(session, classifier, blob_id, new)
        by_id = {sample_id: row.label for row in distinct for sample_id in stored[row.id] or [row.id]}
        changes = [SampleChange(sample_id, label, corrects_test_sample=True) for sample_id, label in by_id.items()]
        outcome = apply_changes(write, changes, places, session, classifier)
        undo_steps.record(session, classifier, start, undo_group)
        ids = [(stored[row.id] or [row.id])[0] for row in rows]
        return {"ids": ids, "version": outcome["version"], "warnings": warnings.sentences() + outcome["warnings"]}

    with batches.staged(backend.database, [row.features[None] for row in new]) as blob_id:
        return Corrected(**write.commit(edit))


def _checked_labels(labels: Sequence[str], row_count: int) -> dict[str, str]:
    """Return where each label first stands."""
    if not row_count:
        raise InvalidInputError("there are no rows; give at least one")
    if row_count > MOST_CORRECTIONS_A_CALL:
        raise LimitError(f"there are {row_count} rows; correct at most {MOST_CORRECTIONS_A_CALL} a call")
    if len(labels) != row_count:
        raise InvalidInputError(f"labels has {len(labels)} labels; give {row_count}, one for each row")
    places: dict[str, str] = {}
    for index, label in enumerate(labels):
        check_name(label, places.setdefault(label, f"labels[{index}]"))
    return places


def _rows_of(
    backend: Backend,
    classifier: Classifier,
    given: Rows,
    labels: Sequence[str],
    warnings: Warnings,
    is_wanted: Callable[[], bool],
) -> list[_Row]:
    kept: Sequence[Content | None] = [None] * len(given)
    if not isinstance(given, Texts | Images):
        features = checked_matrix(given, "features", classifier.feature_width)
        return list(map(_Row, map(traffic.digest_of, features), features, kept, labels))
    features = encode_rows(backend, classifier.id, given, warnings, is_wanted=is_wanted)
    kept = kept if classifier.discard_content else contents_of(given)
    return list(map(_Row, map(traffic.digest_of, given.items), features, kept, labels))


def _distinct(rows: Sequence[_Row]) -> list[_Row]:
    first: dict[str, int] = {}
    for index, row in enumerate(rows):
        if rows[earlier := first.setdefault(row.id, index)].label != row.label:
            raise InvalidInputError(f"rows {earlier} and {index} are the same, but their labels differ; keep one")
    return [rows[index] for index in first.values()]


def _stored_copies(backend: Backend, classifier: Classifier, rows: Sequence[_Row], given: Rows) -> dict[str, list[str]]:
    """The ids of the samples that hold each row. A copy of a test sample would be trained on, and flatter accuracy."""
    with backend.database.read() as session:
        samples = Snapshot.of(classifiers.by_id(session, classifier.id))
        by_content = copies.with_contents(session, samples, [row.content for row in rows if row.content])
        picked = traffic.ids_of(session, classifier.id, [row.digest for row in rows])
        current = sample_ids.find(session, samples, [*picked.values(), *(row.id for row in rows)])
    found = {row.id: current.keys() & {row.id, picked.get(row.digest, row.id)} for row in rows}
    for row in rows:
        found[row.id].update(map(sample_ids.of, by_content.get(row.content, ()) if row.content else ()))
    if rows[0].content is None:
        tolerance = _ROUNDING if isinstance(given, np.ndarray) else _ENCODER_NOISE
        for index, sample_id in _test_copies(backend, samples, np.stack([row.features for row in rows]), tolerance):
            found[rows[index].id].add(sample_id)
    return {row_id: sorted(ids) for row_id, ids in found.items()}


def _test_copies(backend: Backend, samples: Snapshot, features: Floats, tolerance: float) -> list[tuple[int, str]]:
    """Without contents, only vectors can tell. Each pair is a row of `features`, and a test sample's id."""
    near = NearRows(features, tolerance * np.linalg.norm(features, axis=1))
    with backend.database.read() as session:
        locations = samples.locations(session, TEST)
    chunks = samples.stream(backend.database, locations)
    found = {int(positions[row]): index for positions, rows in chunks for row, index, _ in near.matches(rows)}
    with backend.database.read() as session:
        stored = sample_ids.rows_at(session, samples, locations[[*found]])
    return list(zip(found.values(), map(sample_ids.of, stored), strict=True))


def _add(session: Session, classifier: Classifier, blob_id: int, rows: Sequence[_Row]) -> None:
    """They are stored unlabelled, and then labelled with the others."""
    if rows:
        batch = batches.begin(session, classifier, blob_id)
        split, numbered = Split.UNLABELED, list(enumerate(rows))
        batches.add_rows(session, [batches.sample_row(batch, at, row.id, split, None, False) for at, row in numbered])
        contents.add(session, batch.id, [(at, row.content) for at, row in numbered if row.content])
        replaced = Snapshot.of(classifier).replaced_by(session, batch.id)  # by the same call, made twice at once
        batches.make_visible(session, classifier, batch, Counter({split.value: len(rows)}), replaced)
