"""Measures a job's model against the live one, so that the guards can hold back one that is clearly worse."""

from collections.abc import Callable

from zslengine.evaluation.head_to_head import HeadToHead
from zslserver.errors import CorruptDataError, NewerModelError, NotFoundError
from zslserver.service.classes.wording import listed
from zslserver.service.judging.head_to_head import head_to_head
from zslserver.service.judging.scored import Scored, Source
from zslserver.serving.encoding.tuned import TunedEncoders
from zslserver.store import classifiers
from zslserver.store.database import Database
from zslserver.store.models import loading, versions

_ROWS = {
    Source.TEST: "test rows",
    Source.HELD_OUT: "older training rows that were held out",
    Source.TRAINING: "rows that both were trained on",
}


def against_live(
    database: Database, tuned: TunedEncoders, classifier_id: int, new: Callable[[], Scored]
) -> tuple[int, HeadToHead | None]:
    """Return the id of the live model, or 0; and how the new one does against it, if that can be told."""
    with database.read() as session:
        classifier = classifiers.by_id(session, classifier_id)
        if not classifier.live_version:
            return 0, None
        live = versions.get(session, classifier)
    try:
        with database.read() as session:
            old = Scored.of(session, tuned, loading.load(session, live), live.sample_revision)
        return live.model_id, head_to_head(database, live.number, old, new())
    except (CorruptDataError, NewerModelError, NotFoundError):  # training again is the cure for a damaged model
        return live.model_id, None


def warning_of(verdict: HeadToHead) -> str:
    return (
        f"Warning: this model is clearly worse than version {verdict.old_version}, at {verdict.new_accuracy:.1f}% "
        f"against {verdict.old_accuracy:.1f}% of {verdict.rows:,} {_ROWS[Source(verdict.source)]}. "
        f"It lost most on {listed([loss.name for loss in verdict.suffered])}."
    )
