"""Calls on training jobs."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import grpc

from zslapi.v1 import jobs_pb2
from zslclient.calls.versions import VersionCalls
from zslclient.errors import HeldBackError, ZslError
from zslclient.results import Job, Progress, Version, Worker
from zslclient.transport import to_wire
from zslclient.transport.connection import replies
from zslclient.transport.from_wire import decode

_NAMED_CLASSES = 5

OnUpdate = Callable[[Job, list[Progress]], None]


class JobUpdates:
    """A job's updates across reconnections. A new stream repeats the steps already seen, so they are left out."""

    def __init__(self) -> None:
        self._given = self._received = 0

    def start_over(self) -> None:
        self._received = 0

    def take(self, reply: jobs_pb2.WatchJobResponse) -> tuple[Job, list[Progress]]:
        steps = reply.progress[max(self._given - self._received, 0) :]
        self._received += len(reply.progress)
        self._given = max(self._given, self._received)
        return decode(Job, reply.job), [decode(Progress, step) for step in steps]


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
        needs_gpu: bool = False,
        force: bool = False,
        request_id: str = "",
    ) -> Job:
        """Queue a training job, and return at once. Its version goes live unless `unpromoted` is set.

        `settings` change those of the `preset`. `pool` names rows to learn from without their labels. `from_version`
        fine-tunes that version's generator, and `needs_gpu` waits for a worker with a GPU. A method with "+tune", such
        as "auto+tune", also trains the text encoder. The guards hold back a model that is clearly worse than the live
        one, unless `force` is set. A setting that the method ignores gives a Python warning.
        """
        recipe = to_wire.recipe(method, preset, settings, seed, pool or "", from_version)
        request = jobs_pb2.SubmitJobRequest(
            classifier=name,
            recipe=recipe,
            unpromoted=bool(unpromoted),
            needs_gpu=bool(needs_gpu),
            force=bool(force),
            request_id=request_id,
        )
        job = decode(Job, self._server.call(self._server.jobs.SubmitJob, request).job)
        for warning in job.warnings:
            warnings.warn(warning, stacklevel=3)
        return job

    def get_job(self, name: str, job_id: int) -> Job:
        """Return a job as it stands now."""
        request = jobs_pb2.GetJobRequest(classifier=name, job_id=job_id)
        return decode(Job, self._server.call(self._server.jobs.GetJob, request).job)

    def list_jobs(self, name: str) -> list[Job]:
        """Return a classifier's jobs, newest first."""
        pages = self._server.pages(self._server.jobs.ListJobs, jobs_pb2.ListJobsRequest(classifier=name))
        return [decode(Job, item) for page in pages for item in page.jobs]

    def watch_job(self, name: str, job_id: int) -> Iterator[tuple[Job, list[Progress]]]:
        """Yield the job and its new steps whenever it changes, until it has ended."""
        request, updates = jobs_pb2.WatchJobRequest(classifier=name, job_id=job_id), JobUpdates()
        attempts = self._server.attempts(timed=False)
        while True:
            try:
                for reply in replies(self._server.jobs.WatchJob(request, **attempts.options())):
                    attempts.made_progress()
                    yield updates.take(reply)
                return
            except grpc.RpcError as error:
                time.sleep(attempts.pause_after(error))
                updates.start_over()

    def list_workers(self) -> list[Worker]:
        """Return the training workers, oldest first."""
        pages = self._server.pages(self._server.jobs.ListWorkers, jobs_pb2.ListWorkersRequest())
        return [decode(Worker, item) for page in pages for item in page.workers]

    def cancel_job(self, name: str, job_id: int) -> Job:
        """Stop a job that is queued or running. It then makes no version."""
        request = jobs_pb2.CancelJobRequest(classifier=name, job_id=job_id)
        return decode(Job, self._server.call(self._server.jobs.CancelJob, request).job)

    def wait_for_job(self, name: str, job_id: int, *, on_update: OnUpdate | None = None) -> Version:
        """Wait for a job, and return its version. If the job fails or is cancelled, raise `ZslError`.

        If the guards hold its version back, raise `HeldBackError`.
        """
        for job, steps in self.watch_job(name, job_id):
            if on_update is not None:
                on_update(job, steps)
        return self._version_of(job)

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
        needs_gpu: bool = False,
        force: bool = False,
        on_update: OnUpdate | None = None,
    ) -> Version:
        """Submit a job as `submit_job` does, wait for it as `wait_for_job` does, and return its version."""
        recipe: dict[str, Any] = {"preset": preset, "settings": settings, "seed": seed, "from_version": from_version}
        job = self.submit_job(
            name, method, **recipe, pool=pool, unpromoted=unpromoted, needs_gpu=needs_gpu, force=force
        )
        return self.wait_for_job(name, job.id, on_update=on_update)

    def _version_of(self, job: Job) -> Version:
        if job.state == "cancelled":
            raise ZslError(f"job {job.id} was cancelled", grpc.StatusCode.CANCELLED)
        if job.state != "succeeded":
            raise ZslError(f"job {job.id} failed: {job.error}", grpc.StatusCode.ABORTED)
        try:
            version = self.get_version(job.classifier, job.version)
        except ZslError as error:
            raise ZslError(f"job {job.id} succeeded, but its version cannot be read: {error}", error.code) from None
        if version.held_back and (verdict := version.against_live):
            names = ", ".join(repr(loss.name) for loss in verdict.suffered[:_NAMED_CLASSES])
            raise HeldBackError(
                f"version {version.number} is held back, since it is clearly worse than version {verdict.old_version}, "
                f"most of all on {names}; "
                "check the newest labels, or promote it if it is right",
                version,
            )
        return version
