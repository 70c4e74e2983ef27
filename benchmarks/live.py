"""Registers classes on a server under load, and reports the time until each is served, failures and memory."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import psutil

from zslclient import Client, ZslError
from zslclient.demo.local_server import local_server
from zslengine.arrays import Floats
from zslengine.methods.catalogue import resolve

_NAME = "live"
_FEATURE_WIDTH, _PROTOTYPE_WIDTH = 2048, 312
_SEEN_CLASSES, _ROWS_A_CLASS = 200, 12
_STORED_ROWS = 30_000  # a registration checks some, to say what the new class takes
_CLASSES_A_CALL = 1000
_CALLERS = 8
_WARM_UP, _REGISTRATIONS = 20, 200
# A model's size sets the cost of a registration, and how well it was trained does not.
_BRIEF_TRAINING = {"epochs": 1, "iterations": 2}
_TRIM_SECONDS = 6  # the server returns free memory every 5 s


def run(method: str, class_count: int) -> None:
    random = np.random.default_rng(0)
    prototypes = random.random((class_count + 2 * _WARM_UP + _REGISTRATIONS, _PROTOTYPE_WIDTH), np.float32)
    with (
        tempfile.TemporaryDirectory() as folder,
        local_server(Path(folder)) as server,
        Client(server.address) as client,
    ):
        row = _prepare(client, method, prototypes[:class_count], random)
        sizes = f"{class_count:,} classes, {_STORED_ROWS:,} rows of {_FEATURE_WIDTH} features"
        print(f"{method}, {sizes}, {_CALLERS} callers", flush=True)
        _report(
            "registrations with no callers", *_register_each(client, "idle", prototypes[class_count:][:_WARM_UP], row)
        )
        # The callers have a process of their own, or the timed calls would wait for them in this one.
        context = multiprocessing.get_context("spawn")
        pipe, callers_end = context.Pipe()
        callers = context.Process(target=_classify_until_stopped, args=(server.address, row, callers_end), daemon=True)
        callers.start()
        callers_end.close()
        pipe.recv()
        process = psutil.Process(server.pid)
        _register_each(client, "warm-up", prototypes[class_count + _WARM_UP : -_REGISTRATIONS], row)
        before = _settled_mebibytes(process)
        milliseconds, failed = _register_each(client, "timed", prototypes[-_REGISTRATIONS:], row)
        after = _settled_mebibytes(process)
        pipe.send("stop")
        call_milliseconds, failed_calls = pipe.recv()
        callers.join()
        _report("registrations, each until its class was predicted", milliseconds, failed)
        _report("classifications beside them", call_milliseconds, failed_calls)
        print(f"  resident: {before} MiB after warm-up, {after} MiB at the end, {_peak_mebibytes(process)} MiB at peak")


def _prepare(client: Client, method: str, prototypes: Floats, random: np.random.Generator) -> Floats:
    """Train on the first classes, register the rest, and return a row to classify."""
    classes = [(f"class {index}", prototype) for index, prototype in enumerate(prototypes)]
    seen_count = min(_SEEN_CLASSES, len(classes))
    means = (prototypes[:seen_count] - 0.5) @ random.standard_normal((_PROTOTYPE_WIDTH, _FEATURE_WIDTH), np.float32)

    def upload(rows_a_class: int) -> Floats:
        labels = np.arange(seen_count).repeat(rows_a_class)
        features = np.maximum(means[labels] + 5 * random.standard_normal((len(labels), _FEATURE_WIDTH), np.float32), 0)
        client.upload_samples(_NAME, features, [classes[label][0] for label in labels])
        return features[:1].copy()

    client.create_classifier(_NAME, _FEATURE_WIDTH, _PROTOTYPE_WIDTH)
    client.register_classes(_NAME, dict(classes[:seen_count]))
    row = upload(_ROWS_A_CLASS)
    known = resolve(method).settings
    client.train(_NAME, method, settings={key: value for key, value in _BRIEF_TRAINING.items() if key in known})
    for start in range(seen_count, len(classes), _CLASSES_A_CALL):
        client.register_classes(_NAME, dict(classes[start : start + _CLASSES_A_CALL]))
    upload(_STORED_ROWS // seen_count - _ROWS_A_CLASS)
    return row


def _register_each(client: Client, prefix: str, prototypes: Floats, row: Floats) -> tuple[list[float], int]:
    """Return the milliseconds until each new class could be predicted, and the number that failed."""
    milliseconds = []
    for index, prototype in enumerate(prototypes):
        name, started = f"{prefix} {index}", time.perf_counter()
        try:
            client.register_classes(_NAME, {name: prototype})
            client.classify(_NAME, row, scope=[name])
        except ZslError:
            continue
        milliseconds.append(1000 * (time.perf_counter() - started))
    return milliseconds, len(prototypes) - len(milliseconds)


def _classify_until_stopped(address: str, row: Floats, pipe: "Connection[Any, Any]") -> None:
    """Classify without pause until told to stop, then send back the calls' times and the number that failed."""
    stopping, milliseconds, failures = Event(), list[float](), list[ZslError]()

    def call_repeatedly() -> None:
        with Client(address) as client:
            while not stopping.is_set():
                started = time.perf_counter()
                try:
                    client.classify(_NAME, row)
                    milliseconds.append(1000 * (time.perf_counter() - started))
                except ZslError as error:
                    failures.append(error)

    with ThreadPoolExecutor(_CALLERS) as pool:
        callers = [pool.submit(call_repeatedly) for _ in range(_CALLERS)]
        try:
            pipe.send("calling")
            pipe.recv()
        finally:
            stopping.set()
    for caller in callers:
        caller.result()
    pipe.send((milliseconds, len(failures)))


def _settled_mebibytes(process: psutil.Process) -> int:
    time.sleep(_TRIM_SECONDS)
    return int(process.memory_info().rss) >> 20


def _peak_mebibytes(process: psutil.Process) -> int:
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) >> 10


def _report(title: str, milliseconds: list[float], failed: int) -> None:
    median, p99 = np.percentile(milliseconds or [np.nan], [50, 99])
    print(f"  {len(milliseconds) + failed:,} {title}: {failed} failed; median {median:.1f} ms, p99 {p99:.1f} ms")
