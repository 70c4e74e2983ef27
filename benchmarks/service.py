"""Trains and classifies a real data set through a real server, and reports accuracy, time, agreement and memory."""

import json
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import psutil

from zslclient import Client, Version, import_dataset
from zslclient.demo.local_server import local_server
from zslclient.files.readers.dataset import Dataset
from zslclient.files.readers.packs import read_pack
from zslengine import TrainingData, train
from zslengine.arrays import Floats, Indexes, class_balanced_weights

_SINGLE_ROWS = 200


@dataclass(frozen=True)
class _Trial:
    client: Client
    pack: Dataset
    folder: Path
    method: str
    seed: int

    def train(self, name: str, **changes: Any) -> tuple[Version, float]:
        """Import the pack with some arrays replaced, and train. The seconds run from submission to a live version."""
        pack, path = self.pack, self.folder / "pack.npz"
        keys = ("features", "labels", "class_names", "prototypes", "shared_space")
        np.savez(path, allow_pickle=False, **({key: getattr(pack, key) for key in keys} | dict(pack.lists) | changes))
        import_dataset(self.client, name, path)
        started = time.perf_counter()
        return self.client.train(name, self.method, seed=self.seed), time.perf_counter() - started

    def probabilities(self, name: str, rows: Floats) -> Floats:
        """Classify on the server. The columns are in the order of the pack's classes."""
        positions = {class_name: position for position, class_name in enumerate(self.pack.class_names)}
        result = self.client.classify(name, rows, top_k=len(positions))
        probabilities = np.zeros_like(result.probabilities)
        np.put_along_axis(probabilities, np.vectorize(positions.get)(result.labels), result.probabilities, axis=1)
        return probabilities


def run(path: Path, methods: Sequence[str], seed: int) -> None:
    pack = read_pack(path)
    with (
        tempfile.TemporaryDirectory() as folder,
        local_server(Path(folder)) as server,
        Client(server.address) as client,
    ):
        for method in methods:
            print(f"{method}, seed {seed}")
            trial = _Trial(client, pack, Path(folder), method, seed)
            version, seconds = trial.train("whole")
            assert version.metrics is not None
            figures = ", ".join(f"{key.upper()} {getattr(version.metrics, key):.1f}" for key in ("t1", "u", "s", "h"))
            print(f"  {figures}; trained in {seconds:.1f} s")
            _report_agreement(trial)
            _report_shuffled_test_labels(trial)
            _report_classes_registered_later(trial)
            for classifier in client.list_classifiers():
                client.delete_classifier(classifier.name)
        _report_memory(psutil.Process(server.pid))


def _report_agreement(trial: _Trial) -> None:
    pack, path = trial.pack, trial.folder / "whole.onnx"
    rows = pack.features[np.concatenate([pack.lists["test_seen"], pack.lists["test_unseen"]])].astype(np.float32)
    served = trial.probabilities("whole", rows)
    trial.client.export_onnx("whole", path)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    assert json.loads(session.get_modelmeta().custom_metadata_map["class_names"]) == pack.class_names
    exported = session.run(["probabilities"], {"features": rows})[0]
    _compare("export against server", exported, served)

    training = pack.lists["trainval"]
    data = TrainingData(
        pack.features[training],
        pack.labels[training],
        pack.class_names,
        pack.prototypes,
        shared_space=pack.shared_space,
    )
    _compare("export against engine", exported, train(data, trial.method, seed=trial.seed).model.predict_proba(rows))
    picks = np.random.default_rng(0).permutation(len(rows))[:_SINGLE_ROWS]
    alone = np.concatenate([trial.probabilities("whole", rows[[pick]]) for pick in picks])
    _compare("alone against in a batch", alone, served[picks])


def _compare(title: str, left: Floats, right: Floats) -> None:
    changed = int((left.argmax(axis=1) != right.argmax(axis=1)).sum())
    print(f"  {title}: at most {np.abs(left - right).max():.1e} apart; {changed} of {len(left)} labels differ")


def _report_shuffled_test_labels(trial: _Trial) -> None:
    labels, random = trial.pack.labels.copy(), np.random.default_rng(0)
    for key in ("test_seen", "test_unseen"):
        labels[trial.pack.lists[key]] = random.permutation(labels[trial.pack.lists[key]])
    trial.train("shuffled", labels=labels)
    rows = trial.pack.features[trial.pack.lists["test_unseen"]]
    _compare(
        "test labels shuffled against not", trial.probabilities("shuffled", rows), trial.probabilities("whole", rows)
    )


def _report_classes_registered_later(trial: _Trial) -> None:
    pack = trial.pack
    seen, names = np.unique(pack.labels[pack.lists["trainval"]]), np.array(pack.class_names)
    trial.train(
        "late",
        labels=np.searchsorted(seen, pack.labels).clip(max=len(seen) - 1),  # unseen rows are in no list
        class_names=names[seen],
        prototypes=pack.prototypes[seen],
        test_unseen=np.empty(0, int),
    )
    unseen = np.setdiff1d(np.arange(len(names)), seen)
    started = time.perf_counter()
    trial.client.register_classes("late", dict(zip(names[unseen].tolist(), pack.prototypes[unseen], strict=True)))
    milliseconds = 1000 * (time.perf_counter() - started)
    rows: Indexes = pack.lists["test_unseen"]
    hits = trial.client.classify("late", pack.features[rows], scope="unseen").labels[:, 0] == names[pack.labels[rows]]
    t1 = 100 * class_balanced_weights(pack.labels[rows]) @ hits
    print(f"  {len(unseen)} unseen classes registered after training, in {milliseconds:.0f} ms: T1 {t1:.1f}")


def _report_memory(process: psutil.Process) -> None:
    has_torch = any("libtorch" in region.path for region in process.memory_maps())
    peak = next(line for line in Path(f"/proc/{process.pid}/status").read_text().splitlines() if "VmHWM" in line)
    print(
        f"serving process: {process.memory_info().rss >> 20} MiB resident, {int(peak.split()[1]) >> 10} MiB at peak; "
        f"torch is {'loaded' if has_torch else 'not loaded'}"
    )
