"""The queue of jobs, which DBOS keeps in our database. A job's row and its workflow are written together."""

from collections.abc import Sequence
from contextlib import suppress

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from sqlalchemy import String, column, table, update
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from zslserver.store.database import Database, is_sqlite
from zslserver.store.training import jobs

WORKFLOW = "run_job"
# Workers take only workflows of their own version, so change it only when the workflow's steps change.
WORKFLOW_VERSION = "1"


def open_database(url: str, **options: int) -> Database:
    """Connect, and bring both our tables and DBOS's up to date."""
    database = Database(url, **options)
    database.migrate()
    DBOS.migrate(database.url)
    return database


def queue_name(gpu: bool) -> str:
    return "training-gpu" if gpu else "training"


def move_oldest_job(database: Database, has_gpu: bool) -> None:
    """Move the oldest job that an idle worker may run into the queue that the worker listens to.

    DBOS counts a worker's jobs queue by queue, so one that listened to both would claim a job while it ran another.
    This writes to DBOS's private table because `resume_workflow` would also restart a job that had just been claimed.
    """
    with database.read() as session:
        job_id = jobs.first_waiting(session, has_gpu)
    if job_id is not None:
        with database.write() as session:
            columns = key, status, queue = [column(name, String) for name in ("workflow_uuid", "status", "queue_name")]
            workflows = table("workflow_status", *columns, schema=None if is_sqlite(session) else "dbos")
            waits_elsewhere = key == _workflow(job_id), status == "ENQUEUED", queue != queue_name(has_gpu)
            session.execute(update(workflows).where(*waits_elsewhere).values(queue_name=queue_name(has_gpu)))


class JobQueue:
    def __init__(self, database: Database) -> None:
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            retry_connection_errors=False,
        )

    def enqueue(self, session: Session, job_id: int, needs_gpu: bool) -> None:
        options = EnqueueOptions(
            workflow_name=WORKFLOW,
            queue_name=queue_name(needs_gpu),
            workflow_id=_workflow(job_id),
            app_version=WORKFLOW_VERSION,
        )
        self._client.enqueue_in_transaction(session, options, job_id)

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
