"""Makes a job's model live, with the classes that were registered while it trained."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from zslengine.model import Model
from zslserver.store import classes, classifiers, jobs, models, versions
from zslserver.store.database import Database
from zslserver.store.tables import ClassDefinition, Classifier, JobState, Json


def publish(
    database: Database,
    attempt: jobs.Attempt,
    model_id: int,
    model: Model,
    newest: ClassDefinition,
    metrics: Json | None,
) -> None:
    """`newest` is the last class that the model trained with."""
    with database.read() as session:
        classifier = classifiers.by_id(session, newest.classifier_id)
        missed = [*_registered_after(session, classifier, newest)]
    model = _with(model, missed, classifier)

    with database.write() as session:
        classifier = classifiers.by_id(session, classifier.id, lock=True)
        job = attempt.job(session)
        # Usually none. Encoding them under the lock means that a stream of registrations cannot starve the job.
        latest = _registered_after(session, classifier, missed[-1] if missed else newest)
        model = _with(model, latest, classifier)
        if missed := [*missed, *latest]:
            own = slice(-len(missed), None)
            models.add_records(session, model_id, missed, model.classes.records[own], model.classes.seen[own])
        job.version, job.fraction = versions.publish(session, classifier, model_id, model, metrics).number, 1.0
        jobs.end(session, job, JobState.SUCCEEDED)


def _registered_after(session: Session, classifier: Classifier, newest: ClassDefinition) -> Sequence[ClassDefinition]:
    return classes.at_revision(session, classifier.id, classifier.class_revision, after_id=newest.class_id)


def _with(model: Model, definitions: Sequence[ClassDefinition], classifier: Classifier) -> Model:
    prototypes = classes.prototypes_of(definitions, classifier.prototype_width)
    return model.with_classes({own.name: prototype for own, prototype in zip(definitions, prototypes, strict=True)})
