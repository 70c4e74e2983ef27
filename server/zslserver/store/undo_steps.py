"""The imports and labellings that can still be undone. Lock the classifier first."""

from collections.abc import Collection
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, false, func, select
from sqlalchemy.orm import Session

from zslapi.limits import UNDO_DAYS, UNDO_REPLACED_SAMPLES
from zslserver.store.tables import Classifier, SampleBatch, UndoStep, now

KEPT_FOR = timedelta(days=UNDO_DAYS)
_OLDEST_START = (
    select(UndoStep.sample_revision_before)
    .where(UndoStep.classifier_id == SampleBatch.classifier_id)
    .order_by(UndoStep.id)
    .limit(1)
    .scalar_subquery()
)
BATCH_IS_FINAL = SampleBatch.revision <= func.coalesce(_OLDEST_START, SampleBatch.revision)


class Start(NamedTuple):
    """Where a classifier stood before a call changed it."""

    version: int
    class_revision: int
    sample_revision: int

    @classmethod
    def of(cls, classifier: Classifier) -> "Start":
        return cls(classifier.live_version, classifier.class_revision, classifier.sample_revision)


def record(
    session: Session,
    classifier: Classifier,
    start: Start,
    group: str = "",
    added_class_ids: Collection[int] = (),
    is_import: bool = False,
) -> None:
    """Make what this transaction has done since `start` a step, or part of the last step if that has the same group."""
    revisions = range(start.sample_revision + 1, classifier.sample_revision + 1)
    if not (revisions or added_class_ids):
        return
    step = last(session, classifier.id) if group else None
    if step is None or step.undo_group != group:
        step = UndoStep(
            classifier_id=classifier.id,
            undo_group=group,
            is_import=False,
            version_before=start.version,
            class_revision_before=start.class_revision,
            sample_revision_before=start.sample_revision,
            sample_revisions=[],
            added_class_ids=[],
        )
        session.add(step)
    step.is_import |= is_import
    step.sample_revisions = [*step.sample_revisions, *revisions]
    step.added_class_ids = [*step.added_class_ids, *added_class_ids]
    step.sample_revision_after, step.ended_at = classifier.sample_revision, now()


def outgrown(session: Session, classifier: Classifier, revision: int) -> ColumnElement[bool]:
    """The steps that must go for the room that they take, counting uploads up to a revision.

    What an upload replaced is kept until later ones have replaced as many samples as the classifier holds.
    """
    query = select(SampleBatch.revision, SampleBatch.replaced_count).filter_by(classifier_id=classifier.id)
    query = query.where(SampleBatch.replaced_count > 0, SampleBatch.revision <= revision)
    room = max(sum(classifier.sample_counts.values()), UNDO_REPLACED_SAMPLES)
    for uploaded_at, count in session.execute(query.filter_by(end_revision=None).order_by(SampleBatch.revision.desc())):
        if room <= 0:
            return and_(UndoStep.classifier_id == classifier.id, UndoStep.sample_revision_before < uploaded_at)
        room -= count
    return false()


def last(session: Session, classifier_id: int) -> UndoStep | None:
    """It is locked, so that the sweeper cannot expire it, and erase what it replaced, while it is being undone."""
    query = select(UndoStep).filter_by(classifier_id=classifier_id).order_by(UndoStep.id.desc())
    return session.scalar(query.limit(1).with_for_update())
