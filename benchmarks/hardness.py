"""How long the SDK waits for a ranking by hardness: the first time, again, and after one more class."""

import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import psutil

from benchmarks.printing import print_table
from zslclient import Client
from zslclient.demo.local_server import local_server

_WIDTH, _SEEN_CLASSES, _ROWS_A_CLASS, _CLASSES_A_CALL = 384, 200, 10, 5000


def run(class_counts: Iterable[int]) -> None:
    headings = ["classes", "the first ranking", "the same again", "after one more class"]
    print_table("Seconds (and the server's CPU seconds)", headings, map(_measured, class_counts))


def _measured(class_count: int) -> Sequence[str]:
    random = np.random.default_rng(0)
    classes = [(f"class {at}", row) for at, row in enumerate(random.standard_normal((class_count, _WIDTH), np.float32))]
    with (
        tempfile.TemporaryDirectory() as folder,
        local_server(Path(folder)) as server,
        Client(server.address) as client,
    ):

        def timed() -> str:
            started, cpu = time.perf_counter(), psutil.Process(server.pid).cpu_times()
            client.get_hardness("large")
            used = sum(psutil.Process(server.pid).cpu_times()[:2]) - sum(cpu[:2])
            return f"{time.perf_counter() - started:.2f} ({used:.2f})"

        client.create_classifier("large", _WIDTH, _WIDTH)
        client.register_classes("large", dict(classes[:_SEEN_CLASSES]))
        names, means = zip(*classes[:_SEEN_CLASSES] * _ROWS_A_CLASS, strict=True)
        client.upload_samples("large", means + random.standard_normal((len(names), _WIDTH), np.float32), names)
        client.train("large", "gaussian")
        for start in range(_SEEN_CLASSES, class_count - 1, _CLASSES_A_CALL):
            client.register_classes("large", dict(classes[:-1][start : start + _CLASSES_A_CALL]))
        first, again = timed(), timed()
        client.register_classes("large", dict(classes[-1:]))
        return f"{class_count:,}", first, again, timed()
