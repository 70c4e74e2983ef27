"""Reading versions, and exporting one."""

import io
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from typing import IO

from zslengine import Candidate, ClassAccuracy, Metrics
from zslengine.errors import NotPossibleError
from zslengine.evaluation.head_to_head import ClassLoss, HeadToHead
from zslserver.service.backend import Backend
from zslserver.service.encoders.finding import stored_encoder_for
from zslserver.service.jobs.tracking import JobRecipe
from zslserver.service.judging.learned import TrainingSet
from zslserver.service.judging.thresholds import Routing
from zslserver.service.paging import NEWEST, Page, page_size, read_token, write_token
from zslserver.serving.encoding.samples import as_read_by
from zslserver.serving.exporting import bundled, exported
from zslserver.serving.runtime import ClassifyOptions
from zslserver.store import classifiers, tables
from zslserver.store.models import loading, tunings, versions
from zslserver.store.models.loading import LoadedModel
from zslserver.store.samples.snapshots import Snapshot
from zslserver.store.tables import Classifier, Json, StoredModel
from zslserver.values import Purpose

_EXPORT_PIECE_BYTES = 1 << 20


@dataclass(frozen=True)
class Version:
    number: int
    live: bool
    job_id: int
    recipe: JobRecipe
    class_count: int
    unseen_count: int
    metrics: Metrics | None
    expected_metrics: Metrics | None
    candidates: list[Candidate]
    cause: str
    notes: list[str]
    create_time: datetime
    tuned: bool
    training_set: TrainingSet | None
    against_live: HeadToHead | None
    held_back: bool
    routing: Routing | None


@dataclass(frozen=True)
class ExportPiece:
    version: int
    size: int  # of the whole file
    data: bytes


def get_version(backend: Backend, name: str, number: int) -> Version:
    with backend.database.read() as session:
        classifier = classifiers.named(session, name)
        row = versions.get(session, classifier, number)
        tuned = tunings.tuned_among(session, [row.model_id])
        return _described(classifier, row, session.get_one(StoredModel, row.model_id), tuned, in_full=True)


def list_versions(backend: Backend, name: str, asked_size: int, token: str) -> Page[Version]:
    """Each version comes without its candidates and its accuracy for each class."""
    size, (before,) = page_size(asked_size), read_token(token, NEWEST)
    with backend.database.read() as session:
        classifier = classifiers.named(session, name)
        rows = versions.page(session, classifier.id, before, size + 1)
        tuned = tunings.tuned_among(session, {row.model_id for row, _ in rows})
    listed = [_described(classifier, row, model, tuned, in_full=False) for row, model in rows[:size]]
    return Page(listed, write_token(listed[-1].number) if len(rows) > size else "")


def export_version(
    backend: Backend, name: str, number: int, options: ClassifyOptions, with_encoder: bool
) -> Iterator[ExportPiece]:
    classifier, version, loaded = load_version(backend, name, number)
    if loaded.is_tuned and not with_encoder:
        raise NotPossibleError(
            f"version {version.number} has a tuned encoder, and takes no other's vectors; "
            "export it with its encoder (with_encoder, or --with-encoder), or export a version that is not tuned"
        )
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(exported(backend.database, classifier, version, loaded, options))
        if with_encoder:
            file = stack.enter_context(bundled(backend.database, file, _encoder_blob_id(backend, loaded)))
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        while data := file.read(_EXPORT_PIECE_BYTES):
            yield ExportPiece(version.number, size, data)


def load_version(backend: Backend, name: str, number: int) -> tuple[Classifier, tables.Version, LoadedModel]:
    with backend.database.read() as session:
        classifier = classifiers.named(session, name)
        version = versions.get(session, classifier, number)
        return classifier, version, loading.load(session, version, backend.registry.loaded_model(name))


def load_with_samples(backend: Backend, name: str, number: int) -> tuple[tables.Version, LoadedModel, Snapshot]:
    """A version, its model, and today's samples as that model reads them."""
    classifier, version, loaded = load_version(backend, name, number)
    with backend.database.read() as session:
        return version, loaded, as_read_by(backend.registry.tuned.of(session, loaded), Snapshot.of(classifier))


def _encoder_blob_id(backend: Backend, loaded: LoadedModel) -> int:
    if loaded.is_tuned:
        with backend.database.read() as session:
            return tunings.get(session, loaded.model_id).encoder_blob_id
    blob_id = stored_encoder_for(backend, loaded.classifier_id, Purpose.SAMPLES).blob_id
    assert blob_id is not None
    return blob_id


def _described(
    classifier: Classifier, row: tables.Version, model: StoredModel, tuned: set[int], in_full: bool
) -> Version:
    return Version(
        number=row.number,
        live=row.number == classifier.live_version,
        job_id=model.job_id,
        recipe=JobRecipe(**model.recipe),
        class_count=row.class_count,
        unseen_count=row.unseen_count,
        metrics=_metrics(row.metrics, in_full),
        expected_metrics=_metrics(model.expected_metrics, in_full),
        candidates=[Candidate(**stored) for stored in model.candidates or ()] if in_full else [],
        cause=row.cause,
        notes=model.notes,
        create_time=row.created_at,
        tuned=model.id in tuned,
        training_set=TrainingSet(**model.training_set) if model.training_set else None,
        against_live=_head_to_head(model.against_live) if model.against_live else None,
        held_back=model.held_back and not model.promoted,
        routing=Routing(**row.routing) if row.routing else None,
    )


def _head_to_head(stored: Json) -> HeadToHead:
    return replace(HeadToHead(**stored), suffered=[ClassLoss(**entry) for entry in stored["suffered"]])


def _metrics(stored: Json | None, with_classes: bool) -> Metrics | None:
    if not stored:
        return None
    entries = stored["classes"]
    if entries and "accuracy" not in stored:  # 0.3.0 stored no overall figure, but it follows from the classes'
        rows = sum(entry["rows"] for entry in entries)
        stored = stored | {"rows": rows, "accuracy": sum(entry["rows"] * entry["accuracy"] for entry in entries) / rows}
    classes = tuple(ClassAccuracy(**entry) for entry in entries) if with_classes else ()
    return replace(Metrics(**stored), classes=classes)
