"""Random changes of every kind, checked against a simple reference that works in memory."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import count
from random import Random

import numpy as np

from tests.server import data
from tests.server.calls import Calls
from tests.server.data import ROWS, WORLD
from tests.server.stored import expire_undo, stored_samples
from zslapi.v1.classifiers_pb2 import SPLIT_TEST, SPLIT_TRAIN, SPLIT_UNLABELED
from zslengine import TrainingData, train
from zslengine.model.classes import Classes
from zslengine.model.model import Model
from zslengine.model.updating import record_with_examples
from zslserver.store.sweeping.sweeper import sweep

STEPS = 80
SETTINGS = data.QUICK_GAUSSIAN | {"ridge": 1}
SPLIT_NAMES = {SPLIT_TRAIN: "train", SPLIT_TEST: "test", SPLIT_UNLABELED: "unlabeled"}
# The rows whose answers are checked are never stored, or they would be corrections.
STORABLE = WORLD.features.copy()
STORABLE[WORLD.test[::10]] = WORLD.features[WORLD.test[::10] - 1]


@dataclass(frozen=True, eq=False)
class ExpectedClass:
    """Any change to a class or to its examples replaces this object, so identity shows what is unchanged."""

    name: str
    prototype: np.ndarray


@dataclass(frozen=True, eq=False)
class ExpectedSample:
    split: int
    class_id: int | None
    row: np.ndarray


@dataclass
class ExpectedModel:
    model: Model
    trained: dict  # by class id: prototype, seen and record
    scarce: dict  # by class id: the record without examples
    records: dict = field(default_factory=dict)  # by ExpectedClass

    def is_seen(self, class_id):
        return class_id in self.trained and self.trained[class_id][1]

    def is_fixed(self, class_id):
        return self.is_seen(class_id) and class_id not in self.scarce

    def with_classes(self, classes):
        names, prototypes = zip(*((entry.name, entry.prototype) for entry in classes.values()), strict=True)
        seen, records = np.array([*map(self.is_seen, classes)]), np.array([*map(self.records.get, classes.values())])
        return Model(self.model.core, Classes(names, np.array(prototypes), seen, records))


class RandomChanges:
    """Each method but `check` does one random thing, to the server and to the reference."""

    def __init__(self, server, seed):
        self.random, self.numbers, self.class_ids = Random(seed), count(), count(1)
        self.calls = Calls(server, data.new_name())
        server.client.create_classifier(self.calls.name, data.WIDTH, data.PROTOTYPE_WIDTH)
        self.classes, self.last_names, self.samples, self.versions, self.jobs = {}, {}, {}, {}, []
        self.live = self.last = 0
        for name, prototype in list(WORLD.classes().items())[:12]:
            self.classes[next(self.class_ids)] = ExpectedClass(name, prototype)
        server.client.register_classes(
            self.calls.name, {entry.name: entry.prototype for entry in self.classes.values()}
        )
        rows = WORLD.trainval[WORLD.labels[WORLD.trainval] < 12][:54]
        self._upload(SPLIT_TRAIN, WORLD.features[rows], (WORLD.labels[rows] + 1).tolist(), list(map(str, rows)))

    def upload(self):
        split, size = self.random.choice(list(SPLIT_NAMES)), self.random.randint(1, 4)
        class_ids = [None] * size if split == SPLIT_UNLABELED else self.random.choices(list(self.classes), k=size)
        self._upload(split, self._rows(size), class_ids, self._sample_ids(size))

    def change_classes(self):
        chosen = self.random.sample(list(self.classes), self.random.randint(1, 3))
        changes, touched, added, merges, renamed = [], set(), {}, {}, {}
        example_ids = self._sample_ids(6)
        for class_id in chosen:
            old = self.classes[class_id]
            kinds = ["create", "rename", "prototype", "examples"] + ["remove", "merge"] * (len(self.classes) > 11)
            kind, change = self.random.choice(kinds), {"name": old.name}
            if kind in ("remove", "merge"):
                change["remove"] = True
                self.last_names[class_id] = self.classes.pop(class_id).name
                if kind == "merge":
                    merges[class_id] = self.random.choice([other for other in self.classes if other not in chosen])
                    change["merge_into"] = self.classes[merges[class_id]].name
                changes.append(change)
                continue
            name, prototype = old.name, old.prototype
            if kind in ("create", "rename"):
                name = change["name" if kind == "create" else "new_name"] = f"class +{next(self.numbers)}"
            if kind in ("create", "prototype"):
                prototype = change["prototype"] = np.float32([self.random.gauss() for _ in prototype])
            if kind == "create":
                class_id, change["create"] = next(self.class_ids), True
            if kind == "examples" or self.random.random() < 0.3:
                change |= {"examples": self._rows(2), "example_ids": [example_ids.pop(), example_ids.pop()]}
                for sample_id, row in zip(change["example_ids"], change["examples"], strict=True):
                    added[sample_id] = ExpectedSample(SPLIT_TRAIN, class_id, row)
            self.classes[class_id] = ExpectedClass(name, prototype)
            renamed |= {class_id: old} if kind == "rename" else {}
            changes.append(change)
        for sample_id, sample in list(self.samples.items()):
            if sample.class_id in merges:
                touched |= self._set(sample_id, replace(sample, class_id=merges[sample.class_id]))
        for sample_id, sample in added.items():
            touched |= self._set(sample_id, None) | self._set(sample_id, sample)
        self._touch(touched)
        if self.live:
            model = self.versions[self.live][0]
            for class_id in renamed.keys() - touched:
                model.records[self.classes[class_id]] = model.records[renamed[class_id]]
            self._publish(model)
        assert self.calls.change(*changes).version == self.live

    def change_samples(self):
        changes, touched = [], set()
        for sample_id in self.random.sample(list(self.samples), 3):
            old, class_id = self.samples[sample_id], self.random.choice(list(self.classes))
            labelled = replace(old, class_id=class_id, split=SPLIT_TEST if old.split == SPLIT_TEST else SPLIT_TRAIN)
            change, new = self.random.choice(
                [({"label": self.classes[class_id].name}, labelled)] * 2
                + [({"unlabel": True}, replace(old, class_id=None, split=SPLIT_UNLABELED)), ({"delete": True}, None)]
            )
            changes.append({"id": sample_id} | change)
            if new is None or (new.split, new.class_id) != (old.split, old.class_id):
                touched |= self._set(sample_id, new)
        touched, updated = self._touch(touched), []
        if self.live:
            model = self.versions[self.live][0]
            if updated := [self.classes[class_id].name for class_id in touched if not model.is_fixed(class_id)]:
                self._publish(model)
        reply = self.calls.edit(*changes)
        assert (reply.version, reply.updated_classes) == (self.live, updated)

    def submit(self):
        job = self.calls.submit(unpromoted=self.random.random() < 0.4, settings=SETTINGS)
        self.jobs.append((job, dict(self.classes), list(self.samples.values())))

    def finish_job(self):
        if not self.jobs:
            return
        job, classes, samples = self.jobs.pop(self.random.randrange(len(self.jobs)))
        samples = [sample for sample in samples if sample.split == SPLIT_TRAIN and sample.class_id in classes]
        classes = dict(sorted(classes.items()))
        names, prototypes = [entry.name for entry in classes.values()], [entry.prototype for entry in classes.values()]
        labels = [classes[sample.class_id].name for sample in samples]
        model = train(
            TrainingData([sample.row for sample in samples], labels, names, prototypes), "gaussian", settings=SETTINGS
        ).model
        trained = dict(
            zip(classes, zip(prototypes, model.classes.seen, model.classes.records, strict=True), strict=True)
        )
        scarce = dict(zip(model.core.scarce_names, model.core.scarce_records, strict=True))
        scarce = {class_id: scarce[entry.name] for class_id, entry in classes.items() if entry.name in scarce}
        self._publish(
            ExpectedModel(model, trained, scarce, dict(zip(classes.values(), model.classes.records, strict=True))),
            live=not job.unpromoted,
        )
        assert self.calls.finish(job) == self.last

    def promote(self):
        if self.versions:
            number = self.random.choice(list(self.versions))
            model, old_classes = self.versions[number]
            unchanged = old_classes.keys() == self.classes.keys() and all(
                entry is old_classes[class_id]
                or (
                    model.is_fixed(class_id)
                    and entry.name == old_classes[class_id].name
                    and entry.prototype is old_classes[class_id].prototype
                )
                for class_id, entry in self.classes.items()
            )
            self._add_missing_records(model)
            if number == self.last and unchanged:
                self.live = number
            else:
                self._publish(model)
            assert self.calls.ask("PromoteVersion", version=number).version == self.live

    def roll_back(self):
        if self.versions:
            number = self.random.choice(list(self.versions))
            model, old_classes = self.versions[number]
            dropped = {
                class_id: entry.name for class_id, entry in sorted(self.classes.items()) if class_id not in old_classes
            }
            restored = [entry.name for class_id, entry in sorted(old_classes.items()) if class_id not in self.classes]
            self.last_names |= dropped
            self.classes = {
                key: entry if self.classes.get(key) is entry else replace(entry) for key, entry in old_classes.items()
            }
            model.records |= {entry: model.records[old_classes[class_id]] for class_id, entry in self.classes.items()}
            self._publish(model)
            reply = self.calls.ask("RollBackVersion", version=number)
            assert (reply.version, reply.dropped_classes, reply.restored_classes) == (
                self.live,
                [*dropped.values()],
                restored,
            )

    def prune(self):
        keep = self.random.randint(1, 6)
        deleted = [number for number in list(self.versions)[:-keep] if number != self.live]
        self.versions = {number: version for number, version in self.versions.items() if number not in deleted}
        assert self.calls.ask("PruneVersions", keep=keep).deleted_count == len(deleted)
        sweep(self.calls.server.database)

    def erase(self):
        """Whatever is gone goes for good, but for what the open jobs train on."""
        server, name = self.calls.server, self.calls.name
        expire_undo(server, name)
        server.erase(name)
        listed = self.calls.samples(with_features=True)
        assert [sample.features for sample in listed] == [sample.row.tobytes() for sample in self.samples.values()]
        if not self.jobs:
            assert stored_samples(server, name) == (len(self.samples), len(self.samples))

    def check(self):
        classifier, classes, samples = self.calls.state()
        names = self.last_names | {class_id: entry.name for class_id, entry in self.classes.items()} | {None: ""}
        assert [(listed.id, listed.name, listed.prototype) for listed in classes] == [
            (class_id, entry.name, entry.prototype.tolist()) for class_id, entry in sorted(self.classes.items())
        ]
        assert [(sample.id, sample.split, sample.label, sample.class_removed) for sample in samples] == [
            (sample_id, sample.split, names[sample.class_id], sample.class_id not in (None, *self.classes))
            for sample_id, sample in self.samples.items()
        ]
        counts = Counter(sample.split for sample in self.samples.values())
        assert [getattr(classifier, f"{name}_count") for name in SPLIT_NAMES.values()] == [
            counts[split] for split in SPLIT_NAMES
        ]
        assert (classifier.class_count, classifier.live_version) == (len(self.classes), self.live)
        assert [
            (version.number, version.class_count, version.unseen_count)
            for version in self.calls.ask("ListVersions").versions
        ] == [
            (number, len(classes), sum(not model.is_seen(class_id) for class_id in classes))
            for number, (model, classes) in reversed(self.versions.items())
        ]
        if self.live:
            data.assert_same_answers(self.calls.answers(), self._answers(self.live))
        if self.versions:
            number = self.random.choice(list(self.versions))
            data.assert_same_answers(self.calls.answers(number), self._answers(number))

    def _rows(self, size):
        return STORABLE[self.random.sample(range(len(STORABLE)), size)]

    def _sample_ids(self, size):
        """Some of them replace a sample."""
        return self.random.sample([*self.samples][-8:] + [f"row {next(self.numbers)}" for _ in range(12)], size)

    def _upload(self, split, rows, class_ids, ids):
        labels = [self.classes[class_id].name for class_id in class_ids if class_id]
        message = data.upload_message(self.calls.name, rows, finish=True, split=split, labels=labels, ids=ids)
        self.calls.server.classifiers.UploadSamples(iter([message]))
        for sample_id, class_id, row in zip(ids, class_ids, rows, strict=True):
            self._set(sample_id, None)
            self._set(sample_id, ExpectedSample(split, class_id, row))

    def _set(self, sample_id, new):
        """Return the classes that gain or lose a training sample."""
        old = self.samples.get(sample_id)
        if new is None:
            self.samples.pop(sample_id, None)
        else:
            self.samples[sample_id] = new
        return {sample.class_id for sample in (old, new) if sample and sample.split == SPLIT_TRAIN}

    def _touch(self, class_ids):
        touched = sorted(class_ids & self.classes.keys())
        self.classes |= {class_id: replace(self.classes[class_id]) for class_id in touched}
        return touched

    def _add_missing_records(self, expected):
        """Give the model a record for each class that has changed since it last saw it."""
        examples, scarce = {}, []
        for class_id, entry in self.classes.items():
            prototype, seen, record = expected.trained.get(class_id, (None, False, None))
            if entry not in expected.records:
                if class_id in expected.scarce:
                    seen, record = False, expected.scarce[class_id]
                    scarce.append(entry)
                is_trained = seen or prototype is entry.prototype
                expected.records[entry] = (
                    record if is_trained else expected.model.with_classes({"?": entry.prototype}).classes.records[-1]
                )
                rows = [
                    sample.row
                    for sample in self.samples.values()
                    if (sample.split, sample.class_id) == (SPLIT_TRAIN, class_id)
                ]
                examples |= {entry: np.array(rows)} if rows and not seen else {}
        model = expected.with_classes(self.classes)
        model.classes.seen[[entry in scarce for entry in self.classes.values()]] = False  # until they have been taught
        expected.records |= {
            entry: record_with_examples(model.core, model.classes, expected.records[entry], entry.prototype, rows)
            for entry, rows in examples.items()
        }
        expected.records |= {
            entry: model.core.calibration.with_offset_built_in(expected.records[entry]) for entry in scarce
        }

    def _publish(self, expected, live=True):
        self._add_missing_records(expected)
        self.last += 1
        self.versions[self.last] = expected, dict(self.classes)
        self.live = self.last if live else self.live

    def _answers(self, number):
        expected, classes = self.versions[number]
        model = expected.with_classes(classes)
        return dict(zip(model.classes.names, model.predict_proba(ROWS[::10]).T, strict=True))


WEIGHTS = {
    RandomChanges.change_classes: 7,
    RandomChanges.change_samples: 4,
    RandomChanges.upload: 2,
    RandomChanges.submit: 1.5,
    RandomChanges.finish_job: 2,
    RandomChanges.promote: 2,
    RandomChanges.roll_back: 1.5,
    RandomChanges.prune: 1.5,
    RandomChanges.erase: 2.5,
}


def test_the_server_agrees_with_the_reference(server):
    walk = RandomChanges(server, seed=server.database.engine.name)  # each database gets different changes
    walk.submit()
    for step in walk.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
        print(step.__name__)
        step(walk)
        walk.check()
    assert walk.last > 15
