"""Runs the native load generators. Each caller has a connection, and sends its next request once it has a reply.

h2load speaks both gRPC and HTTP/1.1, but posts one body. So wrk sends the texts and photographs, which must vary.
"""

import re
import resource
import signal
import struct
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np

from benchmarks.datasets import Content, Sample
from benchmarks.serving.contenders import GRPC, Contender
from benchmarks.serving.programs import BenchmarkError, generator_core, pinned
from zslengine.arrays import Floats

_SCRIPT = Path(__file__).with_name("callers.lua")
_PATIENCE_SECONDS = 120
_PILOT_CALLS = 256


@dataclass(frozen=True)
class Measurement:
    median_ms: float
    p99_ms: float
    calls: int
    seconds: float
    generator_share: float  # of its core
    right_answers: int = 0

    @property
    def calls_a_second(self) -> float:
        return self.calls / self.seconds


class _Reply(NamedTuple):
    status: int
    sent: float
    received: float
    body: bytes


def repeat_rows(contender: Contender[Floats], rows: Floats, callers: int, seconds: float) -> Measurement:
    """A first, short run warms the server up, and shows how many calls fill the time."""
    request, reply_bytes = contender.request(rows), len(contender.ask(rows))
    if contender.content_type == GRPC:  # a message follows five bytes of framing
        request, reply_bytes = struct.pack(">BI", 0, len(request)) + request, reply_bytes + 5
    pilot = _h2load(contender, request, reply_bytes, callers, max(_PILOT_CALLS // len(rows), 8 * callers))
    return _h2load(contender, request, reply_bytes, callers, max(round(seconds * pilot.calls_a_second), callers))


def _h2load(contender: Contender[Floats], request: bytes, reply_bytes: int, callers: int, calls: int) -> Measurement:
    with tempfile.TemporaryDirectory() as folder:
        (body := Path(folder, "body")).write_bytes(request)
        log = Path(folder, "log")
        command = ["h2load", contender.url, "-c", callers, "-n", calls, "-d", body, "--log-file", log]
        command += ["-N", _PATIENCE_SECONDS, "-H", f"content-type: {contender.content_type}"]
        command += ["-H", "te: trailers"] if contender.content_type == GRPC else ["--h1"]
        before = _children_cpu_seconds()
        report = subprocess.run(pinned([generator_core()], command), capture_output=True, text=True, check=True).stdout
        busy = _children_cpu_seconds() - before
        records = np.array(log.read_text().split(), np.int64).reshape(-1, 3)
    sent, statuses, microseconds = records.T
    # gRPC's failures have the status 200 too, but no message. Only if every call succeeded do the bytes add up.
    received = re.search(r"\((\d+)\) data", report)
    if (statuses == 200).sum() != calls or not received or int(received[1]) != calls * reply_bytes:
        raise BenchmarkError(f"some calls to {contender.name} failed; h2load reported:\n{report}")
    span = ((sent + microseconds).max() - sent.min()) / 1e6
    median, p99 = np.percentile(microseconds, [50, 99]) / 1000
    return Measurement(median, p99, calls, span, busy / span)


def send_samples(
    contender: Contender[Sample[Content]], samples: Sequence[Sample[Content]], callers: int, seconds: float
) -> Measurement:
    """The callers share out the samples, one to a call. Every reply is read, and compared with its sample's label."""
    shares = [samples[caller::callers] for caller in range(callers)]
    with tempfile.TemporaryDirectory() as folder:
        for caller, share in enumerate(shares):
            bodies = map(contender.request, share)
            Path(folder, f"{caller}.in").write_bytes(b"".join(b"%d\n%b" % (len(body), body) for body in bodies))
        share_of_core = _wrk(contender, folder, callers, seconds)
        pairs = [
            pair
            for caller, share in enumerate(shares)
            for pair in zip(_replies(Path(folder, f"{caller}.out")), cycle(share))
        ]
    replies = [reply for reply, _ in pairs]
    if failed := [reply for reply in replies if reply.status != 200]:
        raise BenchmarkError(f"{len(failed)} calls to {contender.name} failed, the first with {failed[0].body[:200]!r}")
    right = sum(contender.best_classes(reply.body) == [sample.label] for reply, sample in pairs)
    span = max(reply.received for reply in replies) - min(reply.sent for reply in replies)
    median, p99 = 1000 * np.percentile([reply.received - reply.sent for reply in replies], [50, 99])
    return Measurement(median, p99, len(replies), span, share_of_core, right)


def _wrk(contender: Contender[Sample[Content]], folder: str, callers: int, seconds: float) -> float:
    """Return the share of its core that wrk used."""
    limit = round(seconds) + _PATIENCE_SECONDS
    command = ["wrk", "-t", callers, "-c", callers, "-d", limit, "--timeout", limit, "-s", _SCRIPT]
    command += ["-H", f"content-type: {contender.content_type}", contender.url, "--", folder, seconds]
    before, started, finished = _children_cpu_seconds(), perf_counter(), 0
    with subprocess.Popen(pinned([generator_core()], command), stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        try:
            while finished < callers and (line := process.stdout.readline()):
                finished += line == "caller finished\n"
        finally:
            process.send_signal(signal.SIGINT)
        report = process.stdout.read()
    if finished < callers or "broken connections: 0\n" not in report:
        raise BenchmarkError(f"{contender.name} stopped answering, or broke a connection")
    return (_children_cpu_seconds() - before) / (perf_counter() - started)


def _replies(path: Path) -> Iterator[_Reply]:
    with path.open("rb") as file:
        for line in file:
            status, sent, received, length = line.split()
            yield _Reply(int(status), float(sent), float(received), file.read(int(length)))


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
