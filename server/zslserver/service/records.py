"""Brings a model up to date with its classifier's classes. Changes, jobs and promotions all come through here.

The engine says what each class's record is made from, and builds it (`zslengine.model.updating`). Building can take
seconds, which is too long to hold a lock. So a transaction that finds records missing is rolled back, they are built,
and it runs again. It then finds them by what they were made from, whatever else has changed in between.

For a tuned model, building includes encoding the classes' descriptions and examples with the model's own encoder.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count

import numpy as np
from sqlalchemy.orm import Session

from zslengine.arrays import Floats, Mask
from zslengine.errors import NotPossibleError
from zslengine.model.classes import Classes
from zslengine.model.model import Model
from zslengine.model.updating import KnownClass, RecordSource, record_source, updated_records
from zslserver.serving.encoding.samples import as_read_by, textless
from zslserver.serving.encoding.tuned import TunedEncoder, TunedEncoders
from zslserver.store import classes, classifiers
from zslserver.store.database import Database, in_pieces
from zslserver.store.models import records
from zslserver.store.models.loading import LoadedModel
from zslserver.store.requests import run_once
from zslserver.store.samples import contents
from zslserver.store.samples.contents import RowKey
from zslserver.store.samples.snapshots import NO_LOCATIONS, TRAIN, Locations, Snapshot, keys_of
from zslserver.store.tables import ClassDefinition, Classifier, Job, Json, Sample, SampleBatch, StoredModel
from zslserver.values import RequestKey

MOST_EXAMPLES = 256
_EXAMPLE_VALUES_AT_ONCE = 1 << 23
# After this many rollbacks, a few records are built under the lock, so that a stream of changes cannot starve a job.
_MOST_ROLLBACKS = 2
_FEW_RECORDS = 16


@dataclass(frozen=True, eq=False)
class _Need:
    """The record that one class needs."""

    source: RecordSource
    examples: Locations
    definition_id: int | None = None  # where to store it, unless it is stored already
    unencoded: tuple[str, ...] = ()  # the words that a tuned encoder has yet to make the source's prototype from

    @cached_property
    def key(self) -> tuple[object, ...]:
        """All that the record depends on, so that one built for an earlier run of the write can be found again."""
        source, start = self.source, b"" if self.source.start is None else self.source.start.tobytes()
        return source.name, source.prototype.tobytes(), source.seen, start, self.examples.tobytes(), self.unencoded


@dataclass(frozen=True, eq=False)
class RecordPlan:
    base: LoadedModel
    samples: Snapshot
    unchanged: Mask  # of the base's classes
    needs: Sequence[_Need]  # one for each class that is new or changed
    changes_model: bool = True  # false if all that happened is that seen classes gained or lost samples
    texts: Mapping[RowKey, str] = field(default_factory=dict)  # of the examples, for a tuned model

    @property
    def unseen_count(self) -> int:
        unchanged_count = int((self.unchanged & ~self.base.model.classes.seen).sum())
        return unchanged_count + sum(not need.source.seen for need in self.needs)


class RecordWriter:
    """Runs one write, and stores the records that it plans in the same transaction."""

    def __init__(self, database: Database, tuned: TunedEncoders) -> None:
        self._database, self._tuned = database, tuned
        self._encoder: TunedEncoder | None = None
        self._plan: RecordPlan | None = None
        self._built: dict[tuple[int, object], KnownClass] = {}  # by the model's id, and what the record was made from

    def write(self, key: RequestKey, change: Callable[[Session], Json]) -> Json:
        """Like `write_once`, for a change that may call `plan`. The change may run more than once."""
        for rollbacks in count():
            self._plan = None
            with self._database.write() as session:
                outcome, plan = run_once(session, key, change), self._plan
                if plan is None:
                    break
                if self._missing_count(plan) <= (_FEW_RECORDS if rollbacks >= _MOST_ROLLBACKS else 0):
                    self._build(plan)
                    self._store(session, plan)
                    break
                session.rollback()
            self._build(plan)
        return outcome

    def plan(
        self, session: Session, classifier: Classifier, base: LoadedModel, renamed: Collection[int] = ()
    ) -> RecordPlan:
        """Plan a record in `base`'s model for each class that has changed since. The classifier must be locked.

        `renamed` are the classes that have changed in name alone, and so keep the records that they have in `base`.
        """
        span, samples = (classifier.id, base.class_revision, classifier.class_revision), Snapshot.of(classifier)
        changed = classes.begun_between(session, *span)
        unchanged = ~np.isin(base.class_ids, classes.ended_between(session, *span))
        needs = _needs(session, classifier, base, changed, renamed)
        is_same = len(changed) == (~unchanged).sum() and all(
            map(partial(_differs_only_in_samples, base), changed, needs)
        )
        texts = _example_texts(session, needs) if base.is_tuned else {}
        self._plan = RecordPlan(base, samples, unchanged, needs, not is_same, texts)
        return self._plan

    def up_to_date(self, base: LoadedModel) -> LoadedModel:
        """The model as a version made now would have it. A later write finds the records built, and stores them."""
        with self._database.read() as session:
            classifier = classifiers.by_id(session, base.classifier_id)
            plan = self.plan(session, classifier, base)
            changed = classes.begun_between(session, classifier.id, base.class_revision, classifier.class_revision)
        if not plan.changes_model:
            return base
        self._build(plan)
        known = {
            class_id: (name, base.known_class(class_id))
            for class_id, name, is_kept in zip(
                base.class_ids.tolist(), base.model.classes.names, plan.unchanged, strict=True
            )
            if is_kept
        }
        for row, need in zip(changed, plan.needs, strict=True):
            finished = self._finished(plan, need)
            assert finished is not None
            known[row.class_id] = row.name, finished
        names, entries = zip(*(known[class_id] for class_id in sorted(known)), strict=True)
        arrays = (np.array([getattr(entry, key) for entry in entries]) for key in ("prototype", "seen", "record"))
        model = Model(base.model.core, Classes(names, *arrays))
        return replace(base, model=model, class_revision=classifier.class_revision, class_ids=np.array(sorted(known)))

    def encoder_of(self, session: Session, base: LoadedModel) -> TunedEncoder | None:
        """Load a tuned model's encoder, and hold it, so that the version that this write makes finds it in memory."""
        self._encoder = self._tuned.of(session, base)
        return self._encoder

    def build_ahead(
        self, base: LoadedModel, samples: Snapshot, added: Mapping[str, tuple[Floats, tuple[str, ...]]]
    ) -> None:
        """Build a few new classes' records from their prototypes and words before the write, which then runs once."""
        if len(added) <= _FEW_RECORDS and not any(name in base.model.classes.positions for name in added):
            needs = [
                _Need(RecordSource(name, prototype), NO_LOCATIONS, unencoded=words if base.is_tuned else ())
                for name, (prototype, words) in added.items()
            ]
            self._build(RecordPlan(base, samples, np.ones(len(base.class_ids), bool), needs))

    def _finished(self, plan: RecordPlan, need: _Need) -> KnownClass | None:
        if (source := need.source).is_final and source.start is not None and not need.unencoded:
            return KnownClass(source.prototype, source.seen, source.start)
        return self._built.get((plan.base.model_id, need.key))

    def _missing_count(self, plan: RecordPlan) -> int:
        return sum(self._finished(plan, need) is None for need in plan.needs)

    def _build(self, plan: RecordPlan) -> None:
        if not self._missing_count(plan):
            return
        encoder, finished = None, [self._finished(plan, need) for need in plan.needs]
        if plan.base.is_tuned:
            with self._database.read() as session:
                encoder = self.encoder_of(session, plan.base)
        words = [need.unencoded for need, done in zip(plan.needs, finished, strict=True) if need.unencoded and not done]
        prototypes = dict(zip(words, encoder.prototypes(words) if encoder else (), strict=True))
        sources, examples = [], []
        for need, done in zip(plan.needs, finished, strict=True):
            prototype = done.prototype if done else prototypes.get(need.unencoded, need.source.prototype)
            source = replace(need.source, prototype=prototype)
            sources.append(source.finished_as(done.record) if done else source)
            examples.append(NO_LOCATIONS if done else need.examples)
        model, samples = plan.base.model, as_read_by(encoder, plan.samples, plan.texts)
        rows = _example_rows(self._database, samples, examples)
        built = updated_records(model.core, model.classes, plan.unchanged, sources, rows)
        for need, source, record in zip(plan.needs, sources, built, strict=True):
            self._built[plan.base.model_id, need.key] = KnownClass(source.prototype, source.seen, record)

    def _store(self, session: Session, plan: RecordPlan) -> None:
        rows = [
            (need.definition_id, known)
            for need in plan.needs
            if need.definition_id and (known := self._finished(plan, need)) is not None
        ]
        records.add(session, plan.base.model_id, rows, plan.base.is_tuned)


def awaiting_training(
    session: Session, classifier: Classifier, base: LoadedModel, class_ids: Collection[int]
) -> set[int]:
    """With the guards, those of the scarce classes that have got samples in bulk since the model was trained.

    They keep their trained records. Otherwise one correction would serve a bad import, which no guard has judged.
    """
    if not classifier.guarded or not (scarce := base.scarce.keys() & set(class_ids)):
        return set()
    job = session.get_one(Job, session.get_one(StoredModel, base.model_id).job_id)
    in_bulk = Snapshot.of(classifier).look_up(Sample.class_id).distinct()
    in_bulk = in_bulk.where(TRAIN, Sample.corrected_at.is_(None), SampleBatch.revision > job.sample_revision)
    return {
        found for piece in in_pieces(scarce) for found in session.scalars(in_bulk.where(Sample.class_id.in_(piece)))
    }


def _needs(
    session: Session,
    classifier: Classifier,
    base: LoadedModel,
    definitions: Sequence[ClassDefinition],
    renamed: Collection[int],
) -> list[_Need]:
    classes.check(*definitions)
    stored = records.of_definitions(session, base.model_id, base.model.core, [row.id for row in definitions])
    finished = {class_id: base.known_class(class_id) for class_id in renamed} | stored
    unfinished = {row.class_id for row in definitions} - finished.keys()
    trained = base.as_trained(session, unfinished)
    for class_id in awaiting_training(session, classifier, base, trained):
        trained[class_id] = replace(trained[class_id], record_without_examples=None)
    learners = {class_id for class_id in unfinished if class_id not in trained or trained[class_id].takes_examples}
    newest = Snapshot.of(classifier).newest_training_locations(session, learners, MOST_EXAMPLES)
    tuned = base.tuned_prototypes(session, unfinished) if base.is_tuned else {}
    needs = []
    for row in definitions:
        prototype, examples = np.frombuffer(row.prototype, "<f4"), newest.get(row.class_id, NO_LOCATIONS)
        unencoded: tuple[str, ...] = ()
        if known := finished.get(row.class_id):
            source = RecordSource(row.name, known.prototype, known.seen).finished_as(known.record)
        else:
            if base.is_tuned:  # the definition's prototype stands in for one that is yet to be encoded
                key = row.class_id, _words(row)
                prototype, unencoded = (tuned[key], ()) if key in tuned else (prototype, key[1])
            source = record_source(row.name, prototype, trained.get(row.class_id), has_examples=len(examples) > 0)
        needs.append(_Need(source, examples, None if row.class_id in stored else row.id, unencoded))
    return needs


def _words(row: ClassDefinition) -> tuple[str, ...]:
    if not (words := classes.words_of(row)):
        raise NotPossibleError(
            f"class {row.name!r} came as a prototype, which a tuned encoder cannot read; give it a description "
            "(upgrade a client of release 0.3, which sends prototypes), or use a version that is not tuned"
        )
    return words


def _example_texts(session: Session, needs: Sequence[_Need]) -> dict[RowKey, str]:
    """They are read now, since the transaction that stores the newest may be rolled back before they are used."""
    texts: dict[RowKey, str] = {}
    for need in needs:
        texts |= (found := contents.texts(session, keys_of(need.examples)))
        if len(found) < len(need.examples):
            raise textless(f"some examples of class {need.source.name!r}")
    return texts


def _example_rows(database: Database, samples: Snapshot, examples: Sequence[Locations]) -> Iterator[tuple[int, Floats]]:
    """Each position in `examples` that has any, with its rows. Classes share chunks, so several are read together."""
    sizes = np.array([len(locations) for locations in examples])
    groups = sizes.cumsum() * samples.feature_width // _EXAMPLE_VALUES_AT_ONCE
    for group in np.unique(groups[sizes > 0]):
        members = np.flatnonzero((groups == group) & (sizes > 0)).tolist()
        rows = samples.rows(database, np.concatenate([examples[index] for index in members]))
        yield from zip(members, np.split(rows, sizes[members].cumsum()[:-1]), strict=True)


def _differs_only_in_samples(base: LoadedModel, row: ClassDefinition, need: _Need) -> bool:
    """Whether `base` has this class with the same name and prototype, and its samples wait for the next training."""
    position = base.model.classes.positions.get(row.name)
    if position is None or base.class_ids[position] != row.class_id:
        return False
    known = base.known_class(row.class_id)
    return not known.takes_examples and np.array_equal(known.prototype, need.source.prototype)
