"""One data set's runs, each made once and then read from a folder."""

import hashlib
import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO

import numpy as np

import zslengine
from benchmarks.accuracy.runs import Figures, Run, measure
from zslclient.files.readers.packs import read_pack
from zslclient.files.readers.xlsa17 import read_xlsa17
from zslengine import InvalidInputError, Monitor
from zslengine.methods.catalogue import resolve
from zslengine.monitor import Checkpoints

_CHECKPOINT_SECONDS = 120


class Study:
    def __init__(self, path: Path, preset: str, device: str, folder: Path) -> None:
        self.name = path.stem
        self.dataset = dataset = read_xlsa17(path) if path.is_dir() else read_pack(path)
        if len(dataset.lists["test_unseen"]) == 0:
            raise InvalidInputError(f"{path} has no rows in test_unseen; zero-shot accuracy needs some")
        self.seen = np.isin(np.arange(len(dataset.class_names)), dataset.labels[dataset.lists["trainval"]])
        self.preset, self._device, self._folder = preset, device, folder
        content = hashlib.sha256(json.dumps([dataset.class_names, dataset.shared_space]).encode())
        for array in (dataset.features, dataset.labels, dataset.prototypes, *dataset.lists.values()):
            content.update(np.ascontiguousarray(array).data)
        # A run of another engine says nothing of this one.
        for source in sorted(Path(zslengine.__file__).parent.rglob("*.py")):
            content.update(source.read_bytes())
        self._content = content.hexdigest()
        folder.mkdir(parents=True, exist_ok=True)

    def figures(self, run: Run) -> Figures:
        path = self._path(run)
        if not path.exists():
            self._measure(run, run, path)
        return dict(json.loads(path.read_bytes()))

    def variant(self, run: Run) -> Figures:
        """Return an untimed run's figures. It reuses its base's calibration, which is the same under any boost."""
        path = self._path(run)
        if not path.exists():
            path = path.with_suffix(".variant.json")
        if not path.exists():
            base = self.figures(Run(run.method.split("+")[0], seed=run.seed))
            self._measure(run, replace(run, settings=base["chosen"] | run.settings), path)
        return dict(json.loads(path.read_bytes()))

    def _path(self, run: Run) -> Path:
        resolved = replace(run, settings=resolve(run.method, self.preset, run.settings).settings)
        key = json.dumps([self._content, self._device, asdict(resolved)], sort_keys=True)
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"

    def _measure(self, run: Run, actual: Run, path: Path) -> None:
        if run.pool not in ("", "test-unseen", "test"):
            raise InvalidInputError(f"the pool is {run.pool!r}; use test-unseen or test")
        print(f"training {self.name} {run.method} {run.pool} {run.settings or ''} seed {run.seed}", file=sys.stderr)
        checkpoint = path.with_suffix(".npz")
        saved = dict(np.load(checkpoint)) if checkpoint.exists() and not run.watch_rounds else {}
        checkpoints = Checkpoints(
            saved,
            lambda arrays: _write_whole(checkpoint, lambda file: np.savez(file, allow_pickle=False, **arrays)),
            _CHECKPOINT_SECONDS,
        )
        recipe = resolve(actual.method, self.preset, actual.settings)
        recipe.check_possible(
            int(self.seen.sum()),
            len(self.seen),
            self.dataset.shared_space,
            has_pool=bool(run.pool) and not run.revealed_classes,
        )
        figures = measure(self.dataset, actual, recipe, self._device, Monitor(checkpoints=checkpoints))
        if saved:
            figures["seconds"] = None  # only a part of the run was timed
        _write_whole(path, lambda file: file.write(json.dumps(figures).encode()))
        checkpoint.unlink(missing_ok=True)


def _write_whole(path: Path, write: Callable[[IO[bytes]], object]) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        write(file)
    Path(file.name).replace(path)
