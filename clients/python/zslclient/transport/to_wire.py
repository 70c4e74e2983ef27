"""From a caller's values to request messages. Only what cannot be sent is refused here; the server checks the rest."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import grpc
import numpy as np
from numpy.typing import ArrayLike, NDArray

from zslapi.limits import MESSAGE_BYTES, MOST_CLASSES, MOST_CLASSES_A_CALL, MOST_RESULTS_A_MESSAGE
from zslapi.v1 import classifiers_pb2, common_pb2, inference_pb2, jobs_pb2
from zslclient.arguments import ClassChange, Prototype, Scope, float32, numbers, rows_of, shown, texts, whole_number
from zslclient.errors import ZslError
from zslclient.transport.raw_rows import RawRows

Rows = np.ndarray | RawRows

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


def real_number(value: object, field: str) -> float:
    if not isinstance(value, int | float | np.integer | np.floating):
        raise ZslError(f"{field} is {shown(value)}; give a number")
    return float(value)


def scope(choice: Scope) -> common_pb2.Scope:
    if not isinstance(choice, str):
        return common_pb2.Scope(classes=common_pb2.Scope.Names(names=texts(choice, "scope")))
    if choice not in _GROUPS:
        raise ZslError(f"scope is {shown(choice)}; use 'all', 'unseen' or a list of class names")
    return common_pb2.Scope(group=_GROUPS[choice])


def scoring_fields(choice: Scope, version: int, unseen_bias: float, false_reject_rate: float) -> dict[str, Any]:
    """Return the fields that a classification and an export share."""
    return {
        "scope": scope(choice),
        "version": whole_number(version, "version", 0),
        "unseen_bias": real_number(unseen_bias, "unseen_bias"),
        "false_reject_rate": real_number(false_reject_rate, "false_reject_rate"),
    }


def classify_fields(
    choice: Scope,
    version: int = 0,
    min_version: int = 0,
    unseen_bias: float = 0.0,
    false_reject_rate: float = 0.0,
    labels: Iterable[str] | None = None,
    min_probability: float | None = None,
) -> dict[str, Any]:
    fields = scoring_fields(choice, version, unseen_bias, false_reject_rate)
    if min_probability is not None:
        fields["min_probability"] = real_number(min_probability, "min_probability")
    if labels is not None:
        if fields.pop("scope").group != common_pb2.Scope.ALL:
            raise ZslError("both scope and labels are given; keep one of them")
        if not (names := texts(labels, "labels")):
            raise ZslError("labels is empty; give at least one, or leave it out")
        fields["labels"] = names
    return fields | {"min_version": whole_number(min_version, "min_version", 0)}


def split(name: str) -> classifiers_pb2.Split.ValueType:
    if name not in _SPLITS:
        raise ZslError(f"split is {shown(name)}; use one of {', '.join(_SPLITS)}")
    return _SPLITS[name]


def class_names(prototypes: Mapping[str, Prototype]) -> list[str]:
    if not hasattr(prototypes, "keys"):
        advice = "give a mapping from class name to vector or description"
        raise ZslError(f"prototypes is a {type(prototypes).__name__}; {advice}")
    return texts(prototypes, "classes")


def classes(prototypes: Mapping[str, Prototype] | Iterable[str]) -> list[classifiers_pb2.Class]:
    if not hasattr(prototypes, "keys"):
        names = list(prototypes)
        if isinstance(prototypes, str) or not all(isinstance(name, str) for name in names):
            advice = "give a mapping from class name to vector or description, or a list of names"
            raise ZslError(f"prototypes is a {type(prototypes).__name__}; {advice}")
        return [classifiers_pb2.Class(name=name) for name in names]
    mapping: Any = prototypes
    return [
        classifiers_pb2.Class(name=name, prototype=_prototype(name, mapping[name]))
        if (words := descriptions_in(mapping[name])) is None
        else classifiers_pb2.Class(name=name, descriptions=_descriptions(name, words))
        for name in class_names(mapping)
    ]


def new_class(change: ClassChange) -> classifiers_pb2.Class:
    message = class_change(change)[0]
    return classifiers_pb2.Class(name=message.name, prototype=message.prototype, descriptions=message.descriptions)


def in_messages(new_classes: Iterable[classifiers_pb2.Class]) -> Iterator[list[classifiers_pb2.Class]]:
    piece: list[classifiers_pb2.Class] = []
    size = 0
    for entry in new_classes:
        if size >= _PIECE_BYTES or len(piece) == MOST_CLASSES_A_CALL:
            yield piece
            piece, size = [], 0
        piece.append(entry)
        size += entry.ByteSize()
    if piece:
        yield piece


def descriptions_in(prototype: Prototype) -> list[str] | None:
    """Return the descriptions that stand in place of a vector, or None if it is not text."""
    if prototype is None or isinstance(prototype, str):
        return [prototype] if prototype else []
    if isinstance(prototype, list | tuple) and all(isinstance(item, str) for item in prototype):
        return list(prototype)
    return None


def _descriptions(class_name: str, given: str | Iterable[str]) -> list[str]:
    words = [given] if isinstance(given, str) else texts(given, "descriptions")
    return whole(RawRows("descriptions", words, [f"a description of class {class_name!r}"] * len(words)))


def whole(rows: RawRows) -> list[Any]:
    if sum(rows.sizes) > MESSAGE_BYTES:
        fault = f"{rows.field} has more than {MESSAGE_BYTES >> 20} MiB; send less in each call"
        raise ZslError(fault, grpc.StatusCode.RESOURCE_EXHAUSTED)
    return rows.read(range(len(rows)))


def _prototype(class_name: str, values: ArrayLike) -> list[float]:
    vector = numbers(values, f"the prototype of class {class_name!r}")
    if vector.size == 0 or vector.size not in vector.shape:
        raise ZslError(f"the prototype of class {class_name!r} has shape {vector.shape}; give one vector")
    return float32(vector).ravel().tolist()


def class_change(change: ClassChange) -> tuple[classifiers_pb2.ClassChange, RawRows]:
    """Return the message, and its images, which know their files' names."""
    if not isinstance(change, ClassChange):
        raise ZslError(f"changes holds {shown(change)}; give a list of ClassChange")
    names = {"class_name": change.name, "new_name": change.new_name, "merge_into": change.merge_into}
    for field, value in names.items():
        # On the wire, empty means absent: an empty `merge_into` would turn a merge into a plain removal.
        if value is not None and not (isinstance(value, str) and value):
            raise ZslError(f"{field} is {shown(value)}; give a class's name as text")
    words = RawRows.of_texts(() if change.example_texts is None else change.example_texts, "example_texts")
    images = RawRows.of_images(() if change.example_images is None else change.example_images)
    message = classifiers_pb2.ClassChange(
        name=change.name,
        create=bool(change.create),
        new_name=change.new_name or "",
        prototype=None if change.prototype is None else _prototype(change.name, change.prototype),
        examples=None if change.examples is None else matrix(rows_of(change.examples)),
        example_ids=None if change.example_ids is None else texts(change.example_ids, "ids"),
        remove=bool(change.remove),
        merge_into=change.merge_into or "",
        descriptions=None if change.descriptions is None else _descriptions(change.name, change.descriptions),
        example_texts=whole(words),
        example_images=whole(images),
        reuse_name=bool(change.reuse_name),
    )
    return message, images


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
            raise ZslError(f"setting {key} is {shown(value)}; give a number, text, a boolean, None or a dict") from None
    return message


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return value.item() if isinstance(value, np.generic) else value


def classify_pieces(
    name: str, rows: Rows, top_k: int, options: Mapping[str, Any]
) -> tuple[int, Iterator[inference_pb2.ClassifyRequest]]:
    """Cut a batch so that neither a request nor its reply is large. Return the number of pieces, and the pieces."""
    top_k = min(whole_number(top_k, "top_k", 1), MOST_CLASSES)
    spans = _spans(rows, len(rows), MOST_RESULTS_A_MESSAGE // top_k) or [range(0)]

    def request(span: range) -> inference_pb2.ClassifyRequest:
        if isinstance(rows, RawRows):
            content: dict[str, Any] = {rows.field: rows.read(span)}
        else:
            content = {"features": matrix(rows[span.start : span.stop])}
        return inference_pb2.ClassifyRequest(classifier=name, top_k=top_k, **content, **options)

    return len(spans), map(request, spans)


def _spans(rows: Rows, count: int, most_rows: int) -> list[range]:
    if isinstance(rows, RawRows):
        return rows.spans(most_rows)
    step = max(min(_PIECE_BYTES // (4 * rows.shape[1]), most_rows), 1)
    return [range(start, min(start + step, count)) for start in range(0, count, step)]


@dataclass(frozen=True)
class Samples:
    """The `chosen` ones among `rows`. There is a label and an id for each chosen row, or none at all."""

    split: str
    rows: Rows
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
        rows = self.rows[self.chosen] if isinstance(self.rows, RawRows) else self.rows
        for span in _spans(rows, len(self.chosen), _MOST_UPLOAD_ROWS):
            block = slice(span.start, span.stop)
            content: dict[str, Any] = (
                {rows.field: rows.read(span)}
                if isinstance(rows, RawRows)
                else {"features": matrix(rows[self.chosen[block]])}
            )
            yield classifiers_pb2.SampleBlock(
                split=split(self.split),
                labels=self.labels[block],
                ids=self.ids[block],
                test_unseen=self.test_unseen,
                **content,
            )
