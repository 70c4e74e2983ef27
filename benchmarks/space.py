"""A database's size as the same ids are uploaded again and again, and then deleted. Most of its time is waiting."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from sqlalchemy import func, select

from benchmarks import postgres
from benchmarks.printing import print_table
from zslclient import Client
from zslserver.store.database import Database, existing_sqlite_file, sqlite_url
from zslserver.store.tables import Sample

_NAME, _WIDTH, _UPLOADS = "space", 384, 8
_IDS = [f"sample {number}" for number in range(10_000)]
_SETTLING_SECONDS = 15
_HEADINGS = ["step", "MiB", "seconds until erased", "MiB then", "slowest write meanwhile, ms"]


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table("SQLite", _HEADINGS, _steps(sqlite_url(Path(folder))))
    if programs := postgres.find_programs():
        with postgres.Cluster(programs) as cluster:
            print_table("PostgreSQL", _HEADINGS, _steps(cluster.new_database()))


def _steps(url: str) -> Iterator[list[object]]:
    random = np.random.default_rng(0)
    with _served(url) as client, closing(Database(url)) as database:

        def upload(times: int) -> None:
            for _ in range(times):
                client.upload_samples(_NAME, random.standard_normal((len(_IDS), _WIDTH), np.float32), ids=_IDS)

        client.create_classifier(_NAME, _WIDTH, 1)
        upload(1)
        yield ["one upload", _mebibytes(database), "", "", ""]
        for step, times in (("eight uploads", _UPLOADS - 1), ("eight more", _UPLOADS)):
            upload(times)
            yield [step, *_erasing(client, database, 2 * len(_IDS))]  # one copy stays for an undo
        client.delete_samples(_NAME, _IDS)
        yield ["all deleted", *_erasing(client, database, 0)]


def _erasing(client: Client, database: Database, rows_left: int) -> list[object]:
    size, started, slowest = _mebibytes(database), time.monotonic(), 0.0
    busy_at = started
    while (now := time.monotonic()) < busy_at + _SETTLING_SECONDS:
        client.update_classifier(_NAME, guarded=False)
        slowest = max(slowest, time.monotonic() - now)
        with database.read() as session:
            if session.scalars(select(func.count()).select_from(Sample)).one() > rows_left:
                busy_at = now
        time.sleep(0.1)
    return [size, round(busy_at - started), _mebibytes(database), round(1000 * slowest)]


def _mebibytes(database: Database) -> int:
    if file := existing_sqlite_file(database.url):
        return round(sum(part.stat().st_size for part in file.parent.iterdir()) / 2**20)
    with database.read() as session:
        return round(int(session.scalars(select(func.pg_database_size(func.current_database()))).one()) / 2**20)


@contextmanager
def _served(url: str) -> Iterator[Client]:
    flags = ["--database-url", url, "--listen", "127.0.0.1:0", "--workers", "0"]
    with subprocess.Popen([sys.executable, "-m", "zslserver", "serve", *flags], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            with Client(server.stdout.readline().decode().split()[-1]) as client:
                yield client
        finally:
            server.terminate()
