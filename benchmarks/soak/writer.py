"""Random writes of every kind, to one classifier after another."""

import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from random import Random
from typing import Any

import numpy as np

from benchmarks.soak.calls import RefusalError
from benchmarks.soak.fleet import Fleet
from benchmarks.soak.ledger import Ledger, matrix
from benchmarks.soak.model import CORRECTION, Class, Model, Sample
from benchmarks.soak.tally import BreachError, Tally, expect
from zslapi.v1.classifiers_pb2 import SPLIT_TEST, SPLIT_TRAIN, SPLIT_UNLABELED

_WIDTHS = (16, 16, 1024)  # at the last, a large upload takes more than one chunk
_PROTOTYPE_WIDTH = 8
_FEWEST_CLASSES, _MOST_CLASSES = 8, 24
_IDS = [f"sample {number}" for number in range(400)]  # so most uploads replace some
_ROWS_A_MESSAGE = 64
_STEPS_A_CLASSIFIER = 400
_JOB_SECONDS = 180
_SETTINGS = {"prototype_scaling": "unit", "kernel_width": 2, "ridge": 0.03, "shrinkage": 0.5, "uncertainty": 0}


class Writer:
    def __init__(self, name: str, fleet: Fleet, tally: Tally, seed: str) -> None:
        self._name, self._fleet, self._tally = name, fleet, tally
        self._random, self._numbers = Random(seed), count()
        self._generator = np.random.default_rng(self._random.getrandbits(64))
        self._steps: dict[Callable[[], object], float] = {
            self._register: 4,
            self._rename: 2,
            self._remove: 3,
            self._upload: 6,
            self._label: 4,
            self._delete: 3,
            self._undo: 3,
            self._correct: 3,
            self._train: 1.5,
            self._cancel: 0.2,
            self._promote: 1.5,
            self._delete_version: 2,
            self._check: 5,
        }
        self._create()

    def step(self) -> None:
        """After a breach the model can no longer be trusted, so the classifier is replaced."""
        (step,) = self._random.choices([*self._steps], [*self._steps.values()])
        try:
            step()
            if self._random.random() > 1 / _STEPS_A_CLASSIFIER:
                return
            self._check()
        except BreachError as error:
            self._tally.breach(f"{self._name}, in {step.__name__.strip('_')}: {error}")
        self.delete_classifier()
        self._create()

    def finish(self) -> None:
        deadline = time.monotonic() + _JOB_SECONDS
        while self.ledger.open_jobs:
            expect(time.monotonic() < deadline, f"jobs {[*self.ledger.open_jobs]} never ended")
            time.sleep(0.5)
            self.ledger.check_jobs_and_versions()
        self._check()

    def delete_classifier(self) -> None:
        self.ledger.is_closed = True
        self.ledger.send("DeleteClassifier", {"classifier": self._name})

    @property
    def _model(self) -> Model:
        return self.ledger.model

    def _create(self) -> None:
        width = self._random.choice(_WIDTHS)
        self.ledger = Ledger(self._name, width, self._fleet, self._tally, str(self._random.random()))
        self._mixing = self._generator.normal(size=(_PROTOTYPE_WIDTH, width))
        classifier = {"name": self._name, "feature_width": width, "prototype_width": _PROTOTYPE_WIDTH}
        self.ledger.send("CreateClassifier", {"classifier": classifier})
        self._tally.count("classifiers")
        self._register(_FEWEST_CLASSES)
        self._upload(SPLIT_TRAIN, 80)
        self._train()

    def _register(self, size: int = 0) -> None:
        if len(self._model.class_keys()) < _MOST_CLASSES:
            shape = size or self._random.randint(1, 3), _PROTOTYPE_WIDTH
            prototypes = self._generator.standard_normal(shape, np.float32).tolist()
            added, after = [Class(self._new_name(), tuple(row)) for row in prototypes], self._model.copy()
            after.classes += added
            classes = [{"name": entry.name, "prototype": entry.prototype} for entry in added]
            self.ledger.write("RegisterClasses", {"classes": classes}, expected=after)

    def _rename(self) -> None:
        key, name, after = self._random.choice(self._model.class_keys()), self._new_name(), self._model.copy()
        after.classes[key] = after.classes[key]._replace(name=name)
        self.ledger.write(
            "ChangeClasses", {"changes": [{"name": self._label_of(key), "new_name": name}]}, expected=after
        )

    def _remove(self) -> None:
        if len(keys := self._model.class_keys()) > _FEWEST_CLASSES:
            key, other = self._random.sample(keys, 2)
            heir, after = self._random.choice((other, None)), self._model.copy()
            after.remove_class(key, heir)
            change = {"name": self._label_of(key), "remove": True, "merge_into": self._label_of(heir)}
            self.ledger.write("ChangeClasses", {"changes": [change]}, expected=after)

    def _upload(self, split: int = 0, size: int = 0) -> None:
        split = split or self._random.choice((SPLIT_TRAIN, SPLIT_TRAIN, SPLIT_TEST, SPLIT_UNLABELED))
        ids = self._random.sample(_IDS, size or self._random.choice((1, 5, 5, 20, 20, 20, 300)))
        rows, keys = self._rows(len(ids))
        has_labels, after = split != SPLIT_UNLABELED, self._model.copy()
        after.store(_samples(ids, rows, split, [key if has_labels else None for key in keys]))
        labels, requests = [*map(self._label_of, keys)] * has_labels, list[dict[str, Any]]()
        for start in range(0, len(ids), _ROWS_A_MESSAGE):
            part = slice(start, start + _ROWS_A_MESSAGE)
            block = {"split": split, "features": matrix(rows[part]), "labels": labels[part], "ids": ids[part]}
            requests.append({"samples": block})
        self.ledger.write("UploadSamples", *requests, {"finish": True}, expected=after)

    def _label(self) -> None:
        """Each label is another than the sample has, so that the call is always a step to undo."""
        choices, samples, after = [*self._model.class_keys(), None], self._model.samples, self._model.copy()
        if keys := {
            id_: self._random.choice([key for key in choices if key != samples[id_].class_key]) for id_ in self._ids()
        }:
            after.label(keys)
            changes = [
                {"id": id_} | ({"unlabel": True} if key is None else {"label": self._label_of(key)})
                for id_, key in keys.items()
            ]
            self.ledger.write("ChangeSamples", {"changes": changes}, expected=after)

    def _delete(self) -> None:
        if ids := self._ids():
            (after := self._model.copy()).delete(ids)
            self.ledger.write(
                "ChangeSamples", {"changes": [{"id": id_, "delete": True} for id_ in ids]}, expected=after
            )

    def _undo(self) -> None:
        for _ in range(min(self._random.choice((1, 1, 1, 2, 10)), len(self._model.undo_steps))):
            (after := self._model.copy()).undo()
            self.ledger.write("Undo", {}, expected=after)

    def _correct(self) -> None:
        (rows, _), key = self._rows(1), self._random.choice(self._model.class_keys())
        (after := self._model.copy()).store(_samples([CORRECTION], rows, SPLIT_TRAIN, [key]))
        features, label = matrix(rows), self._label_of(key)
        reply = self.ledger.write("Correct", {"features": features, "labels": [label]}, expected=after)
        self._model.learn_id(CORRECTION, reply.ids[0])
        if reply.version and (server := self.ledger.wrote_on):
            answer = self.ledger.caller.call(
                "Classify", {"classifier": self._name, "features": features}, server=server
            )
            if self.ledger.caller.last_server is server:
                expect(any(answer.corrected) and answer.class_names == [label], "a correction had no effect")

    def _train(self) -> None:
        labels, after = self._model.training_labels(), self._model.copy()
        if self.ledger.open_jobs or len(set(labels)) < 4 or len(labels) < 30:
            return
        recipe = {"method": "gaussian", "settings": _SETTINGS}
        has_pool = any(sample.split == SPLIT_UNLABELED for sample in self._model.samples.values())
        if self._random.random() < 0.5 and has_pool and set(self._model.class_keys()) - set(labels):
            # It saves a checkpoint in each round.
            recipe = {"method": "gaussian+harst", "pool": "unlabeled", "settings": _SETTINGS | {"harst.rounds": 10}}
        after.job_count += 1
        request = {"recipe": recipe, "unpromoted": self._random.random() < 0.2}
        self.ledger.open_jobs[self.ledger.write("SubmitJob", request, expected=after).job.id] = len(labels)

    def _cancel(self) -> None:
        for job_id in list(self.ledger.open_jobs):
            with suppress(RefusalError):  # it may just have ended
                job = self.ledger.caller.call("CancelJob", {"classifier": self._name, "job_id": job_id}).job
                self.ledger.note_end_of(job)

    def _promote(self) -> None:
        if self.ledger.versions:
            self.ledger.write("PromoteVersion", {"version": self._random.choice(sorted(self.ledger.versions))})

    def _delete_version(self) -> None:
        if old := sorted(number for number in self.ledger.versions if number < self.ledger.live):
            self.ledger.write("DeleteVersion", {"version": (number := self._random.choice(old))})
            self.ledger.versions.remove(number)
            self.ledger.deleted_versions.add(number)

    def _check(self) -> None:
        self.ledger.check_contents()
        self.ledger.check_jobs_and_versions()
        self.ledger.check_an_old_version()

    def _new_name(self) -> str:
        return f"class {next(self._numbers)}"

    def _label_of(self, key: int | None) -> str:
        return "" if key is None else self._model.classes[key].name

    def _ids(self) -> list[str]:
        return self._random.sample([*self._model.samples], min(len(self._model.samples), self._random.randint(1, 12)))

    def _rows(self, size: int) -> tuple[np.ndarray, list[int]]:
        """Rows near their classes. The newest two classes get none, so that some are unseen."""
        keys = self._random.choices(self._model.class_keys()[:-2], k=size)
        means = np.array([self._model.classes[key].prototype for key in keys]) @ self._mixing
        return (means + self._generator.normal(size=means.shape)).astype("<f4"), keys


def _samples(ids: list[str], rows: np.ndarray, split: int, keys: list[int | None]) -> dict[str, Sample]:
    return {id_: Sample(hash(row.tobytes()), split, key) for id_, row, key in zip(ids, rows, keys, strict=True)}
