"""The server's side of the queue: a job's row and its workflow are written in one transaction."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from zslserver.jobs.recipes import RecipeRequest, checked_recipe
from zslserver.store import classifiers, jobs, versions
from zslserver.store.database import Database
from zslserver.store.requests import RequestKey, earlier_outcome, write_once
from zslserver.store.tables import Json

QUEUE = "training"
WORKFLOW = "run_job"
# Workers take only workflows of their own version, so change it only when the workflow's steps change.
WORKFLOW_VERSION = "1"


def open_database(url: str) -> Database:
    """Connect, and bring both our tables and DBOS's up to date."""
    database = Database(url)
    database.migrate()
    logging.getLogger("dbos").setLevel(logging.WARNING)
    DBOS.migrate(database.url)
    return database


class JobQueue:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            retry_connection_errors=False,
        )

    def submit(self, name: str, request: RecipeRequest, unpromoted: bool, key: RequestKey) -> int:
        with self._database.read() as session:
            if outcome := earlier_outcome(session, key):  # first, since the samples may have changed
                return int(outcome["job_id"])
            classifier = classifiers.named(session, name)
            stored = checked_recipe(session, classifier, request)

        def enqueue(session: Session) -> Json:
            locked = classifiers.by_id(session, classifier.id, lock=True)
            if request.from_version:  # it may just have been deleted; from here on, it cannot be
                versions.get(session, locked, request.from_version)
            job_id = jobs.create(session, locked, stored, unpromoted)
            options = EnqueueOptions(
                workflow_name=WORKFLOW, queue_name=QUEUE, workflow_id=_workflow(job_id), app_version=WORKFLOW_VERSION
            )
            self._client.enqueue_in_transaction(session, options, job_id)
            return {"job_id": job_id}

        return int(write_once(self._database, key, enqueue)["job_id"])

    def withdraw(self, job_ids: Sequence[int]) -> None:
        """Take cancelled jobs off the queue. Each one left there costs a worker a poll, but does no other harm."""
        if not job_ids:
            return
        with suppress(SQLAlchemyError):
            # A running workflow ends by itself, and DBOS would log its cancellation as a fault.
            waiting = self._client.list_workflows(
                workflow_ids=[*map(_workflow, job_ids)], status="ENQUEUED", load_input=False, load_output=False
            )
            self._client.cancel_workflows([workflow.workflow_id for workflow in waiting])


def _workflow(job_id: int) -> str:
    return f"job-{job_id}"
