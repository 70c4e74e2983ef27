import threading
from collections.abc import Iterator, Sequence

from grpc import ServicerContext

from zslapi.v1 import jobs_pb2 as pb
from zslapi.v1.jobs_pb2_grpc import JobServiceServicer
from zslserver.errors import UnavailableError
from zslserver.rpc import paging, replies, requests
from zslserver.rpc.status import with_status_codes
from zslserver.serving.registry import Registry
from zslserver.store import classifiers
from zslserver.store.database import Database
from zslserver.store.tables import OPEN_STATES, Job
from zslserver.store.training import jobs, workers
from zslserver.store.training.queue import JobQueue

_WATCH_SECONDS = 0.1
_MOST_POLLS_A_SECOND = 40  # of all watches together, since each poll takes time from classification
_MOST_EVENTS_A_MESSAGE = 1000


@with_status_codes
class JobService(JobServiceServicer):
    def __init__(self, database: Database, registry: Registry, queue: JobQueue, stopping: threading.Event) -> None:
        self._database, self._registry, self._queue, self._stopping = database, registry, queue, stopping
        self._watches: set[ServicerContext] = set()

    def SubmitJob(self, request: pb.SubmitJobRequest, _: ServicerContext) -> pb.SubmitJobResponse:
        key = requests.key_of(request.request_id, request)
        recipe = requests.recipe_of(request.recipe)
        job_id = self._queue.submit(request.classifier, recipe, request.unpromoted, request.needs_gpu, key)
        return pb.SubmitJobResponse(job=self._job(request.classifier, job_id))

    def GetJob(self, request: pb.GetJobRequest, _: ServicerContext) -> pb.GetJobResponse:
        return pb.GetJobResponse(job=self._job(request.classifier, request.job_id))

    def ListJobs(self, request: pb.ListJobsRequest, _: ServicerContext) -> pb.ListJobsResponse:
        size, (before,) = paging.page_size(request.page_size), paging.read_token(request.page_token, paging.NEWEST)
        with self._database.read() as session:
            rows = jobs.page(session, classifiers.named(session, request.classifier).id, before, size + 1)
        return pb.ListJobsResponse(
            jobs=self._described(request.classifier, rows[:size]),
            next_page_token=paging.token(rows[size - 1].id) if len(rows) > size else "",
        )

    def WatchJob(self, request: pb.WatchJobRequest, context: ServicerContext) -> Iterator[pb.WatchJobResponse]:
        self._watches.add(context)
        try:
            yield from self._changes(request, context)
        finally:
            self._watches.discard(context)

    def CancelJob(self, request: pb.CancelJobRequest, _: ServicerContext) -> pb.CancelJobResponse:
        with self._database.write() as session:
            row = jobs.cancel(session, classifiers.named(session, request.classifier), request.job_id)
        self._queue.withdraw([row.id])
        return pb.CancelJobResponse(job=replies.job(row, request.classifier))

    def ListWorkers(self, request: pb.ListWorkersRequest, _: ServicerContext) -> pb.ListWorkersResponse:
        size, (start,) = paging.page_size(request.page_size), paging.read_token(request.page_token, 0)
        with self._database.read() as session:
            rows = workers.listed(session)[start:]
        return pb.ListWorkersResponse(
            workers=[pb.Worker(**vars(row)) for row in rows[:size]],
            next_page_token=paging.token(start + size) if len(rows) > size else "",
        )

    def _changes(self, request: pb.WatchJobRequest, context: ServicerContext) -> Iterator[pb.WatchJobResponse]:
        sent, last_event = None, 0
        while context.is_active():
            with self._database.read() as session:
                row = jobs.get(session, classifiers.named(session, request.classifier), request.job_id)
                events = jobs.events(session, row.id, last_event, _MOST_EVENTS_A_MESSAGE)
            (job,) = self._described(request.classifier, [row])
            if events or job != sent:
                yield pb.WatchJobResponse(job=job, progress=[pb.Progress(**event.progress) for event in events])
                sent, last_event = job, events[-1].id if events else last_event
            if len(events) == _MOST_EVENTS_A_MESSAGE:
                continue
            if row.state not in OPEN_STATES:
                return
            if self._stopping.wait(max(_WATCH_SECONDS, len(self._watches) / _MOST_POLLS_A_SECOND)):
                raise UnavailableError(f"the server is stopping; job {row.id} is kept, so watch it again later")

    def _job(self, name: str, job_id: int) -> pb.Job:
        with self._database.read() as session:
            row = jobs.get(session, classifiers.named(session, name), job_id)
        return self._described(name, [row])[0]

    def _described(self, name: str, rows: Sequence[Job]) -> list[pb.Job]:
        """Whoever hears that a job has succeeded can use its version at once."""
        if any(row.version for row in rows):
            self._registry.catch_up(name)
        with self._database.read() as session:
            return [replies.job(row, name, workers.waiting_reason(session, row)) for row in rows]
