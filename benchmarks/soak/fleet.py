"""A database, two servers and two workers, and the faults that befall them, one at a time."""

import math
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from random import Random

import grpc
import psutil

from benchmarks.postgres import Cluster
from benchmarks.serving.programs import running
from benchmarks.soak.tally import Tally
from zslapi.limits import CHANNEL_OPTIONS

MEMORY = "memory of a server's or worker's process, MiB"
COMMAND = (sys.executable, "-m", "zslserver")

_SERVE = ("serve", "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0", "--workers", "0")
_COMMANDS = {
    "server 1": _SERVE,
    "server 2": (*_SERVE, "--processes", "2"),
    "worker 1": ("worker",),
    "worker 2": ("worker",),
}
_STOP_SECONDS = 60
_RECONNECTING_SECONDS = 3  # after the database has come back


class Member:
    """One run of a server or a worker."""

    def __init__(self, name: str, url: str, folder: Path) -> None:
        self.name, self.signal, self.open_calls = name, 0, 0
        self._stack = ExitStack()
        command, cores = [*COMMAND, *_COMMANDS[name]], sorted(os.sched_getaffinity(0))
        variables = {"ZSL_DATABASE_URL": url, "TMPDIR": str(folder)}  # a killed worker leaves temporary files
        self.program = self._stack.enter_context(running(name, command, cores, folder, **variables))

    def wait_until_ready(self) -> None:
        self.program.wait_until(lambda: self._word_after("listening on" if self.serves else "is ready on"))
        if self.serves:
            self.http_address, address = self._word_after("http on"), self._word_after("listening on")
            options = [*CHANNEL_OPTIONS, ("grpc.enable_http_proxy", 0)]
            self.channel = self._stack.enter_context(grpc.insecure_channel(address, options))

    @property
    def serves(self) -> bool:
        return self.name.startswith("server")

    def log(self) -> str:
        descriptor = self.program.log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def close(self) -> None:
        self._stack.close()

    def _word_after(self, words: str) -> str:
        if found := re.search(rf"{words} (\S+)\s", self.log()):
            return found[1]
        raise ConnectionError


class Fleet:
    def __init__(self, cluster: Cluster, folder: Path, tally: Tally) -> None:
        self.url, self._cluster, self._folder, self._tally = cluster.new_database(), cluster, folder, tally
        self._members: dict[str, Member] = {}
        self._serving: list[Member] = []
        self._changed = threading.Condition()
        self._outage_end = -math.inf

    def start(self) -> None:
        """Start whatever is not running."""
        started = {name: Member(name, self.url, self._folder) for name in _COMMANDS if name not in self._members}
        self._members |= started
        for member in started.values():
            member.wait_until_ready()
            with self._changed:
                self._serving += [member] * member.serves
                self._changed.notify_all()

    def close(self) -> None:
        for member in list(self._members.values()):
            self._bury(member)

    @contextmanager
    def server(
        self, random: Random, preferred: Member | None = None, avoided: Member | None = None
    ) -> Iterator[Member]:
        """Like a load balancer that is slow to notice: it offers a server that is stopping, until that has ended."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._serving, 10 * _STOP_SECONDS):
                raise TimeoutError("no server came back")
            others = [member for member in self._serving if member is not avoided]
            chosen = preferred if preferred and preferred in self._serving else random.choice(others or self._serving)
            chosen.open_calls += 1
        try:
            yield chosen
        finally:
            with self._changed:
                chosen.open_calls -= 1
                self._changed.notify_all()

    def had_outage_since(self, moment: float) -> bool:
        return self._outage_end > moment

    def strike(self, random: Random, spares_first_server: bool) -> None:
        """Cause one fault, and return when all is running again."""
        servers, workers = ["server 1", "server 2"][spares_first_server:], ["worker 1", "worker 2"]
        kinds = ["server"] * 4 + ["worker"] * 3 + ["database"] * 2 + ["everything"] * (not spares_first_server)
        kind, is_sudden = random.choice(kinds), random.random() < 0.5
        if kind == "database":
            self._tally.count("crashes of the database" if is_sudden else "restarts of the database")
            with self._outage(is_sudden):
                time.sleep(random.uniform(0, 4))
        elif kind == "everything":
            self._tally.count("kills of everything at once")
            with self._outage(is_sudden=True):
                self._stop(list(self._members), signal.SIGKILL)
        else:
            self._tally.count(f"{kind}s {'killed' if is_sudden else 'stopped'}")
            name = random.choice(servers if kind == "server" else workers)
            self._stop([name], signal.SIGKILL if is_sudden else signal.SIGTERM)
        self.start()

    def inspect(self) -> None:
        for member in list(self._members.values()):
            if (status := member.program.process.poll()) is not None:
                self._tally.breach(f"{member.name} ended by itself, with status {status}")
                self._bury(member)
                continue
            for process in (member.program.process, *(member.program.process.children() if member.serves else ())):
                with suppress(psutil.NoSuchProcess):
                    self._tally.measure(MEMORY, process.memory_info().rss / 2**20, member.name)
        self.start()

    @contextmanager
    def _outage(self, is_sudden: bool) -> Iterator[None]:
        self._note(f"the database {'crashes' if is_sudden else 'stops'}")
        self._outage_end = math.inf
        with self._cluster.crashed(in_order=not is_sudden):
            yield
        self._outage_end = time.monotonic() + _RECONNECTING_SECONDS

    def _stop(self, names: list[str], number: signal.Signals) -> None:
        """Only the first process is signalled. Its children must end by themselves."""
        members = [self._members[name] for name in names]
        children = [child for member in members for child in member.program.process.children(recursive=True)]
        for member in members:
            self._note(f"{member.name} gets {number.name}")
            member.signal = number
            member.program.process.send_signal(number)
        for member in members:
            with suppress(psutil.TimeoutExpired):
                member.program.process.wait(_STOP_SECONDS)
            self._withdraw(member)
            if (status := member.program.process.poll()) != 0 and number == signal.SIGTERM:
                self._tally.breach(f"{member.name} had the status {status} after SIGTERM")
        deadline = time.monotonic() + _STOP_SECONDS
        while (orphans := [*filter(_lives, children)]) and time.monotonic() < deadline:
            time.sleep(0.1)
        if orphans:
            self._tally.breach(f"{len(orphans)} children outlived {' or '.join(names)}")
        for member in members:
            self._bury(member)

    def _note(self, fault: str) -> None:
        with (self._folder / "faults.log").open("a") as log:
            print(time.strftime("%X"), fault, file=log)

    def _withdraw(self, member: Member) -> None:
        with self._changed:
            self._serving = [other for other in self._serving if other is not member]

    def _bury(self, member: Member) -> None:
        self._withdraw(member)
        with self._changed:
            self._changed.wait_for(lambda: not member.open_calls, _STOP_SECONDS)
        with (self._folder / f"{member.name.replace(' ', '-')}.log").open("a") as file:
            file.write(log := member.log())
        if member.serves and "Traceback" in log:
            self._tally.breach(f"{member.name} logged a traceback")
        self._members.pop(member.name).close()


def _lives(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
