"""JobService: training jobs and their workers."""

from collections.abc import Iterator
from dataclasses import asdict

from grpc import ServicerContext

from zslapi.v1 import jobs_pb2 as pb
from zslapi.v1.jobs_pb2_grpc import JobServiceServicer
from zslserver.rpc import requests
from zslserver.rpc.admission.policy import CallKind, rpc
from zslserver.service.backend import Backend
from zslserver.service.jobs.submitting import submit_job
from zslserver.service.jobs.tracking import Job, cancel_job, get_job, list_jobs, list_workers, watch_job
from zslserver.values import Role


class JobService(JobServiceServicer):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    @rpc(Role.ADMIN)
    def SubmitJob(self, request: pb.SubmitJobRequest, _: ServicerContext) -> pb.SubmitJobResponse:
        key, recipe = requests.key_of(request), requests.recipe_of(request.recipe)
        job = submit_job(
            self._backend, request.classifier, recipe, request.unpromoted, request.needs_gpu, request.force, key
        )
        return pb.SubmitJobResponse(job=_job(job))

    @rpc(Role.ADMIN)
    def GetJob(self, request: pb.GetJobRequest, _: ServicerContext) -> pb.GetJobResponse:
        return pb.GetJobResponse(job=_job(get_job(self._backend, request.classifier, request.job_id)))

    @rpc(Role.ADMIN)
    def ListJobs(self, request: pb.ListJobsRequest, _: ServicerContext) -> pb.ListJobsResponse:
        page = list_jobs(self._backend, request.classifier, request.page_size, request.page_token)
        return pb.ListJobsResponse(jobs=map(_job, page.items), next_page_token=page.next_token)

    @rpc(Role.ADMIN, CallKind.WATCH)
    def WatchJob(self, request: pb.WatchJobRequest, context: ServicerContext) -> Iterator[pb.WatchJobResponse]:
        for job, progress in watch_job(self._backend, request.classifier, request.job_id, context.is_active):
            yield pb.WatchJobResponse(job=_job(job), progress=[pb.Progress(**vars(step)) for step in progress])

    @rpc(Role.ADMIN)
    def CancelJob(self, request: pb.CancelJobRequest, _: ServicerContext) -> pb.CancelJobResponse:
        return pb.CancelJobResponse(job=_job(cancel_job(self._backend, request.classifier, request.job_id)))

    @rpc(Role.ADMIN)
    def ListWorkers(self, request: pb.ListWorkersRequest, _: ServicerContext) -> pb.ListWorkersResponse:
        page = list_workers(self._backend, request.page_size, request.page_token)
        workers = [pb.Worker(**vars(worker)) for worker in page.items]
        return pb.ListWorkersResponse(workers=workers, next_page_token=page.next_token)


def _job(job: Job) -> pb.Job:
    fields = asdict(job)
    return pb.Job(state=pb.Job.State.Value(fields.pop("state").name), **fields)
