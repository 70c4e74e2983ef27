"""Classifying rows, in one call or as a stream of pieces."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zslapi.limits import MOST_CLASSES
from zslengine.arrays import Floats, Indexes, Mask
from zslengine.errors import InvalidInputError
from zslserver.errors import LimitError
from zslserver.service.backend import Backend
from zslserver.serving.runtime import ClassifyOptions, ServedVersion

_FIRST_CLASS = np.zeros(1, np.int64)


class VersionChoice(NamedTuple):
    classifier: str
    version: int = 0  # 0 for the live one
    min_version: int = 0


class Classification(NamedTuple):
    version: int
    class_names: list[str]  # only those that some row was given
    class_indexes: Indexes  # into `class_names`: each row's best classes, row after row
    probabilities: Floats  # rows x top_k
    rejected: Mask | None


class ClassifyStream:
    """A batch may come in several pieces, and the version that answers its first piece answers them all."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._name, self._first_row = backend, "", 0
        self._served: ServedVersion | None = None

    def version_for(self, choice: VersionChoice, continues_batch: bool) -> ServedVersion:
        if not continues_batch:
            self._name, self._served, self._first_row = choice.classifier, find_version(self._backend, choice), 0
        elif self._served is None or choice.classifier != self._name:
            raise InvalidInputError("continues_batch is set, but no batch of this classifier precedes it; unset it")
        elif choice.version not in (0, self._served.number) or choice.min_version > self._served.number:
            raise InvalidInputError(
                f"version is {choice.version} and min_version is {choice.min_version}, but version "
                f"{self._served.number} began this batch; unset continues_batch"
            )
        return self._served

    def classify(self, served: ServedVersion, rows: Floats, top_k: int, options: ClassifyOptions) -> Classification:
        result = classify(served, rows, top_k, options, self._first_row)
        self._first_row += len(rows)
        return result


def scope_of_names(names: Sequence[str]) -> list[str]:
    if len(names) > MOST_CLASSES:
        raise LimitError(f"scope has more than {MOST_CLASSES} names; name each class once")
    return list(names)


def find_version(backend: Backend, choice: VersionChoice) -> ServedVersion:
    return backend.pinned.get(*choice)


def classify(
    served: ServedVersion, rows: Floats, top_k: int, options: ClassifyOptions, first_row: int = 0
) -> Classification:
    """`first_row` is the number that errors give to the first of these rows."""
    names = served.model.classes.names
    if len(rows) == 1 and top_k in (0, 1) and not (first_row or options.unseen_bias or options.false_reject_rate):
        position, probability = served.best_of_one(rows, options.scope)
        return Classification(served.number, [names[position]], _FIRST_CLASS, probability, None)
    best, probabilities, rejected = served.classify(rows, top_k, options, first_row)
    # One row's classes are already distinct, and sorting them would be a fair share of its latency.
    used, indexes = (best[0], np.arange(best.size)) if len(best) == 1 else np.unique(best, return_inverse=True)
    return Classification(served.number, [names[at] for at in used.tolist()], indexes, probabilities, rejected)
