"""From a caller's values to request messages. Only what cannot be sent is refused here; the server checks the rest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zslapi.limits import MOST_CLASSES, MOST_RESULTS_A_MESSAGE
from zslapi.v1 import classifiers_pb2, common_pb2, inference_pb2, jobs_pb2
from zslclient.arguments import ClassChange, Scope, float32, numbers, rows_of, texts, whole_number
from zslclient.errors import ZslError

_PIECE_BYTES = 1 << 20
_MOST_UPLOAD_ROWS = 4096  # labels and ids take room too
_LARGEST_INT32 = 2**31 - 1
_GROUPS = {"all": common_pb2.Scope.ALL, "unseen": common_pb2.Scope.UNSEEN}
_SPLITS = {
    "train": classifiers_pb2.SPLIT_TRAIN,
    "test": classifiers_pb2.SPLIT_TEST,
    "unlabeled": classifiers_pb2.SPLIT_UNLABELED,
}


def matrix(rows: np.ndarray) -> common_pb2.Matrix:
    return common_pb2.Matrix(rows=len(rows), columns=rows.shape[1], data=float32(rows).tobytes())


def count(value: object, field: str) -> int:
    return min(whole_number(value, field, 1), _LARGEST_INT32)


def _real_number(value: object, field: str) -> float:
    if not isinstance(value, int | float | np.integer | np.floating):
        raise ZslError(f"{field} is {value!r:.80}; give a number")
    return float(value)


def scope(choice: Scope) -> common_pb2.Scope:
    if not isinstance(choice, str):
        return common_pb2.Scope(classes=common_pb2.Scope.Names(names=texts(choice, "scope")))
    if choice not in _GROUPS:
        raise ZslError(f"scope is {choice!r}; use 'all', 'unseen' or a list of class names")
    return common_pb2.Scope(group=_GROUPS[choice])


def scoring_fields(choice: Scope, version: int, unseen_bias: float, false_reject_rate: float) -> dict[str, Any]:
    """Return the fields that a classification and an export share."""
    return {
        "scope": scope(choice),
        "version": whole_number(version, "version", 0),
        "unseen_bias": _real_number(unseen_bias, "unseen_bias"),
        "false_reject_rate": _real_number(false_reject_rate, "false_reject_rate"),
    }


def classify_fields(
    choice: Scope, version: int = 0, min_version: int = 0, unseen_bias: float = 0.0, false_reject_rate: float = 0.0
) -> dict[str, Any]:
    fields = scoring_fields(choice, version, unseen_bias, false_reject_rate)
    return fields | {"min_version": whole_number(min_version, "min_version", 0)}


def split(name: str) -> classifiers_pb2.Split.ValueType:
    if name not in _SPLITS:
        raise ZslError(f"split is {name!r}; use one of {', '.join(_SPLITS)}")
    return _SPLITS[name]


def class_names(prototypes: Mapping[str, ArrayLike]) -> list[str]:
    if not hasattr(prototypes, "keys"):
        raise ZslError(f"prototypes is a {type(prototypes).__name__}; give a mapping from class name to vector")
    return texts(prototypes, "classes")


def classes(prototypes: Mapping[str, ArrayLike]) -> list[classifiers_pb2.Class]:
    names = class_names(prototypes)
    return [classifiers_pb2.Class(name=name, prototype=_prototype(name, prototypes[name])) for name in names]


def _prototype(class_name: str, values: ArrayLike) -> list[float]:
    vector = numbers(values, f"the prototype of class {class_name!r}")
    if vector.size == 0 or vector.size not in vector.shape:
        raise ZslError(f"the prototype of class {class_name!r} has shape {vector.shape}; give one vector")
    return float32(vector).ravel().tolist()


def class_change(change: ClassChange) -> classifiers_pb2.ClassChange:
    if not isinstance(change, ClassChange):
        raise ZslError(f"changes holds {change!r:.80}; give a list of ClassChange")
    names = {"name": change.name, "new_name": change.new_name, "merge_into": change.merge_into}
    for field, value in names.items():
        # On the wire, empty means absent: an empty `merge_into` would turn a merge into a plain removal.
        if value is not None and not (isinstance(value, str) and value):
            raise ZslError(f"{field} is {value!r}; give a class's name as text")
    return classifiers_pb2.ClassChange(
        name=change.name,
        create=bool(change.create),
        new_name=change.new_name or "",
        prototype=None if change.prototype is None else _prototype(change.name, change.prototype),
        examples=None if change.examples is None else matrix(rows_of(change.examples)),
        example_ids=None if change.example_ids is None else texts(change.example_ids, "ids"),
        remove=bool(change.remove),
        merge_into=change.merge_into or "",
    )


def labellings(labels: Mapping[str, str]) -> list[classifiers_pb2.SampleChange]:
    if not hasattr(labels, "keys"):
        raise ZslError(f"labels is a {type(labels).__name__}; give a mapping from sample id to class name")
    ids = texts(labels.keys(), "ids")
    names = texts((labels[sample_id] for sample_id in ids), "labels")
    return [classifiers_pb2.SampleChange(id=sample_id, label=name) for sample_id, name in zip(ids, names, strict=True)]


def recipe(
    method: str, preset: str, settings: Mapping[str, Any] | None, seed: int, pool: str, from_version: int
) -> jobs_pb2.Recipe:
    message = jobs_pb2.Recipe(method=method, preset=preset, seed=whole_number(seed, "seed", 0, 2**32 - 1), pool=pool)
    message.from_version = whole_number(from_version, "from_version", 0)
    for key, value in (settings or {}).items():
        try:
            message.settings[key] = _plain(value)
        except (TypeError, ValueError, OverflowError):
            raise ZslError(f"setting {key} is {value!r:.80}; give a number, text, a boolean, None or a dict") from None
    return message


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value


def classify_pieces(
    name: str, features: ArrayLike, top_k: int, options: Mapping[str, Any]
) -> tuple[int, Iterator[inference_pb2.ClassifyRequest]]:
    """Cut a batch so that neither a request nor its reply is large. Return the number of pieces, and the pieces."""
    rows, top_k = rows_of(features), min(whole_number(top_k, "top_k", 1), MOST_CLASSES)
    step = max(min(_PIECE_BYTES // (4 * rows.shape[1]), MOST_RESULTS_A_MESSAGE // top_k), 1)
    starts = range(0, max(len(rows), 1), step)
    return len(starts), (
        inference_pb2.ClassifyRequest(classifier=name, features=matrix(rows[at : at + step]), top_k=top_k, **options)
        for at in starts
    )


@dataclass(frozen=True)
class Samples:
    """The `chosen` rows of `features`. There is a label and an id for each chosen row, or none at all."""

    split: str
    features: np.ndarray
    chosen: NDArray[np.int64]
    labels: Sequence[str]
    ids: Sequence[str]
    test_unseen: bool = False

    def __post_init__(self) -> None:
        split(self.split)
        for field, values in (("labels", self.labels), ("ids", self.ids)):
            if len(values) not in (0, len(self.chosen)):
                raise ZslError(f"{field} has {len(values)} entries; give one for each of the {len(self.chosen)} rows")

    def blocks(self) -> Iterator[classifiers_pb2.SampleBlock]:
        step = min(max(_PIECE_BYTES // (4 * self.features.shape[1]), 1), _MOST_UPLOAD_ROWS)
        for start in range(0, len(self.chosen), step):
            block = slice(start, start + step)
            yield classifiers_pb2.SampleBlock(
                split=split(self.split),
                features=matrix(self.features[self.chosen[block]]),
                labels=self.labels[block],
                ids=self.ids[block],
                test_unseen=self.test_unseen,
            )
