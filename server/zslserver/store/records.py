"""Brings a model up to date with its classifier's classes. Changes, jobs and promotions all come through here.

Making a record can take seconds, which is too long to hold a lock. So a write that needs records is rolled back,
they are made, and it runs again. It then finds them by what they were made from, whatever else has changed.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from zslengine.arrays import Floats, Indexes
from zslengine.errors import NotPossibleError
from zslengine.model import Model
from zslserver.store import classes, models
from zslserver.store.database import Database
from zslserver.store.models import LoadedModel
from zslserver.store.requests import RequestKey, write_once
from zslserver.store.samples import NO_PLACES, Places, Snapshot
from zslserver.store.tables import ClassDefinition, Classifier, Json

MOST_EXAMPLES = 256
_EXAMPLE_VALUES_AT_ONCE = 1 << 23
# After this many runs, a few records are made under the lock, so that a stream of changes cannot starve a job.
_PATIENT_RUNS = 2
_FEW_RECORDS = 16


@dataclass(frozen=True)
class Intake:
    unseen_count: int
    changes_model: bool  # false if all that happened is that seen classes gained or lost samples


@dataclass(frozen=True, eq=False)
class _Source:
    """What a record is made from."""

    model_id: int
    name: str
    prototype: bytes
    seen: bool
    trained: Floats | None  # the record that training gave the class, if it still applies
    examples: Places

    @cached_property
    def key(self) -> tuple[int, str, bytes, bytes, bytes]:
        trained = b"" if self.trained is None else self.trained.tobytes()
        return self.model_id, self.name, self.prototype, trained, self.examples.tobytes()


class _UnmadeError(Exception):
    def __init__(self, make: Callable[[], None]) -> None:
        self.make = make


class RecordWriter:
    """Serves one write."""

    def __init__(self, database: Database) -> None:
        self._database, self._runs = database, 0
        self._made: dict[object, Floats] = {}

    def anticipate(self, base: LoadedModel, samples: Snapshot, prototypes: Mapping[str, Floats]) -> None:
        """Make the records of a few new classes ahead of the write, which spares it a second run."""
        if len(prototypes) <= _FEW_RECORDS and prototypes.keys().isdisjoint(base.model.classes.names):
            sources = [
                _Source(base.model_id, name, prototype.astype("<f4").tobytes(), False, None, NO_PLACES)
                for name, prototype in prototypes.items()
            ]
            self._make(base.model, samples, sources)

    def write(self, key: RequestKey, change: Callable[[Session], Json]) -> Json:
        """Like `write_once`, for a change that calls `take_in`. It may run more than once."""
        while True:
            self._runs += 1
            try:
                return write_once(self._database, key, change)
            except _UnmadeError as unmade:
                unmade.make()

    def take_in(self, session: Session, classifier: Classifier, base: LoadedModel) -> Intake:
        """Give `base`'s model a record for each class that has changed since. The classifier must be locked."""
        span = classifier.id, base.class_revision, classifier.class_revision
        changed = session.scalars(select(ClassDefinition).where(classes.defined_between(*span))).all()
        changed = sorted(changed, key=lambda row: row.class_id)
        ended = np.array(classes.ended_between(session, *span), np.int64)
        seen = models.seen_by_definition(session, base.model_id, [row.id for row in changed])
        if lacking := [row for row in changed if row.id not in seen]:
            samples = Snapshot.of(classifier)
            sources = _sources(session, samples, base, lacking)
            records = self._records(base, ended, samples, sources)
            seen |= {row.id: source.seen for row, source in zip(lacking, sources, strict=True)}
            models.add_records(session, base.model_id, lacking, records, [source.seen for source in sources])
        untouched = ~np.isin(base.class_ids, ended)
        return Intake(
            unseen_count=int((untouched & ~base.model.classes.seen).sum()) + sum(not own for own in seen.values()),
            changes_model=len(changed) != (~untouched).sum() or not all(_is_as_seen(base, row) for row in changed),
        )

    def _records(
        self, base: LoadedModel, ended: Indexes, samples: Snapshot, sources: Sequence[_Source]
    ) -> Sequence[Floats]:
        for source in sources:
            if source.trained is not None and not len(source.examples):
                self._made[source.key] = source.trained
        if unmade := [source for source in sources if source.key not in self._made]:

            def make() -> None:
                self._make(_without(base, ended), samples, unmade)

            if self._runs <= _PATIENT_RUNS or len(unmade) > _FEW_RECORDS:
                raise _UnmadeError(make)
            make()
        return [self._made[source.key] for source in sources]

    def _make(self, model: Model, samples: Snapshot, sources: Sequence[_Source]) -> None:
        """An unseen class's record: the one from training or else its prototype's, and then its examples."""
        prototypes = np.stack([np.frombuffer(source.prototype, "<f4") for source in sources])
        untrained = [source.trained is None for source in sources]
        encoded = iter(model.encoded(prototypes[untrained]) if any(untrained) else ())
        records = np.stack([next(encoded) if source.trained is None else source.trained for source in sources])
        if any(len(source.examples) for source in sources):
            names = [source.name for source in sources]
            model = Model(model.core, model.classes.extended(names, prototypes, records))
            for index, rows in self._examples(samples, sources):
                records[index] = model.taught(records[index], prototypes[index], rows)
        for source, record in zip(sources, records, strict=True):
            if not np.isfinite(record).all():  # it would turn every class's probability into NaN
                raise NotPossibleError(
                    f"the prototype or examples of class {source.name!r} are too large for this model; "
                    "give values on the scale of those that it trained on"
                )
            self._made[source.key] = record

    def _examples(self, samples: Snapshot, sources: Sequence[_Source]) -> Iterator[tuple[int, Floats]]:
        """Several classes' rows are read together, since they often share their chunks."""
        sizes = np.array([len(source.examples) for source in sources])
        groups = sizes.cumsum() * samples.feature_width // _EXAMPLE_VALUES_AT_ONCE
        for group in np.unique(groups[sizes > 0]):
            members = np.flatnonzero((groups == group) & (sizes > 0)).tolist()
            rows = samples.rows(self._database, np.concatenate([sources[index].examples for index in members]))
            yield from zip(members, np.split(rows, sizes[members].cumsum()[:-1]), strict=True)


def _sources(
    session: Session, samples: Snapshot, base: LoadedModel, definitions: Sequence[ClassDefinition]
) -> list[_Source]:
    class_ids = [row.class_id for row in definitions]
    trained = models.trained_classes(session, base, class_ids)
    seen = {class_id for class_id, own in trained.items() if own.seen}
    examples = samples.newest_training_places(session, set(class_ids) - seen, MOST_EXAMPLES)
    sources = []
    for row in definitions:
        own = trained.get(row.class_id)
        record = own.record if own and (own.seen or own.prototype == row.prototype) else None
        places = examples.get(row.class_id, NO_PLACES)
        sources.append(_Source(base.model_id, row.name, row.prototype, row.class_id in seen, record, places))
    return sources


def _without(base: LoadedModel, class_ids: Indexes) -> Model:
    """The rivals of a new record: not removed classes, nor its own old self. Some encoders need at least one."""
    kept = ~np.isin(base.class_ids, class_ids)
    return base.model if kept.all() or not kept.any() else Model(base.model.core, base.model.classes.subset(kept))


def _is_as_seen(base: LoadedModel, row: ClassDefinition) -> bool:
    known = base.model.classes
    position = known.positions.get(row.name)
    return position is not None and bool(
        base.class_ids[position] == row.class_id
        and known.seen[position]
        and known.prototypes[position].astype("<f4").tobytes() == row.prototype
    )
