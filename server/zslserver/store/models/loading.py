"""Loads a version's model: its core from a blob, and a record for each of its classes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from zslengine import Model, Ranking
from zslengine.arrays import Floats, Indexes
from zslengine.errors import InvalidInputError
from zslengine.model import archive
from zslengine.model.appending import appended
from zslengine.model.classes import Classes
from zslengine.model.core import Core
from zslengine.model.updating import KnownClass
from zslserver.errors import NewerModelError, damaged
from zslserver.store import blobs, checksums, classes
from zslserver.store.database import in_pieces
from zslserver.store.models import records, tunings
from zslserver.store.tables import ClassDefinition, Job, StoredModel, StoredRanking, Version


@dataclass(frozen=True, eq=False)
class LoadedModel:
    """A stored model, with one revision of the classes."""

    model: Model
    classifier_id: int
    model_id: int
    trained_at: int  # the revision of the classes that its job had
    class_revision: int
    class_ids: Indexes  # ascending, in the order of the model's classes
    scarce: Mapping[int, Floats]  # the core's `scarce_records` by class id, since names change
    is_tuned: bool  # whether it has an encoder of its own

    def known_class(self, class_id: int) -> KnownClass:
        position = int(np.searchsorted(self.class_ids, class_id))
        return KnownClass.of(self.model.classes, position, self.scarce.get(class_id))

    def takes_examples(self, name: str) -> bool:
        return self.known_class(int(self.class_ids[self.model.classes.positions[name]])).takes_examples

    def as_trained(self, session: Session, class_ids: Collection[int]) -> dict[int, KnownClass]:
        """Those of the classes that the model was trained with, as training left them."""
        trained_with = classes.defined_at(self.classifier_id, self.trained_at)
        return {
            row.class_id: records.known_class(row, self.model.core, self.scarce.get(row.class_id))
            for piece in in_pieces(class_ids)
            for row in records.read(session, self.model_id, trained_with & ClassDefinition.class_id.in_(piece))
        }

    def tuned_prototypes(
        self, session: Session, class_ids: Collection[int]
    ) -> dict[tuple[int, tuple[str, ...]], Floats]:
        """By class id and words, now and at training. The same words need not encode to the same bits elsewhere."""
        now, then = (classes.defined_at(self.classifier_id, at) for at in (self.class_revision, self.trained_at))
        return records.tuned_prototypes(session, self.model_id, now | then, class_ids)


def load(session: Session, version: Version, cached: LoadedModel | None = None) -> LoadedModel:
    """If `cached` is the same model, its core is reused; if it is also an earlier revision, only changes are read."""
    if not checksums.holds(version.routing_checksum, version.routing):
        raise damaged(f"the threshold of version {version.number}", "roll back or train again")
    if cached is None or cached.model_id != version.model_id:
        return _load_whole(session, version, _load_core(session, version))
    if cached.class_revision == version.class_revision:
        return cached
    if cached.class_revision < version.class_revision:
        updated = _load_changes(session, version, cached)
        if len(updated.class_ids) == version.class_count:  # or else a removed class has been swept
            return updated
    return _load_whole(session, version, cached.model.core)


def rankings(session: Session, model_id: int) -> list[Ranking]:
    stored = session.scalars(select(StoredRanking).filter_by(model_id=model_id).order_by(StoredRanking.position))
    return [Ranking.from_plain(row.metric, row.classes, row.round) for row in stored]


def scarce_records(core: Core, trained_ids: Mapping[str, int]) -> dict[int, Floats]:
    return {trained_ids[name]: record for name, record in zip(core.scarce_names, core.scarce_records, strict=True)}


def _load_core(session: Session, version: Version) -> Core:
    content = blobs.read(session, session.get_one(StoredModel, version.model_id).core_blob_id)
    try:
        return archive.read_part(Core, content)
    except InvalidInputError:  # the checksums held, so this is just what its worker wrote
        raise NewerModelError(f"version {version.number} was trained by a newer release; upgrade this server") from None


def _load_whole(session: Session, version: Version, core: Core) -> LoadedModel:
    classifier_id, model_id, revision = version.classifier_id, version.model_id, version.class_revision
    rows = records.read(session, model_id, classes.defined_at(classifier_id, revision))
    if len(rows) != version.class_count:
        raise records.damaged_model()
    model, class_ids = Model(core, _as_classes(rows, core)), np.array([row.class_id for row in rows])
    trained_at = session.scalars(select(Job.class_revision).join(StoredModel).where(StoredModel.id == model_id)).one()
    scarce = scarce_records(core, classes.ids_by_name(session, classifier_id, trained_at)) if core.scarce_names else {}
    is_tuned = bool(tunings.tuned_among(session, [model_id]))
    return LoadedModel(model, classifier_id, model_id, trained_at, revision, class_ids, scarce, is_tuned)


def _load_changes(session: Session, version: Version, earlier: LoadedModel) -> LoadedModel:
    span, core = (version.classifier_id, earlier.class_revision, version.class_revision), earlier.model.core
    rows = records.read(session, version.model_id, classes.defined_between(*span))
    new_ids = np.array([row.class_id for row in rows], np.int64)
    outdated = np.isin(earlier.class_ids, [*classes.ended_between(session, *span), *new_ids])
    class_ids = np.concatenate([earlier.class_ids, new_ids])
    kept = np.flatnonzero(np.concatenate([~outdated, np.ones(len(rows), bool)]))
    order = kept[np.argsort(class_ids[kept])]
    parts = [earlier.model.classes, _as_classes(rows, core)] if rows else [earlier.model.classes]
    if rows and np.array_equal(order, np.arange(len(class_ids))):  # a registration only appends
        known, new = parts
        prototypes, stacked = appended(known.prototypes, new.prototypes), appended(known.records, new.records)
        updated = Classes(known.names + new.names, prototypes, np.concatenate([known.seen, new.seen]), stacked)
    else:
        names, keys = [name for part in parts for name in part.names], ("prototypes", "seen", "records")
        arrays = (np.concatenate([getattr(part, key) for part in parts])[order] for key in keys)
        updated = Classes(tuple(names[position] for position in order.tolist()), *arrays)
    model = Model(core, updated)
    return replace(earlier, model=model, class_revision=version.class_revision, class_ids=class_ids[order])


def _as_classes(rows: records.ClassRows, core: Core) -> Classes:
    prototypes = np.frombuffer(b"".join(row.prototype for row in rows), "<f4").reshape(len(rows), -1)
    stacked = np.frombuffer(b"".join(row.record for row in rows), "<f4").reshape(len(rows), len(core.heads), -1)
    return Classes(tuple(row.name for row in rows), prototypes, np.array([row.seen for row in rows]), stacked)
