"""A throwaway PostgreSQL cluster, on loopback, for the soak and the tests."""

import os
import pwd
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

import psutil
import psycopg
from sqlalchemy import URL

from benchmarks.serving.programs import free_port

# These characters are special in a URL or a format string, and every process must pass them on intact.
PASSWORD = "p@ss/w%rd:1"


def find_programs() -> Path | None:
    """The folder that holds initdb, or None."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    return max((path.parent for path in Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)


class Cluster:
    def __init__(self, programs: Path, parent: str | None = None) -> None:
        self.programs = programs
        # PostgreSQL may run as another user, who cannot enter pytest's folders.
        self.folder = Path(tempfile.mkdtemp(prefix="zsl-pg-", dir=parent))
        self._user = _unprivileged_user() if os.geteuid() == 0 else None
        self.port = free_port()

    def __enter__(self) -> Self:
        (self.folder / "password").write_text(PASSWORD)
        if self._user:
            for path in (self.folder, self.folder / "password"):
                os.chown(path, self._user.pw_uid, self._user.pw_gid)
        self._run("initdb", "-U", "zsl", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--locale=C", "-N")
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")
        shutil.rmtree(self.folder)

    @contextmanager
    def crashed(self, in_order: bool = False) -> Iterator[None]:
        """Stop it for the length of the block, with no warning unless `in_order`, and then let it recover."""
        self._run("pg_ctl", "stop", "-w", "-m", "fast" if in_order else "immediate")
        try:
            yield
        finally:
            self._start()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Suspend it, so that its connections stay open and answer nothing."""
        main = psutil.Process(int((self.folder / "data" / "postmaster.pid").read_text().split()[0]))
        with ExitStack() as resumptions:
            main.suspend()
            for process in (main, *main.children()):
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
                    resumptions.callback(process.resume)
            yield

    def new_database(self) -> str:
        """The URL of an empty database."""
        name = f"zsl_{uuid.uuid4().hex}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _start(self) -> None:
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -c fsync=off"
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def _url(self, name: str) -> str:
        return URL.create("postgresql", "zsl", PASSWORD, "127.0.0.1", self.port, name).render_as_string(False)

    def _run(self, program: str, *arguments: str) -> None:
        command = [str(self.programs / program), "-D", "data", *arguments]
        if self._user:  # with `user=`, Python would fork, and gRPC's handlers for that can crash the child
            identity = f"--reuid={self._user.pw_uid}", f"--regid={self._user.pw_gid}", "--clear-groups"
            command = ["setpriv", *identity, *command]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def _unprivileged_user() -> pwd.struct_passwd:
    """PostgreSQL refuses to run as root."""
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")
