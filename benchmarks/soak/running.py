"""Runs the writers, the readers and the faults together, and then checks what they have left."""

import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from random import Random

import psycopg

from benchmarks import postgres
from benchmarks.printing import print_table
from benchmarks.serving.programs import BenchmarkError
from benchmarks.soak.calls import Caller
from benchmarks.soak.fleet import COMMAND, MEMORY, Fleet
from benchmarks.soak.ledger import STALENESS
from benchmarks.soak.tally import BreachError, Tally
from benchmarks.soak.writer import Writer

_CONNECTIONS = "connections to the database"
_SIZE = "size of the database, MiB"
_LEFT_OVER = "rows left once every classifier is deleted"
_LIMITS: dict[str, float] = {MEMORY: 400, _CONNECTIONS: 80, _SIZE: 256, _LEFT_OVER: 0}

# Seconds between a thread's steps. The slow writer undoes writes so old that the sweeper has been over them.
_WRITERS_PAUSES, _READERS_PAUSES = (0.03, 0.03, 2.0), (0.05, 0.05)
_CALM_SECONDS = 2, 8  # between faults
_SWEEPING_SECONDS = 120
_LASTING_TABLES = {"alembic_version", "requests", "workers", "dbos_migrations", "application_versions", "queues"}


def run(seconds: float, seed: int, stale_seconds: float) -> None:
    if (programs := postgres.find_programs()) is None:
        raise BenchmarkError("PostgreSQL's initdb is missing; on Debian, install postgresql")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it leaves nothing running
    folder, tally = Path(tempfile.mkdtemp(prefix="zsl-soak-")), Tally()
    with postgres.Cluster(programs) as cluster, closing(Fleet(cluster, folder, tally)) as fleet:
        fleet.start()
        writers = [Writer(f"soak-{number}", fleet, tally, f"{seed} {number}") for number in range(len(_WRITERS_PAUSES))]
        _soak(fleet, writers, tally, seconds, seed)
        _check_the_end(fleet, writers, tally)
    limits = _LIMITS | {STALENESS: stale_seconds}
    for what, peak in tally.peaks.items():
        if peak > limits[what]:
            tally.breach(f"{what}: {peak:.4g} ({tally.places[what]}), which is over {limits[what]:g}")
    breaches = tally.counts.pop("breaches", 0)
    rows: list[list[object]] = [[what, f"{count:,}", ""] for what, count in sorted(tally.counts.items())]
    rows += [[f"at most: {what}", f"{peak:.3g}", f"{limits[what]:g}"] for what, peak in sorted(tally.peaks.items())]
    print_table(f"{seconds:g} s with seed {seed}", ["", "found", "limit"], [*rows, ["breaches", breaches, 0]])
    if breaches:
        raise BenchmarkError(f"{breaches} breaches with --seed {seed}, listed above; the logs are in {folder}")
    shutil.rmtree(folder)


def _soak(fleet: Fleet, writers: list[Writer], tally: Tally, seconds: float, seed: int) -> None:
    """The first server is spared for the second half, so that a leak has time to show."""
    random, done, end = Random(seed), threading.Event(), time.monotonic() + seconds

    def repeat(step: Callable[[], object], pause: float) -> None:
        try:
            while not done.wait(pause):
                _noting_a_breach(tally, step)
        finally:
            done.set()

    def read(caller: Caller) -> None:
        for writer in writers:
            writer.ledger.check_a_classification(caller)

    steps: list[Callable[[], object]] = [writer.step for writer in writers]
    steps += [partial(read, Caller(fleet, tally, f"{seed} reader {number}")) for number in range(len(_READERS_PAUSES))]
    with ThreadPoolExecutor(len(steps)) as pool:
        threads = pool.map(repeat, steps, _WRITERS_PAUSES + _READERS_PAUSES)
        try:
            while not done.wait(random.uniform(*_CALM_SECONDS)) and (left := end - time.monotonic()) > 0:
                _measure(fleet, tally)
                fleet.strike(random, spares_first_server=left < seconds / 2)
        finally:
            done.set()
    list(threads)  # raises what any of them raised


def _check_the_end(fleet: Fleet, writers: list[Writer], tally: Tally) -> None:
    for writer in writers:
        _noting_a_breach(tally, writer.finish)
    if not tally.counts["jobs succeeded"]:
        tally.breach("no job succeeded, so nothing was served")
    _measure(fleet, tally)
    environment = os.environ | {"ZSL_DATABASE_URL": fleet.url}
    verified = subprocess.run([*COMMAND, "verify"], env=environment, capture_output=True, text=True, check=False)
    if verified.returncode:
        tally.breach(f"`zsl-server verify` says: {verified.stdout}{verified.stderr}")
    for writer in writers:
        _noting_a_breach(tally, writer.delete_classifier)
    with psycopg.connect(fleet.url) as connection:  # a write that was cut off is kept for an hour
        connection.execute(
            "UPDATE blobs SET expires_at = expires_at - interval '1 hour' WHERE expires_at > '2000-01-01'"
        )
    deadline = time.monotonic() + _SWEEPING_SECONDS
    while (left := _rows_by_table(fleet.url)) and time.monotonic() < deadline:
        time.sleep(1)
    tally.measure(_LEFT_OVER, sum(left.values()))
    if left:
        print(f"Left over: {left}")


def _measure(fleet: Fleet, tally: Tally) -> None:
    fleet.inspect()
    connections = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    with psycopg.connect(fleet.url) as connection:
        for size, count in connection.execute(f"SELECT pg_database_size(current_database()), ({connections})"):
            tally.measure(_SIZE, size / 2**20)
            tally.measure(_CONNECTIONS, count)


def _rows_by_table(url: str) -> dict[str, int]:
    """Only of the tables that should be empty, and are not."""
    with psycopg.connect(url) as connection:
        return {
            table: count
            for schema, table in connection.execute("SELECT schemaname, relname FROM pg_stat_user_tables").fetchall()
            for (count,) in connection.execute(f"SELECT count(*) FROM {schema}.{table}")
            if count and table not in _LASTING_TABLES
        }


def _noting_a_breach(tally: Tally, step: Callable[[], object]) -> None:
    try:
        step()
    except BreachError as error:
        tally.breach(error)
