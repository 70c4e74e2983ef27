"""Makes a version of a job's model, with every change of classes that was made while it trained."""

from sqlalchemy.orm import Session

from zslserver.store import classifiers
from zslserver.store.database import Database
from zslserver.store.models import versions
from zslserver.store.models.models import LoadedModel
from zslserver.store.records import RecordWriter
from zslserver.store.requests import NO_KEY
from zslserver.store.tables import JobState, Json
from zslserver.store.training import jobs


def publish(database: Database, attempt: jobs.Attempt, trained: LoadedModel, metrics: Json | None) -> None:
    writer = RecordWriter(database)

    def succeed(session: Session) -> Json:
        classifier = classifiers.by_id(session, trained.classifier_id, lock=True)
        job = attempt.job(session)
        unseen_count = writer.take_in(session, classifier, trained).unseen_count
        job.version = versions.publish(
            session, classifier, trained.model_id, unseen_count, f"trained by job {job.id}", metrics, not job.unpromoted
        )
        job.fraction = 1.0
        jobs.end(session, job, JobState.SUCCEEDED)
        return {}

    writer.write(NO_KEY, succeed)
