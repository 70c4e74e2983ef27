"""How long a change takes to reach another server, a cancel to stop training, and a lost job to resume."""

import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median

import psutil

from benchmarks.printing import print_table
from benchmarks.serving import world
from zslclient import Client

_NAME = "recovering"


def run(url: str | None, rounds: int) -> None:
    with ExitStack() as stack:
        url = url or f"sqlite:///{Path(stack.enter_context(tempfile.TemporaryDirectory()), 'zsl.sqlite3')}"
        one, other = (stack.enter_context(_server(url)) for _ in range(2))
        workers = [stack.enter_context(_program("worker", url))]
        world.fill(one, _NAME)
        stack.callback(one.delete_classifier, _NAME)
        one.train(_NAME, "gaussian")
        delays = [_seconds_to_propagate(one, other, index) for index in range(10 * rounds)]
        seconds = {"a change is served by another server": delays}
        for _ in range(rounds):
            for title, stop_signal in (("killed", signal.SIGKILL), ("frozen", signal.SIGSTOP)):
                job = one.submit_job(_NAME, "f-clswgan", settings={"epochs": 10_000}).id
                _seconds_until(lambda: one.get_job(_NAME, job).fraction)  # noqa: B023
                victim = workers.pop()
                workers.append(stack.enter_context(_program("worker", url)))
                _seconds_until(lambda: sum(worker.alive for worker in one.list_workers()) == 2)
                resuming = _seconds_to_resume(one, job, victim, stop_signal)
                cancelling = _seconds_to_cancel(one, job, workers[0])
                seconds.setdefault(f"a {title} worker's job trains again", []).append(resuming)
                seconds.setdefault("a cancelled job's process is gone", []).append(cancelling)
    rows = [[title, len(times), f"{median(times):.2f}", f"{max(times):.2f}"] for title, times in seconds.items()]
    print_table(f"seconds, on {url.partition(':')[0]}", ["until", "trials", "median", "longest"], rows)


def _seconds_to_propagate(one: Client, other: Client, index: int) -> float:
    row = world.rows(1)
    version = one.register_classes(_NAME, {f"new {index}": world.PROTOTYPES[0] + index}).version
    return _seconds_until(lambda: other.classify(_NAME, row).version == version)


def _seconds_to_resume(client: Client, job: int, victim: psutil.Popen, stop_signal: signal.Signals) -> float:
    """The time runs from the signal until the next attempt reports its first epoch."""
    started = time.perf_counter()
    for process in (victim, *victim.children()):
        process.send_signal(stop_signal)
    _seconds_until(lambda: client.get_job(_NAME, job).attempts == 2)
    updates = client.watch_job(_NAME, job)
    next(updates)
    next(steps for _, steps in updates if steps)
    _kill(victim)
    return time.perf_counter() - started


def _seconds_to_cancel(client: Client, job: int, worker: psutil.Popen) -> float:
    started = time.perf_counter()
    client.cancel_job(_NAME, job)
    _seconds_until(lambda: not worker.children())
    return time.perf_counter() - started


def _seconds_until(condition: Callable[[], object]) -> float:
    started = time.perf_counter()
    while not condition():
        if time.perf_counter() > started + 300:
            raise TimeoutError("it did not happen in five minutes")
        time.sleep(0.02)
    return time.perf_counter() - started


@contextmanager
def _server(url: str) -> Iterator[Client]:
    with (
        _program("serve", url, "--listen", "127.0.0.1:0", "--workers", "0") as process,
        Client(process.stdout.readline().split()[-1]) as client,
    ):
        yield client


@contextmanager
def _program(command: str, url: str, *flags: str) -> Iterator[psutil.Popen]:
    arguments = [sys.executable, "-m", "zslserver", command, "--database-url", url, *flags]
    with psutil.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process
        finally:
            _kill(process)


def _kill(process: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        for member in (*process.children(), process):
            member.kill()
