"""Real server processes, and the few ways in which tests look at them."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import grpc
import psutil
import pytest
import torch
from click.testing import CliRunner
from grpc_health.v1 import health_pb2, health_pb2_grpc
from sqlalchemy import text
from threadpoolctl import threadpool_limits

from tests.server.data import with_quick_default
from tests.server.forking import ForkedCommand
from zslapi.limits import CHANNEL_OPTIONS
from zslapi.v1 import (
    classifiers_pb2,
    classifiers_pb2_grpc,
    encoders_pb2,
    encoders_pb2_grpc,
    inference_pb2,
    inference_pb2_grpc,
    jobs_pb2,
    jobs_pb2_grpc,
    review_pb2,
    versions_pb2,
    versions_pb2_grpc,
)
from zslclient import Client, ZslError
from zslserver.background import repeat
from zslserver.cli import main
from zslserver.jobs.attempt import run_attempt
from zslserver.jobs.preparing import prepare_claimed
from zslserver.store import encoders
from zslserver.store.database import Database, sqlite_url
from zslserver.store.sweeping.sweeper import sweep
from zslserver.store.tables import Table
from zslserver.store.training import jobs, workers

_PROTOS = (classifiers_pb2, encoders_pb2, inference_pb2, jobs_pb2, review_pb2, versions_pb2)
SERVICES = [service for module in _PROTOS for service in module.DESCRIPTOR.services_by_name.values()]
TIMEOUT_SECONDS = 180
COMMAND = [sys.executable, "-m", "zslserver"]
ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith("ZSL_")} | {"OMP_NUM_THREADS": "1"}


def until(condition):
    """Poll, and return the condition's first true value."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.06)
    return value


@contextmanager
def refused(code, *words):
    """The call, by the SDK or a raw stub, must fail with this code and a one-line message that has these words."""
    with pytest.raises((ZslError, grpc.RpcError)) as caught:
        yield
    error = caught.value
    found, message = (error.code, str(error)) if isinstance(error, ZslError) else (error.code(), error.details())
    assert found.name == code, message
    assert all(word in message for word in words), message
    assert "\n" not in message


def failure_of(*arguments):
    """Run a `zsl-server` command that must fail in a new process, and return its last line."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], env=ENVIRONMENT, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert done.returncode == 1, done.stderr
    return done.stderr.splitlines()[-1] if "Traceback" not in done.stderr else pytest.fail(done.stderr)


def output_of(*arguments):
    """Run a `zsl-server` command in this process, which is quicker, and return what it printed."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout.strip()


def error_of(*arguments):
    """Like `output_of`, for a command that must fail. Return its one line."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1), result.output
    return result.stderr.strip()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def memory_folder():
    """A roomy folder in memory, or None. On a disk, every commit waits, and deleting a database can take seconds."""
    folder = "/dev/shm"
    return folder if os.access(folder, os.W_OK) and shutil.disk_usage(folder).free > 2 << 30 else None


def has_torch(process):
    if not hasattr(process, "memory_maps"):
        pytest.skip("this system does not show a process's libraries")
    libraries = " ".join(mapping.path for mapping in process.memory_maps())
    assert "numpy" in libraries
    return "libtorch" in libraries


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Program:
    """A `zsl-server` command, in a process group of its own."""

    def __init__(self, *arguments):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        self._log.touch()
        self.process = ForkedCommand([*map(str, arguments)], ENVIRONMENT, self._log)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.log)  # pytest shows it if the test failed
        self._folder.cleanup()

    @property
    def log(self):
        return self._log.read_text()

    def wait_for_line(self, words):
        until(lambda: words in self.log or self.process.poll() is not None)
        assert words in self.log, self.log
        return next(line for line in self.log.splitlines() if words in line)

    def descendants(self, module=""):
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if module in " ".join(child.cmdline()):
                    found.append(child)
        return found

    def attempt(self):
        """The training child, once there is one."""
        return until(lambda: self.descendants("jobs.attempt"))[0]

    def kill(self):
        """Send SIGKILL to it and to every process that it started."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()  # in case it has no group yet
        self.process.wait()


class Server(Program):
    def __init__(self, url, workers=1, data_dir=None, flags=(), port=0):
        place = ["--data-dir", data_dir] if data_dir else ["--database-url", url]
        super().__init__("serve", "--listen", f"127.0.0.1:{port}", "--workers", workers, *place, *flags)
        self.url, self.database, self._workers = url, Database(url), workers
        try:
            self.address = self.wait_for_line("listening on ").split()[-1]
        except BaseException:
            self.kill()
            raise
        self.client = Client(self.address, retries=0)  # so that no failure is hidden
        self.channel = grpc.insecure_channel(self.address, [*CHANNEL_OPTIONS, ("grpc.enable_http_proxy", 0)])
        self.classifiers = classifiers_pb2_grpc.ClassifierServiceStub(self.channel)
        self.encoders = encoders_pb2_grpc.EncoderServiceStub(self.channel)
        self.jobs = jobs_pb2_grpc.JobServiceStub(self.channel)
        self.versions = versions_pb2_grpc.VersionServiceStub(self.channel)
        self.inference = inference_pb2_grpc.InferenceServiceStub(self.channel)

    @classmethod
    def in_folder(cls, data_dir, workers=1):
        return cls(sqlite_url(data_dir), workers, data_dir)

    def __exit__(self, *_):
        self.client.close()
        self.channel.close()
        self.database.close()
        super().__exit__()

    def train(self, name, **recipe):
        """Submit a job and return its version. A server with no worker has the attempt run by `run_job`."""
        job = self.client.submit_job(name, **with_quick_default(recipe))
        if not self._workers:
            self.run_job(job.id)
        return self.client.wait_for_job(name, job.id)

    def run_job(self, job_id, worker_id=""):
        """Do a training child's work in this process, which saves seconds of imports each time."""
        with self.database.write() as session:
            attempt = jobs.begin_attempt(session, job_id, worker_id=worker_id, cause="")
        if attempt is None:  # it was cancelled
            return
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # a second thread would spin against the server
        try:
            with threadpool_limits(1):
                run_attempt(self.database, attempt, "cpu")
        finally:
            torch.set_num_threads(threads)

    @contextmanager
    def preparing(self, worker_id="preparing in the test process"):
        """Meanwhile, do a worker's preparing of encoders on a thread of this process."""

        def beat():
            with self.database.write() as session:
                workers.beat(session, worker_id, "cpu")

        def prepare_next():
            with self.database.read() as session:
                encoder_id = encoders.first_waiting(session)
            if encoder_id is not None:
                with self.database.write() as session:
                    assert encoders.claim(session, encoder_id, worker_id)
                prepare_claimed(self.database, encoder_id, worker_id)

        beat()
        stopping = threading.Event()
        threads = repeat(beat, 1, stopping, "the heartbeat"), repeat(prepare_next, 0.1, stopping, "preparing")
        try:
            yield
        finally:
            stopping.set()
            for thread in threads:
                thread.join()
            self.change("DELETE FROM workers WHERE id = :id", id=worker_id)

    def is_serving(self, service=""):
        reply = health_pb2_grpc.HealthStub(self.channel).Check(health_pb2.HealthCheckRequest(service=service))
        return reply.status == health_pb2.HealthCheckResponse.SERVING

    def metrics(self):
        """Each value under its name and labels, as Prometheus writes them. The server needs `--metrics-listen`."""
        with closing(HTTPConnection(self.wait_for_line("metrics on ").split()[-1])) as connection:
            connection.request("GET", "/metrics")
            lines = connection.getresponse().read().decode().splitlines()
        return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines if line[0] != "#"}

    def query(self, sql, **values):
        """The first column of each row."""
        with self.database.read() as session:
            return session.scalars(text(sql), values).all()

    def change(self, sql, **values):
        with self.database.write() as session:
            assert session.execute(text(sql), values).rowcount

    def sweep(self):
        """Sweep without waiting for the server to, and count the rows of every table."""
        sweep(self.database)
        return {table: self.query(f"SELECT count(*) FROM {table}")[0] for table in Table.metadata.tables}

    def erase(self, name):
        """Sweep as if a minute had passed since the classifier's last change."""
        noted = "noted_revision = sample_revision, noted_at = :then"
        self.change(f"UPDATE classifiers SET {noted} WHERE name = :name", name=name, then="2000-01-01 00:00:00.000000")
        sweep(self.database)
        sweep(self.database)  # for the blobs that erasing has let go

    def id_of(self, name):
        return self.query("SELECT id FROM classifiers WHERE name = :name", name=name)[0]

    def damage(self, blob_query, **values):
        """Overwrite the first chunk of the blobs that a query selects."""
        chunks = f"SELECT digest FROM blob_chunks WHERE position = 0 AND blob_id IN ({blob_query})"
        self.change(f"UPDATE chunks SET data = :junk WHERE digest IN ({chunks})", junk=b"junk", **values)

    def cancel_open_jobs(self):
        """Leave the worker free for the next test."""
        is_open = "state IN ('queued', 'running')"
        for job_id in self.query(f"SELECT id FROM jobs WHERE {is_open} ORDER BY id DESC"):
            owner = "SELECT name FROM classifiers JOIN jobs ON classifier_id = classifiers.id WHERE jobs.id = :id"
            with suppress(ZslError):  # it may just have ended
                self.client.cancel_job(self.query(owner, id=job_id)[0], job_id)
        until(lambda: not (self._workers and self.descendants("jobs.attempt")))
