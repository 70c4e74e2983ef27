"""Compares each job's estimated memory with the peak that its training child reaches. It needs Linux."""

import sqlite3
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.printing import print_table
from zslclient import Client
from zslclient.demo.local_server import local_server

_CLASSES_A_CALL = 5000
_POLL_SECONDS = 0.05
# How long a job searches or trains does not change its peak.
_NO_SEARCH = {"prototype_scaling": "unit", "kernel_width": 2, "ridge": 0.03, "shrinkage": 0.5, "uncertainty": 0.3}
_BRIEF = {"epochs": 2, "iterations": 3}
_BRIEF_PAPER = _BRIEF | {"classifier_epochs": 1}


@dataclass(frozen=True)
class _Shape:
    rows: int
    width: int  # with `words`, the default text encoder's
    seen: int
    unseen: int
    pool: int = 0
    shared_space: bool = False
    words: int = 0  # of each text, if the samples are texts

    def __str__(self) -> str:
        rows = f"texts of {self.words} words" if self.words else f"x {self.width}{', shared' * self.shared_space}"
        return f"{self.rows:,} {rows}, {self.seen:,} + {self.unseen:,} classes"


@dataclass(frozen=True)
class _Case:
    shape: _Shape
    method: str
    preset: str = "quick"
    settings: dict[str, Any] = field(default_factory=dict)
    pool: str | None = None

    def __str__(self) -> str:
        pool = f", pool of {self.shape.pool:,}" if self.pool else ""
        return f"{self.method}, {self.preset}: {self.shape}{pool}"


_SMALL = _Shape(1000, 64, 20, 5)
_MANY_SEEN = _Shape(40_000, 384, 8000, 0)
_MANY_UNSEEN = _Shape(10_000, 384, 100, 20_000, shared_space=True)
_MANY_ROWS = _Shape(400_000, 256, 50, 10)
_WIDE = _Shape(8000, 2048, 150, 50, pool=3000)
_POOLED = _Shape(20_000, 128, 400, 400, pool=40_000)
_SHORT_TEXTS = _Shape(200, 384, 10, 2, words=10)
# A later job on a shape is also scored against the live model.
_CASES = (
    _Case(_SMALL, "gaussian"),
    _Case(_SMALL, "f-clswgan", settings=_BRIEF),
    _Case(_MANY_SEEN, "auto"),
    _Case(_MANY_SEEN, "gaussian", settings=_NO_SEARCH),
    _Case(_MANY_UNSEEN, "auto"),
    _Case(_MANY_UNSEEN, "gaussian", settings=_NO_SEARCH),
    _Case(_MANY_ROWS, "gaussian", settings=_NO_SEARCH),
    _Case(_MANY_ROWS, "dem", settings=_BRIEF),
    _Case(_WIDE, "auto"),
    _Case(_WIDE, "f-clswgan+hars+lsa", settings=_BRIEF),
    _Case(_WIDE, "f-clswgan", "paper-cub", _BRIEF_PAPER),
    _Case(
        _WIDE, "tf-vaegan", "paper-cub", _BRIEF_PAPER | {"synthetic_rows": 100, "zsl_synthetic_rows": 100}, "unlabeled"
    ),
    _Case(_WIDE, "gaussian", settings=_NO_SEARCH),
    _Case(_POOLED, "auto", pool="unlabeled"),
    _Case(_POOLED, "gaussian+harst", settings=_NO_SEARCH | {"harst.rounds": 2}, pool="unlabeled-unseen"),
    _Case(_SHORT_TEXTS, "auto+tune", settings={"tune.epochs": 2, "tune.require_gain": False}),
    _Case(_SHORT_TEXTS, "gaussian", settings=_NO_SEARCH),
    _Case(_Shape(600, 384, 20, 2, words=100), "auto+tune", settings={"tune.epochs": 1, "tune.require_gain": False}),
)


def run(only: Sequence[str]) -> bool:
    """Return whether every estimate covered its peak."""
    ratios = []
    with (
        tempfile.TemporaryDirectory() as folder,
        local_server(Path(folder)) as server,
        Client(server.address) as client,
    ):
        while not client.list_workers():
            time.sleep(_POLL_SECONDS)
        filled = cache(lambda shape: _fill(client, shape))

        def measured() -> Iterator[Sequence[str]]:
            for case in (case for case in _CASES if not only or any(words in str(case) for words in only)):
                name = filled(case.shape)
                job = client.submit_job(name, case.method, preset=case.preset, settings=case.settings, pool=case.pool)
                peak = _peak_bytes(psutil.Process(server.pid))
                client.wait_for_job(name, job.id)
                with closing(sqlite3.connect(next(Path(folder).glob("*.sqlite3")))) as database:
                    (estimate,) = database.execute("SELECT memory FROM jobs WHERE id = ?", [job.id]).fetchone()
                ratios.append(estimate / peak)
                yield str(case), f"{estimate >> 20:,}", f"{peak >> 20:,}", f"{ratios[-1]:.2f}"

        print_table("A job's memory, in MiB", ["job (seen + unseen classes)", "estimate", "peak", "ratio"], measured())
    return all(ratio >= 1 for ratio in ratios)


def _fill(client: Client, shape: _Shape) -> str:
    name, random, count = str(shape), np.random.default_rng(0), shape.seen + shape.unseen
    names = np.array([f"class {index}" for index in range(count)])
    labels = {"train": np.arange(shape.rows) % shape.seen, "test": random.integers(count, size=shape.rows // 10)}
    if shape.words:
        words = np.array(
            ["".join(letters) for letters in random.choice(list("aeilnorst"), (count, 30, 3)).reshape(-1, 3)]
        )
        client.create_classifier(name, encoder="text")
        client.register_classes(name, names.tolist())
        for split, part in labels.items():
            texts = [" ".join(random.choice(words.reshape(count, -1)[label], shape.words)) for label in part]
            client.upload_texts(name, texts, names[part].tolist(), split=split)
        return name
    prototypes = random.standard_normal(
        (count, shape.width if shape.shared_space else min(shape.width, 384)), np.float32
    )
    means = np.resize(prototypes.T, (shape.width, count)).T
    client.create_classifier(name, shape.width, prototypes.shape[1], shared_space=shape.shared_space)
    for start in range(0, count, _CLASSES_A_CALL):
        some = slice(start, start + _CLASSES_A_CALL)
        client.register_classes(name, dict(zip(names[some].tolist(), prototypes[some], strict=True)))
    labels |= {"unlabeled": random.integers(shape.seen, count, size=shape.pool)} if shape.pool else {}
    for split, part in labels.items():
        rows = means[part] + 3 * random.standard_normal((len(part), shape.width), np.float32)
        client.upload_samples(name, rows, None if split == "unlabeled" else names[part].tolist(), split=split)
    return name


def _peak_bytes(server: psutil.Process) -> int:
    """Wait for the next training child to come and go. The kernel keeps its peak, so polling misses none."""
    peak, child = 0, None
    while child is None:
        time.sleep(_POLL_SECONDS)
        with suppress(psutil.NoSuchProcess):
            child = next((one for one in server.children(True) if "zslserver.jobs.attempt" in one.cmdline()), None)
    with suppress(OSError, IndexError):  # it has ended
        while True:
            peak = int(Path(f"/proc/{child.pid}/status").read_text().split("VmHWM:")[1].split()[0]) << 10
            time.sleep(_POLL_SECONDS)
    return peak
