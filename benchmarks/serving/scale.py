"""Time and memory as the data grows: one long stream, and a large import with its training."""

import os
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import repeat
from pathlib import Path

import numpy as np
import psutil

from benchmarks.printing import print_table
from benchmarks.serving import world
from zslclient import Client
from zslclient.demo.local_server import local_server

_NAME = "large"
_STREAM_ROWS, _BATCH_ROWS = 1_000_000, 1000
_IMPORT_ROWS = (37_000, 370_000)


def stream() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        local_server(Path(folder)) as server,
        Client(server.address) as client,
    ):
        world.fill(client, _NAME)
        client.train(_NAME, "gaussian")
        batches, table, started = repeat(world.rows(_BATCH_ROWS), _STREAM_ROWS // _BATCH_ROWS), [], time.perf_counter()
        for count, _ in enumerate(client.classify_stream(_NAME, batches), 1):
            if (done := count * _BATCH_ROWS) % (_STREAM_ROWS // 5) == 0 or count == 20:
                mebibytes = [psutil.Process(pid).memory_info().rss >> 20 for pid in (os.getpid(), server.pid)]
                table.append([f"{done:,}", f"{time.perf_counter() - started:.1f}", *mebibytes])
    print_table("one stream", ["rows", "seconds", "client, MiB", "server, MiB"], table)


def imports() -> None:
    headings = ["rows", "data, MiB", "import, s", "gaussian, s", "client, MiB", "server, MiB", "worker, MiB"]
    print_table("import and training, with peaks of memory", headings, map(_import_and_train, _IMPORT_ROWS))


def _import_and_train(count: int) -> list[object]:
    with (
        tempfile.TemporaryDirectory() as folder,
        local_server(Path(folder)) as server,
        Client(server.address) as client,
    ):
        _write_pack(pack := Path(folder, "pack.npz"), count)
        serving, started = psutil.Process(server.pid), time.perf_counter()
        with _peak_memory(lambda: [serving]) as server_peak:
            command = [Path(sys.executable).with_name("zsl"), "import", _NAME, pack, "--server", server.address]
            importing = psutil.Popen(command, stdout=subprocess.DEVNULL)
            with _peak_memory(lambda: [importing]) as client_peak:
                if importing.wait():
                    raise RuntimeError("the import failed")
            imported = time.perf_counter()
            with _peak_memory(lambda: serving.children(recursive=True)) as worker_peak:
                client.train(_NAME, "gaussian")
        seconds = [f"{imported - started:.1f}", f"{time.perf_counter() - imported:.1f}"]
    return [f"{count:,}", 4 * count * world.WIDTH >> 20, *seconds, *client_peak, *server_peak, *worker_peak]


def _write_pack(path: Path, count: int) -> None:
    """Every row is for training. The features are written in blocks, so that this process stays small."""
    no_rows = np.empty(0, np.int64)
    lists = {"trainval": np.arange(count), "test_seen": no_rows, "test_unseen": no_rows}
    classes = {"class_names": np.array(world.CLASS_NAMES), "prototypes": world.PROTOTYPES}
    np.savez(path, allow_pickle=False, labels=np.arange(count) % world.SEEN, **classes, **lists)
    with zipfile.ZipFile(path, "a") as pack, pack.open("features.npy", "w", force_zip64=True) as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (count, world.WIDTH)}
        np.lib.format.write_array_header_1_0(file, header)
        for block in world.blocks_of_rows(count):
            file.write(block.tobytes())


@contextmanager
def _peak_memory(processes: Callable[[], list[psutil.Process]]) -> Iterator[list[int]]:
    """Yield a list of one value: the sum of the processes' highest resident memory so far, in MiB."""
    peak, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.2):
            with suppress(psutil.NoSuchProcess, OSError, IndexError):  # a process has just ended
                statuses = [Path(f"/proc/{process.pid}/status").read_text() for process in processes()]
                peak[0] = max(peak[0], sum(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) >> 10)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()
