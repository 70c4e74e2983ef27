"""Brings a model up to date with its classifier's classes. Changes, jobs and promotions all come through here.

Making a record can take seconds, which is too long to hold a lock. So a write that needs records is rolled back,
they are made, and it runs again. It then finds them by what they were made from, whatever else has changed.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from zslengine.arrays import Floats, Mask
from zslengine.errors import NotPossibleError
from zslengine.model.core import Model
from zslserver.store import classes
from zslserver.store.database import Database
from zslserver.store.models import models
from zslserver.store.models.models import LoadedModel, StoredClass
from zslserver.store.requests import RequestKey, write_once
from zslserver.store.samples.snapshots import NO_PLACES, Places, Snapshot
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
    start: Floats | None  # the record that the definition has already, or else training's if it still applies
    examples: Places
    lacks_offset: bool = False  # it counts as seen, but is made as an unseen class is

    @cached_property
    def key(self) -> tuple[object, ...]:
        start = b"" if self.start is None else self.start.tobytes()
        return self.model_id, self.name, self.prototype, start, self.examples.tobytes(), self.lacks_offset

    @property
    def is_made(self) -> bool:
        return not (len(self.examples) or self.lacks_offset)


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

    def take_in(
        self, session: Session, classifier: Classifier, base: LoadedModel, renamed: Collection[int] = ()
    ) -> Intake:
        """Give `base`'s model a record for each class that has changed since. The classifier must be locked.

        `renamed` are the classes that have changed in name alone, and so keep the records that they have in `base`.
        """
        span = classifier.id, base.class_revision, classifier.class_revision
        changed = session.scalars(select(ClassDefinition).where(classes.defined_between(*span))).all()
        changed = sorted(changed, key=lambda row: row.class_id)
        untouched = ~np.isin(base.class_ids, classes.ended_between(session, *span))
        samples = Snapshot.of(classifier)
        recorded = models.recorded_classes(session, base, [row.id for row in changed])
        sources = _sources(session, samples, base, changed, _as_they_are(base, renamed) | recorded)
        self._complete(base, untouched, samples, sources)
        if lacking := [(row, own) for row, own in zip(changed, sources, strict=True) if row.class_id not in recorded]:
            records, seen = [self._made[own.key] for _, own in lacking], [own.seen for _, own in lacking]
            models.add_records(session, base.model_id, [row for row, _ in lacking], records, seen)
        unseen_count = int((untouched & ~base.model.classes.seen).sum()) + sum(not own.seen for own in sources)
        is_same = len(changed) == (~untouched).sum() and all(_is_as_seen(base, row) for row in changed)
        return Intake(unseen_count, changes_model=not is_same)

    def _complete(self, base: LoadedModel, untouched: Mask, samples: Snapshot, sources: Sequence[_Source]) -> None:
        """Return once every source's record is made, or else end this run of the write."""
        self._made |= {own.key: own.start for own in sources if own.start is not None and own.is_made}
        unmade = [own for own in sources if own.key not in self._made]
        if not unmade:
            return

        def make() -> None:
            settled = [own for own in sources if own.key in self._made]
            self._make(self._rivals(base, untouched, settled), samples, unmade)

        if self._runs <= _PATIENT_RUNS or len(unmade) > _FEW_RECORDS:
            raise _UnmadeError(make)
        make()

    def _rivals(self, base: LoadedModel, untouched: Mask, settled: Sequence[_Source]) -> Model:
        """The classes that new records must compete with: all the others, as the change leaves them."""
        known = base.model.classes
        if not untouched.all() and (untouched.any() or settled):  # an encoder may need at least one
            known = known.subset(untouched)
        if settled:
            names, records = [own.name for own in settled], np.stack([self._made[own.key] for own in settled])
            seen = np.append(known.seen, [own.seen for own in settled])
            known = replace(known.extended(names, _prototypes(settled), records), seen=seen)
        return Model(base.model.core, known)

    def _make(self, model: Model, samples: Snapshot, sources: Sequence[_Source]) -> None:
        """An unseen class's record: the one from training or else its prototype's, and then its examples."""
        prototypes = _prototypes(sources)
        untrained = [source.start is None for source in sources]
        encoded = iter(model.build_records(prototypes[untrained]) if any(untrained) else ())
        records = np.stack([next(encoded) if source.start is None else source.start for source in sources])
        if any(len(source.examples) for source in sources):
            names = [source.name for source in sources]
            model = Model(model.core, model.classes.extended(names, prototypes, records))
            for index, rows in self._examples(samples, sources):
                records[index] = model.record_with_examples(records[index], prototypes[index], rows)
        for source, record in zip(sources, records, strict=True):
            if not np.isfinite(record).all():  # it would turn every class's probability into NaN
                raise NotPossibleError(
                    f"the prototype or examples of class {source.name!r} are too large for this model; "
                    "give values on the scale of those that it trained on"
                )
            self._made[source.key] = (
                model.core.calibration.with_offset_built_in(record) if source.lacks_offset else record
            )

    def _examples(self, samples: Snapshot, sources: Sequence[_Source]) -> Iterator[tuple[int, Floats]]:
        """Several classes' rows are read together, since they often share their chunks."""
        sizes = np.array([len(source.examples) for source in sources])
        groups = sizes.cumsum() * samples.feature_width // _EXAMPLE_VALUES_AT_ONCE
        for group in np.unique(groups[sizes > 0]):
            members = np.flatnonzero((groups == group) & (sizes > 0)).tolist()
            rows = samples.rows(self._database, np.concatenate([sources[index].examples for index in members]))
            yield from zip(members, np.split(rows, sizes[members].cumsum()[:-1]), strict=True)


def _sources(
    session: Session,
    samples: Snapshot,
    base: LoadedModel,
    definitions: Sequence[ClassDefinition],
    recorded: Mapping[int, StoredClass],
) -> list[_Source]:
    lacking = {row.class_id for row in definitions} - recorded.keys()
    stored = {**models.trained_classes(session, base, lacking), **recorded}
    seen = {class_id for class_id, own in stored.items() if own.seen}
    scarce = lacking & base.scarce.keys()  # seen or not, these are made as unseen classes are
    fixed = seen - scarce
    examples = samples.newest_training_places(session, lacking - fixed, MOST_EXAMPLES)
    sources = []
    for row in definitions:
        own, is_seen, is_scarce = stored.get(row.class_id), row.class_id in seen, row.class_id in scarce
        start, places = None, examples.get(row.class_id, NO_PLACES)
        if own and (row.class_id in fixed or own.prototype == row.prototype):
            start = base.scarce[row.class_id] if is_scarce else own.record
        sources.append(_Source(base.model_id, row.name, row.prototype, is_seen, start, places, is_seen and is_scarce))
    return sources


def _as_they_are(base: LoadedModel, class_ids: Collection[int]) -> dict[int, StoredClass]:
    known = base.model.classes
    return {
        class_id: StoredClass(known.prototypes[at].astype("<f4").tobytes(), bool(known.seen[at]), known.records[at])
        for class_id, at in zip(class_ids, np.searchsorted(base.class_ids, list(class_ids)).tolist(), strict=True)
    }


def _prototypes(sources: Sequence[_Source]) -> Floats:
    return np.stack([np.frombuffer(source.prototype, "<f4") for source in sources])


def _is_as_seen(base: LoadedModel, row: ClassDefinition) -> bool:
    known = base.model.classes
    position = known.positions.get(row.name)
    return position is not None and bool(
        base.class_ids[position] == row.class_id
        and not base.takes_examples(row.name)
        and known.prototypes[position].astype("<f4").tobytes() == row.prototype
    )
