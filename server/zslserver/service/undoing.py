"""Taking back the last import or labelling, in one transaction.

Steps are undone from the last to the first, so all that can have come after one is a change that is not a step. A
sample that was deleted since stays deleted, and one whose earlier class was merged since follows that class.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy.orm import Session

from zslapi.limits import UNDO_DAYS
from zslengine.errors import NotPossibleError
from zslserver.service.backend import Backend
from zslserver.service.classes.wording import listed
from zslserver.service.writes import ClassifierWrite
from zslserver.store import classes, classifiers, former_names, undo_steps
from zslserver.store.database import in_pieces
from zslserver.store.models.loading import LoadedModel
from zslserver.store.samples import edits, reverting, sample_ids
from zslserver.store.samples.snapshots import TRAIN, Snapshot
from zslserver.store.tables import ClassDefinition, Classifier, Job, Json, Sample, StoredModel, UndoStep, Version
from zslserver.store.training import jobs
from zslserver.values import NO_KEY, RequestKey, Split


@dataclass(frozen=True)
class Undone:
    kind: str
    step_time: datetime
    removed_count: int
    restored_count: int
    relabeled_count: int
    removed_classes: list[str]
    version: int
    warnings: list[str]


def undo(backend: Backend, name: str, undo_group: str, dry_run: bool, key: RequestKey) -> Undone:
    write = ClassifierWrite(backend, name, NO_KEY if dry_run else key)

    def edit(session: Session, classifier: Classifier) -> Json:
        step = _last_step(session, classifier, undo_group)
        outcome, touched = _revert_samples(session, classifier, step)
        removed = _added_classes(session, classifier, step)
        warnings = _warnings(session, classifier, step) if touched else []
        redefined = _to_redefine(session, classifier, step, touched - {row.class_id for row in removed})
        classes.revise(session, classifier, [*removed, *redefined], [*map(classes.Definition.of, redefined)])
        former_names.forget(session, classifier.id, [row.class_id for row in removed])
        if not dry_run:
            _publish(write, session, classifier, step, removed, redefined)
        session.delete(step)
        return outcome | {
            "kind": _kind(step),
            "step_time": step.ended_at.isoformat(),
            "removed_classes": [row.name for row in removed],
            "version": classifier.live_version,
            "warnings": warnings,
        }

    if dry_run:
        with backend.database.write() as session:
            outcome = edit(session, classifiers.by_id(session, write.classifier.id, lock=True))
            session.rollback()
    else:
        outcome = write.commit(edit)
    outcome["step_time"] = datetime.fromisoformat(outcome["step_time"])
    return Undone(**outcome)


def _kind(step: UndoStep) -> str:
    return "import" if step.is_import else "labelling"


def _last_step(session: Session, classifier: Classifier, undo_group: str) -> UndoStep:
    if (step := undo_steps.last(session, classifier.id)) is None:
        raise NotPossibleError(
            f"{classifier.name!r} has no import or labelling of the last {UNDO_DAYS} days to undo, "
            "or later imports have replaced too many samples to keep it; "
            "to take back a change of classes or a training, roll back to an earlier version"
        )
    if undo_group and step.undo_group != undo_group:
        raise NotPossibleError(
            f"the last {_kind(step)} is not of this undo_group, so nothing was undone; "
            "leave undo_group out to take that one back"
        )
    return step


def _refusal(step: UndoStep, cause: str, cure: str) -> NotPossibleError:
    return NotPossibleError(f"the last {_kind(step)} cannot be undone, since {cause}; {cure}")


def _revert_samples(session: Session, classifier: Classifier, step: UndoStep) -> tuple[Json, set[int]]:
    """Return the counts, and the classes whose training samples the step or its undoing changed."""
    lost, regained = reverting.end_batches(session, classifier, step.sample_revisions)
    merges, ended, begun = former_names.merges(session, classifier.id), list[Json](), list[Json]()
    edited, kinds = reverting.edited(session, classifier, step.sample_revisions)
    for before, after, row in edited:
        now = {column.name: getattr(row, column.name) for column in Sample.__table__.columns}
        if now["class_id"] not in (after["class_id"], _merged(after, merges)):
            cause = f"sample {sample_ids.of(row)!r} has moved to another class by a merge that was rolled back"
            raise _refusal(step, cause, "label the samples again instead")
        ended.append(now)
        begun.append(before | {"class_id": _merged(before, merges), "end_revision": None})
    if ended:
        edits.revise(session, classifier, ended, begun)
    kinds.update(lost, regained, ((row["split"], row["class_id"]) for row in (*ended, *begun)))
    counts = {"removed_count": lost.total() - regained.total(), "restored_count": regained.total()}
    touched = {class_id for split, class_id in kinds if split == Split.TRAIN and class_id}
    return counts | {"relabeled_count": len(ended)}, touched


def _merged(row: Json, merges: Mapping[int, int]) -> int | None:
    return merges.get(row["class_id"], row["class_id"])


def _added_classes(session: Session, classifier: Classifier, step: UndoStep) -> list[ClassDefinition]:
    """Those that remain. Call it once the step's own samples are gone."""
    added = classes.current(session, classifier.id, ClassDefinition.class_id, step.added_class_ids)
    added.sort(key=lambda row: row.class_id)
    samples, in_use = Snapshot.of(classifier), set(former_names.merges(session, classifier.id).values())
    for piece in in_pieces([row.class_id for row in added]):
        in_use.update(session.scalars(samples.look_up(Sample.class_id).where(Sample.class_id.in_(piece)).distinct()))
    if names := [row.name for row in added if row.class_id in in_use]:
        cause = f"it added {listed(names)}, into which another class has been merged"
        raise _refusal(step, cause, "merge that into a class that is to stay, and undo again")
    if added and len(added) == classifier.class_count and jobs.any_since(session, classifier.id, -1):
        raise _refusal(step, "that would leave a trained classifier with no class", "delete the classifier instead")
    return added


def _warnings(session: Session, classifier: Classifier, step: UndoStep) -> list[str]:
    def has_learnt(version: Version) -> bool:
        job = session.get_one(Job, session.get_one(StoredModel, version.model_id).job_id)
        return job.sample_revision > step.sample_revision_before

    live, earlier = (session.get(Version, (classifier.id, n)) for n in (classifier.live_version, step.version_before))
    warnings = []
    if live and has_learnt(live):
        otherwise = f", or promote version {earlier.number}" if earlier else ""
        warnings.append(
            f"the live model was trained after that {_kind(step)}, and has learnt from it; train again{otherwise}"
        )
    for job_id in jobs.open_since(session, classifier.id, step.sample_revision_before):
        warnings.append(f"job {job_id} still trains on that {_kind(step)}; cancel it, and train again")
    return warnings


def _to_redefine(
    session: Session, classifier: Classifier, step: UndoStep, touched: Collection[int]
) -> list[ClassDefinition]:
    """The classes whose records may have learnt from the step. An upload by itself reaches no record."""
    definitions = classes.current(session, classifier.id, ClassDefinition.class_id, touched)
    if jobs.any_since(session, classifier.id, step.sample_revision_before):
        return definitions
    return [row for row in definitions if row.first_revision > step.class_revision_before]


def _publish(
    write: ClassifierWrite,
    session: Session,
    classifier: Classifier,
    step: UndoStep,
    removed: Sequence[ClassDefinition],
    redefined: Sequence[ClassDefinition],
) -> None:
    """Where it can, the new version has the very records that were live before the step."""
    if not (removed or redefined) or (base := write.live_model(session, classifier)) is None:
        return
    learners = [row for row in redefined if base.takes_examples(row.name)]
    if not (removed or learners):
        return
    earlier, unchanged = session.get(Version, (classifier.id, step.version_before)), set[int]()
    if learners and earlier and earlier.model_id == base.model_id:
        base = write.model_of(session, earlier)
        unchanged = _as_before(session, classifier, step, base, learners)
    write.publish(session, classifier, base, f"undid {'an import' if step.is_import else 'a labelling'}", unchanged)


def _as_before(
    session: Session, classifier: Classifier, step: UndoStep, earlier: LoadedModel, rows: Sequence[ClassDefinition]
) -> set[int]:
    """Those of the classes that have the prototype and the training samples that they had before the step."""
    if classifier.last_erased_deletion > step.sample_revision_before:  # there is no telling which class had that sample
        return set()
    outdated = classes.ended_since(session, classifier.id, earlier.class_revision)
    prototypes = {row.class_id: row.prototype for row in outdated}
    same = {row.class_id for row in rows if prototypes.get(row.class_id) == row.prototype}
    now = Snapshot.of(classifier)
    for piece in in_pieces(same):
        then, today = (
            set(samples.locations(session, TRAIN & Sample.class_id.in_(piece)).tolist())
            for samples in (replace(now, revision=step.sample_revision_before), now)
        )
        same -= {class_id for *_, class_id in then ^ today}
    return same
