"""The queue of jobs, which DBOS keeps in our database. A job's row and its workflow are written together."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus
from sqlalchemy import String, column, table, update
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from zslserver.store.database import Database, is_sqlite
from zslserver.store.training import jobs, workers

WORKFLOW = "run_job"
# Workers take only workflows of their own version, so change it only when the workflow's steps change.
WORKFLOW_VERSION = "1"
_FINISHED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_MOST_DELETED_AT_ONCE = 500


def open_database(url: str, **options: int) -> Database:
    """Connect, and bring both our tables and DBOS's up to date."""
    database = Database(url, **options)
    database.migrate()
    DBOS.migrate(database.url)
    return database


def queue_name(gpu: bool, memory: int | None = None) -> str:
    """Workers that can run the same jobs share a queue. Those of earlier releases give no memory."""
    return ("training-gpu" if gpu else "training") + ("" if memory is None else f"-{memory >> 20}")


def move_oldest_job(database: Database, has_gpu: bool, memory: int | None = None) -> None:
    """Move the oldest job that an idle worker may run into the queue that the worker listens to.

    DBOS counts a worker's jobs queue by queue, so one that listened to both would claim a job while it ran another.
    This writes to DBOS's private table because `resume_workflow` would also restart a job that had just been claimed.
    """
    with database.read() as session:
        job_id = jobs.first_waiting(session, has_gpu, memory)
    if job_id is not None:
        with database.write() as session:
            columns = key, status, queue = [column(name, String) for name in ("workflow_uuid", "status", "queue_name")]
            workflows = table("workflow_status", *columns, schema=None if is_sqlite(session) else "dbos")
            own = queue_name(has_gpu, memory)
            waits_elsewhere = key == _workflow(job_id), status == "ENQUEUED", queue != own
            session.execute(update(workflows).where(*waits_elsewhere).values(queue_name=own))


class JobQueue:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            retry_connection_errors=False,
        )

    def enqueue(self, session: Session, job_id: int, needs_gpu: bool, memory: int | None = None) -> None:
        """Use the queue of the smallest worker that can run it. An idle worker of another kind moves it to its own."""
        able = [worker for worker in workers.listed(session) if worker.can_run(needs_gpu, memory)]
        kinds = sorted(
            {(worker.device != "cpu", worker.memory) for worker in able}, key=lambda kind: (kind[0], kind[1] or 0)
        )
        options = EnqueueOptions(
            workflow_name=WORKFLOW,
            queue_name=queue_name(*kinds[0]) if kinds else queue_name(needs_gpu),
            workflow_id=_workflow(job_id),
            app_version=WORKFLOW_VERSION,
        )
        self._client.enqueue_in_transaction(session, options, job_id)

    def withdraw(self, job_ids: Sequence[int]) -> None:
        """Take cancelled jobs off the queue. If this fails, `tidy` does it later."""
        if not job_ids:
            return
        with suppress(SQLAlchemyError):
            # A running workflow ends by itself, and DBOS would log its cancellation as a fault.
            waiting = self._list(workflow_ids=[*map(_workflow, job_ids)], status="ENQUEUED")
            self._client.cancel_workflows([workflow.workflow_id for workflow in waiting])

    def claimants(self) -> set[str]:
        """The workers, living or not, that have taken a workflow and not finished it."""
        return {workflow.executor_id for workflow in self._list(status="PENDING") if workflow.executor_id}

    def tidy(self) -> None:
        """Make the queue agree with the jobs' rows: each open job has a workflow, and no other workflow is kept.

        So a job whose workflow ended too soon, or was lost, is queued again. A race with a submission or a worker does
        no harm: enqueueing twice makes one workflow, and the workflow of a job that has ended does nothing.
        """
        while finished := self._list(status=_FINISHED, limit=_MOST_DELETED_AT_ONCE):
            self._client.delete_workflows([workflow.workflow_id for workflow in finished])
        statuses = {workflow.workflow_id: workflow.status for workflow in self._list()}
        with self._database.read() as session:
            open_jobs = {_workflow(job.id): job for job in jobs.all_open(session)}
        if needless := [key for key, status in statuses.items() if status == "ENQUEUED" and key not in open_jobs]:
            self._client.cancel_workflows(needless)
        for job in (job for key, job in open_jobs.items() if key not in statuses):
            with self._database.write() as session:
                self.enqueue(session, job.id, job.needs_gpu, job.memory)

    def _list(self, **filters: Any) -> list[WorkflowStatus]:
        return self._client.list_workflows(load_input=False, load_output=False, **filters)


def _workflow(job_id: int) -> str:
    return f"job-{job_id}"
