"""What was acknowledged of one classifier, and the checks of the servers against that."""

import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random
from typing import Any

import numpy as np

from benchmarks.soak.calls import Caller, RefusalError
from benchmarks.soak.fleet import Fleet, Member
from benchmarks.soak.model import Contents, Model, shown_id
from benchmarks.soak.tally import Tally, expect
from zslapi.v1.jobs_pb2 import Job

STALENESS = "age of a change that a server did not yet serve, s"

_ALL_CLASSES = 100


class Ledger:
    """One thread writes. Others may call `check_a_classification`, each with a caller of its own."""

    def __init__(self, name: str, width: int, fleet: Fleet, tally: Tally, seed: str) -> None:
        self.name, self.width, self.model, self.is_closed = name, width, Model(), False
        self.caller, self._second_caller = Caller(fleet, tally, seed), Caller(fleet, tally, f"{seed} again")
        self.wrote_on: Member | None = None  # the server that acknowledged the last write
        self.versions: set[int] = set()  # those that must exist
        self.deleted_versions: set[int] = set()
        self.open_jobs: dict[int, int] = {}  # the number of rows that each must train on
        self._ended_jobs: dict[int, int] = {}  # their states
        self._class_names: dict[int, frozenset[str]] = {}  # of each version that a write returned
        self._went_live: list[tuple[float, int]] = []
        self._fleet, self._tally, self._random = fleet, tally, Random(seed)

    @property
    def live(self) -> int:
        """A job may have made a later version live since."""
        return self._went_live[-1][1] if self._went_live else 0

    def send(self, method: str, *requests: dict[str, Any], on_doubt: Callable[[], object] = lambda: None) -> Any:
        """Send a write until it is acknowledged. Some are sent twice at once, and must still take effect once."""
        requests[0]["request_id"] = uuid.uuid4().hex
        self._tally.count("writes")
        if self._random.random() > 0.1:
            reply = self.caller.call(method, *requests, on_doubt=on_doubt)
            self.wrote_on = self.caller.last_server
            return reply
        with ThreadPoolExecutor(2) as pool:
            calls = [pool.submit(caller.call, method, *requests) for caller in (self.caller, self._second_caller)]
        self.wrote_on = None
        for call in calls:
            with suppress(RefusalError):  # the slower may find its work done before it looks for its request id
                return call.result()
        return calls[0].result()

    def write(self, method: str, *requests: dict[str, Any], expected: Model | None = None) -> Any:
        """`expected` is what the classifier must hold afterwards, if that is to change."""
        after = expected or self.model

        def check_whole_or_absent() -> None:
            found = self._settled_contents()
            self._tally.count("writes in doubt, found whole or absent")
            choices = self.model.contents(), after.contents()
            expect(found in choices, f"{method} was cut off, and left {found.difference(choices[1])}")

        requests[0]["classifier"] = self.name
        reply = self.send(method, *requests, on_doubt=check_whole_or_absent)
        self.model = after
        if number := getattr(reply, "version", 0):
            self._note_live(number)
            self._check_is_served(number, self.wrote_on)
        return reply

    def check_contents(self) -> None:
        found, expected = self._contents(), self.model.contents()
        self._tally.count("whole classifiers compared with the model")
        expect(found == expected, f"it holds {found.difference(expected)}")

    def check_jobs_and_versions(self) -> None:
        versions = {version.number: version for version in self._listed("ListVersions", "versions")}
        jobs = list(self._listed("ListJobs", "jobs"))
        expect(not (lost := self.versions - versions.keys()), f"versions {lost} are gone")
        expect(not (back := self.deleted_versions & versions.keys()), f"deleted versions {back} are there")
        unexplained = versions.keys() - self.versions - {job.version for job in jobs}
        expect(not unexplained, f"no write and no job made versions {unexplained}")
        for job in jobs:
            expect(self._ended_jobs.get(job.id, job.state) == job.state, f"job {job.id} changed after it had ended")
            if job.id in self.open_jobs and job.state not in (Job.QUEUED, Job.RUNNING):
                self.note_end_of(job)

    def note_end_of(self, job: Job) -> None:
        row_count, self._ended_jobs[job.id] = self.open_jobs.pop(job.id), job.state
        self._tally.count(f"jobs {Job.State.Name(job.state).lower()}")
        self._tally.count("jobs resumed", job.attempts > 1)
        expect(job.state != Job.FAILED or "its worker died" in job.error, f"job {job.id} failed: {job.error}")
        if job.state == Job.SUCCEEDED and job.version not in self.deleted_versions:
            server = self.caller.last_server
            version = self.caller.call("GetVersion", {"classifier": self.name, "version": job.version}).version
            trained_on = version.training_set.rows
            expect(trained_on == row_count, f"job {job.id} trained on {trained_on} rows, and not {row_count}")
            self.versions.add(job.version)
            if not job.unpromoted and job.version > self.live:
                self._note_live(job.version)
                self._check_is_served(job.version, server)

    def check_an_old_version(self) -> None:
        if numbers := sorted(self.versions & self._class_names.keys()):
            number = self._random.choice(numbers)
            answered, names = self._classify(self.caller, version=number)
            expect((answered, names) == (number, self._class_names[number]), f"version {number} has changed")

    def check_a_classification(self, caller: Caller) -> None:
        """Note how far behind the server is. That means nothing if it could not reach the database."""
        if not (went_live := self._went_live[-200:]):
            return
        started = time.monotonic()
        try:
            number, names = self._classify(caller)
        except RefusalError:
            if not self.is_closed:
                raise
        if not self.is_closed:
            expect(self._class_names.get(number, names) == names, f"version {number} answered with other classes")
            missed = min((moment for moment, later in went_live if later > number), default=started)
            if (server := caller.last_server) and not (server.signal or self._fleet.had_outage_since(missed)):
                self._tally.measure(STALENESS, started - missed, f"{server.name}, version {number} of {self.name}")

    def _note_live(self, number: int) -> None:
        expect(number >= self.live, f"the live version went back from {self.live} to {number}")
        self.versions.add(number)
        self._class_names[number] = self.model.names()
        self._went_live.append((time.monotonic(), number))

    def _check_is_served(self, number: int, server: Member | None) -> None:
        """The server that made a change serves it at once, and the other does when `min_version` asks."""
        if server and self._random.random() < 0.5:
            answered, names = self._classify(self.caller, server)
            if self.caller.last_server is not server:
                return
        else:
            answered, names = self._classify(self.caller, min_version=number)
        expect(answered >= number, f"version {answered} answered after {number} was acknowledged")
        expect(names == self.model.names(), f"version {answered} differs in {sorted(names ^ self.model.names())}")

    def _classify(self, caller: Caller, server: Member | None = None, **options: int) -> tuple[int, frozenset[str]]:
        request = {"classifier": self.name, "features": matrix(np.ones((1, self.width))), "top_k": _ALL_CLASSES}
        reply = caller.call("Classify", request | options, server=server)
        total = np.frombuffer(reply.probabilities, "<f4").sum()
        expect(abs(total - 1) < 1e-3, f"the probabilities of version {reply.version} sum to {total}")
        return reply.version, frozenset(reply.class_names)

    def _contents(self) -> Contents:
        classes = self._listed("ListClasses", "classes", with_prototypes=True)
        samples = list(self._listed("ListSamples", "samples", with_features=True))
        totals = self.caller.call("GetClassifier", {"classifier": self.name}).classifier
        sample_count = totals.train_count + totals.test_count + totals.unlabeled_count
        return Contents(
            frozenset((entry.name, tuple(entry.prototype)) for entry in classes),
            frozenset((shown_id(s.id), hash(s.features), s.split, s.label, s.class_removed) for s in samples),
            (sample_count, len(list(self._listed("ListJobs", "jobs")))),
        )

    def _settled_contents(self) -> Contents:
        """A write that was cut off may still commit between two pages."""
        earlier = None
        while (found := self._contents()) != earlier:
            earlier = found
        return found

    def _listed(self, method: str, field: str, **options: bool) -> Iterator[Any]:
        return self.caller.listed(method, field, classifier=self.name, **options)


def matrix(rows: np.ndarray) -> dict[str, Any]:
    return {"rows": len(rows), "columns": rows.shape[1], "data": rows.astype("<f4").tobytes()}
