"""Calls on training runs."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import grpc

from zslapi.v1 import jobs_pb2
from zslclient import encoding
from zslclient.calls.versions import VersionCalls
from zslclient.decoding import decode
from zslclient.errors import ZslError
from zslclient.results import Job, Progress, Version

OnUpdate = Callable[[Job, list[Progress]], None]


class JobCalls(VersionCalls):
    def submit_job(
        self,
        name: str,
        method: str = "auto",
        *,
        preset: str = "quick",
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        pool: str | None = None,
        from_version: int = 0,
        unpromoted: bool = False,
        request_id: str = "",
    ) -> Job:
        recipe = encoding.recipe(method, preset, settings, seed, pool or "", from_version)
        request = jobs_pb2.SubmitJobRequest(
            classifier=name, recipe=recipe, unpromoted=bool(unpromoted), request_id=request_id
        )
        return decode(Job, self._link.call(self._link.jobs.SubmitJob, request).job)

    def get_job(self, name: str, job_id: int) -> Job:
        request = jobs_pb2.GetJobRequest(classifier=name, job_id=job_id)
        return decode(Job, self._link.call(self._link.jobs.GetJob, request).job)

    def list_jobs(self, name: str) -> list[Job]:
        pages = self._link.pages(self._link.jobs.ListJobs, jobs_pb2.ListJobsRequest(classifier=name))
        return [decode(Job, item) for page in pages for item in page.jobs]

    def watch_job(self, name: str, job_id: int) -> Iterator[tuple[Job, list[Progress]]]:
        """Yield the job and its new steps whenever it changes, until it has ended."""
        call = self._link.jobs.WatchJob(jobs_pb2.WatchJobRequest(classifier=name, job_id=job_id))
        for reply in self._link.replies(call):
            yield decode(Job, reply.job), [decode(Progress, step) for step in reply.progress]

    def cancel_job(self, name: str, job_id: int) -> Job:
        request = jobs_pb2.CancelJobRequest(classifier=name, job_id=job_id)
        return decode(Job, self._link.call(self._link.jobs.CancelJob, request).job)

    def wait_for_job(self, name: str, job_id: int, *, on_update: OnUpdate | None = None) -> Version:
        """Return the job's version. Raise with the code ABORTED if it fails, and CANCELLED if it is cancelled."""
        for job, steps in self.watch_job(name, job_id):
            if on_update is not None:
                on_update(job, steps)
        if job.state == "cancelled":
            raise ZslError(f"job {job_id} was cancelled", grpc.StatusCode.CANCELLED)
        if job.state != "succeeded":
            raise ZslError(f"job {job_id} failed: {job.error}", grpc.StatusCode.ABORTED)
        try:
            return self.get_version(name, job.version)
        except ZslError as error:
            raise ZslError(f"job {job_id} succeeded, but its version cannot be read: {error}", error.code) from None

    def train(
        self,
        name: str,
        method: str = "auto",
        *,
        preset: str = "quick",
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        pool: str | None = None,
        from_version: int = 0,
        unpromoted: bool = False,
        on_update: OnUpdate | None = None,
    ) -> Version:
        """`submit_job`, then `wait_for_job`."""
        job = self.submit_job(
            name,
            method,
            preset=preset,
            settings=settings,
            seed=seed,
            pool=pool,
            from_version=from_version,
            unpromoted=unpromoted,
        )
        return self.wait_for_job(name, job.id, on_update=on_update)
