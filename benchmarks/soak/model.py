"""What one classifier must hold, by the manual's rules. It shares no code with the server."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from zslapi.limits import UNDO_REPLACED_SAMPLES
from zslapi.v1.classifiers_pb2 import SPLIT_TRAIN, SPLIT_UNLABELED

CORRECTION = "correction-"  # the server chooses the rest of such an id


class Class(NamedTuple):
    name: str
    prototype: tuple[float, ...]
    removed: bool = False


class Sample(NamedTuple):
    row: int  # a hash of its features
    split: int
    class_key: int | None


class UndoStep(NamedTuple):
    earlier: dict[str, Sample | None]  # what it found under the ids that it wrote
    replaced_count: int


class Contents(NamedTuple):
    """All that a write may change but the versions, as a caller can list it."""

    classes: frozenset[tuple[str, tuple[float, ...]]]
    samples: frozenset[tuple[str, int, int, str, bool]]  # id, row, split, label, and whether that class was removed
    counts: tuple[int, int]  # of samples, and of jobs

    def difference(self, other: "Contents") -> str:
        parts = [
            f"{len(extra)} {word} {kind}, such as {min(extra)}"
            for kind, own, others in (
                ("classes", self.classes, other.classes),
                ("samples", self.samples, other.samples),
            )
            for word, extra in (("unexpected", own - others), ("missing", others - own))
            if extra
        ]
        return "; ".join(parts) or f"{self.counts} samples and jobs, and not {other.counts}"


def shown_id(sample_id: str) -> str:
    return CORRECTION if sample_id.startswith(CORRECTION) else sample_id


@dataclass
class Model:
    classes: list[Class] = field(default_factory=list)  # a class's key is its position
    samples: dict[str, Sample] = field(default_factory=dict)
    undo_steps: list[UndoStep] = field(default_factory=list)  # those that the server must still have
    job_count: int = 0

    def copy(self) -> "Model":
        steps = [step._replace(earlier=dict(step.earlier)) for step in self.undo_steps]
        return replace(self, classes=list(self.classes), samples=dict(self.samples), undo_steps=steps)

    def class_keys(self) -> list[int]:
        return [key for key, entry in enumerate(self.classes) if not entry.removed]

    def names(self) -> frozenset[str]:
        return frozenset(self.classes[key].name for key in self.class_keys())

    def training_labels(self) -> list[int]:
        keys = (sample.class_key for sample in self.samples.values() if sample.split == SPLIT_TRAIN)
        return [key for key in keys if key is not None and not self.classes[key].removed]

    def contents(self) -> Contents:
        labels: dict[int | None, tuple[str, bool]] = {None: ("", False)}
        labels.update((key, (entry.name, entry.removed)) for key, entry in enumerate(self.classes))
        return Contents(
            frozenset((entry.name, entry.prototype) for entry in self.classes if not entry.removed),
            frozenset((shown_id(id_), row, split, *labels[key]) for id_, (row, split, key) in self.samples.items()),
            (len(self.samples), self.job_count),
        )

    def remove_class(self, key: int, heir: int | None) -> None:
        """A merge also moves the samples that an undo would bring back."""
        self.classes[key] = self.classes[key]._replace(removed=True)
        if heir is not None:
            for samples in self._now_and_before():
                samples.update(
                    {id_: s._replace(class_key=heir) for id_, s in samples.items() if s and s.class_key == key}
                )

    def store(self, samples: Mapping[str, Sample]) -> None:
        earlier = {sample_id: self.samples.get(sample_id) for sample_id in samples}
        self.undo_steps.append(UndoStep(earlier, len(samples.keys() & self.samples.keys())))
        while sum(step.replaced_count for step in self.undo_steps[1:]) >= UNDO_REPLACED_SAMPLES:
            del self.undo_steps[0]
        self.samples.update(samples)

    def label(self, class_keys: Mapping[str, int | None]) -> None:
        labelled = {}
        for sample_id, key in class_keys.items():
            row, split, _ = self.samples[sample_id]
            split = SPLIT_UNLABELED if key is None else SPLIT_TRAIN if split == SPLIT_UNLABELED else split
            labelled[sample_id] = Sample(row, split, key)
        self.store(labelled)

    def delete(self, ids: Collection[str]) -> None:
        """No undo brings back a deleted sample, or one that it had replaced."""
        for samples in self._now_and_before():
            for sample_id in ids:
                samples.pop(sample_id, None)

    def undo(self) -> None:
        for sample_id, earlier in self.undo_steps.pop().earlier.items():
            if earlier is None:
                del self.samples[sample_id]
            else:
                self.samples[sample_id] = earlier

    def learn_id(self, guessed: str, given: str) -> None:
        for samples in self._now_and_before():
            if guessed in samples:
                samples[given] = samples.pop(guessed)

    def _now_and_before(self) -> list[dict[str, Any]]:
        return [self.samples, *(step.earlier for step in self.undo_steps)]
