"""From request messages to plain values."""

import hashlib
from collections.abc import Iterator, Sequence, Sized
from dataclasses import fields
from typing import Any

import numpy as np
from google.protobuf.struct_pb2 import Struct, Value

from zslapi.limits import MOST_CLASSES_A_CALL, MOST_SAMPLES_A_CALL
from zslapi.v1 import classifiers_pb2, common_pb2, inference_pb2, jobs_pb2, versions_pb2
from zslengine.arrays import Floats
from zslengine.checks import check_name
from zslengine.errors import InvalidInputError
from zslengine.model.classes import Scope
from zslserver.errors import LimitError
from zslserver.service.classes.editing import ClassChange
from zslserver.service.classifiers import NewClassifier, Settings
from zslserver.service.inference import Query, scope_of_names
from zslserver.service.jobs.tracking import JobRecipe
from zslserver.service.samples.changing import SampleChange
from zslserver.service.samples.uploading import Block, UploadPart
from zslserver.serving.runtime import ClassifyOptions
from zslserver.values import NO_KEY, Images, RequestKey, Rows, Split, Texts

_GROUPS = {common_pb2.Scope.GROUP_UNSPECIFIED: "all", common_pb2.Scope.ALL: "all", common_pb2.Scope.UNSEEN: "unseen"}
_SPLITS = {
    classifiers_pb2.SPLIT_TRAIN: Split.TRAIN,
    classifiers_pb2.SPLIT_TEST: Split.TEST,
    classifiers_pb2.SPLIT_UNLABELED: Split.UNLABELED,
}


def key_of(request: Any, request_id: str | None = None) -> RequestKey:
    request_id = request.request_id if request_id is None else request_id
    if not request_id:  # hashing would slow every upload, for nothing
        return NO_KEY
    content = request.DESCRIPTOR.name.encode() + request.SerializeToString(deterministic=True)
    return RequestKey(request_id, hashlib.sha256(content).digest())


def matrix_of(message: common_pb2.Matrix, field: str) -> Floats:
    rows, columns, data = message.rows, message.columns, message.data
    if rows < 0 or columns < 1:
        raise InvalidInputError(f"{field} has {rows} rows and {columns} columns; set its rows, columns and data")
    if len(data) != 4 * rows * columns:
        raise InvalidInputError(
            f"{field}.data has {len(data)} bytes, but {rows} x {columns} values take {4 * rows * columns}; "
            "send little-endian float32"
        )
    return np.frombuffer(data, "<f4").reshape(rows, columns)


def rows_of(message: Any, prefix: str = "", names: Sequence[str] = ("features", "texts", "images")) -> Rows:
    """A message's rows, from whichever it has of the fields with these names: a matrix, texts and images."""
    matrix, texts, images = getattr(message, names[0]), getattr(message, names[1]), getattr(message, names[2])
    if not (texts or images):
        if not message.HasField(names[0]):
            raise InvalidInputError(f"there are no rows; set {prefix}{names[0]}, {names[1]} or {names[2]}")
        return matrix_of(matrix, prefix + names[0])
    if (texts and images) or message.HasField(names[0]):
        raise InvalidInputError(f"more than one of {prefix}{names[0]}, {names[1]} and {names[2]} is set; keep one")
    return Texts(list(texts)) if texts else Images(list(images))


def query_of(request: inference_pb2.ClassifyRequest) -> Query:
    least = request.min_probability if request.HasField("min_probability") else None
    return Query(rows_of(request), request.top_k, options_of(request), request.labels, least)


def options_of(request: inference_pb2.ClassifyRequest | versions_pb2.ExportVersionRequest) -> ClassifyOptions:
    return ClassifyOptions(_scope_of(request.scope), request.unseen_bias, request.false_reject_rate)


def _scope_of(message: common_pb2.Scope) -> Scope:
    if message.HasField("classes"):
        return scope_of_names(message.classes.names)
    if message.group not in _GROUPS:
        raise InvalidInputError(f"scope.group is {message.group}; use ALL or UNSEEN")
    return _GROUPS[message.group]


def recipe_of(message: jobs_pb2.Recipe) -> JobRecipe:
    settings = _settings_of(message.settings)
    return JobRecipe(message.method, message.preset, settings, message.seed, message.pool, message.from_version)


def _settings_of(message: Struct) -> dict[str, Any]:
    return {key: _plain(value) for key, value in message.fields.items()}


def upload_parts_of(messages: Iterator[classifiers_pb2.UploadSamplesRequest]) -> Iterator[UploadPart]:
    request_id, class_count = None, 0
    for message in messages:
        request_id = message.request_id if request_id is None else request_id  # only the first message's counts
        key, block = key_of(message, request_id), _block_of(message.samples) if message.HasField("samples") else None
        classes = registrations_of(message.classes, class_count) if message.classes else []
        class_count += len(classes)
        yield UploadPart(message.classifier, key, block, message.finish, classes, undo_group_of(message))
        del message, block, classes  # or an idle upload would keep them


def undo_group_of(request: Any) -> str:
    if request.undo_group:
        check_name(request.undo_group, "undo_group")
    return request.undo_group


def _block_of(message: classifiers_pb2.SampleBlock) -> Block:
    if message.split not in _SPLITS:
        raise InvalidInputError("samples.split is not set; use SPLIT_TRAIN, SPLIT_TEST or SPLIT_UNLABELED")
    return Block(_SPLITS[message.split], rows_of(message, "samples."), message.labels, message.ids, message.test_unseen)


def split_of(value: classifiers_pb2.Split.ValueType) -> Split | None:
    if value and value not in _SPLITS:
        raise InvalidInputError(f"split is {value}; use SPLIT_TRAIN, SPLIT_TEST or SPLIT_UNLABELED, or leave it unset")
    return _SPLITS.get(value)


def registrations_of(messages: Sequence[classifiers_pb2.Class], first_index: int = 0) -> list[ClassChange]:
    _check_count(messages, "classes", MOST_CLASSES_A_CALL)
    return [
        ClassChange(
            f"classes[{index}]",
            entry.name,
            create=True,
            prototype=_prototype_of(entry),
            descriptions=entry.descriptions,
        )
        for index, entry in enumerate(messages, first_index)
    ]


def class_changes_of(messages: Sequence[classifiers_pb2.ClassChange]) -> list[ClassChange]:
    _check_count(messages, "changes", MOST_CLASSES_A_CALL)
    return [_class_change_of(entry, f"changes[{index}]") for index, entry in enumerate(messages)]


def sample_changes_of(messages: Sequence[classifiers_pb2.SampleChange]) -> list[SampleChange]:
    _check_count(messages, "changes", MOST_SAMPLES_A_CALL)
    for index, entry in enumerate(messages):
        if not (entry.HasField("label") or entry.unlabel or entry.delete):
            raise InvalidInputError(f"changes[{index}] changes nothing; set label, unlabel or delete")
    return [
        SampleChange(entry.id, entry.label if entry.HasField("label") else None, entry.delete) for entry in messages
    ]


def sample_ids_of(ids: Sequence[str]) -> list[str]:
    _check_count(ids, "ids", MOST_SAMPLES_A_CALL)
    return list(ids)


def classifier_of(message: classifiers_pb2.Classifier) -> NewClassifier:
    return NewClassifier(
        name=message.name,
        feature_width=message.feature_width,
        prototype_width=message.prototype_width,
        shared_space=message.shared_space,
        feature_names=list(message.feature_names),
        attribute_names=list(message.attribute_names),
        encoder=message.encoder,
        discard_content=message.discard_content,
        guarded=message.guarded,
    )


def classifier_settings_of(request: Any) -> Settings:
    names = [field.name for field in fields(Settings)]
    return Settings(**{name: getattr(request, name) for name in names if request.HasField(name)})


def _check_count(entries: Sized, field: str, most: int) -> None:
    if not len(entries):
        raise InvalidInputError(f"{field} is empty; give at least one")
    if len(entries) > most:
        raise LimitError(f"{field} has {len(entries)} entries; send at most {most} a call")


def _class_change_of(message: classifiers_pb2.ClassChange, where: str) -> ClassChange:
    has_examples = message.HasField("examples") or message.example_texts or message.example_images
    return ClassChange(
        where,
        message.name,
        create=message.create,
        new_name=message.new_name,
        prototype=_prototype_of(message),
        descriptions=message.descriptions,
        examples=rows_of(message, f"{where}.", ("examples", "example_texts", "example_images")) if has_examples else (),
        example_ids=message.example_ids,
        remove=message.remove,
        merge_into=message.merge_into,
        reuse_name=message.reuse_name,
    )


def _prototype_of(message: classifiers_pb2.Class | classifiers_pb2.ClassChange) -> Floats | None:
    return np.array(message.prototype, np.float32) if message.prototype else None


def _plain(value: Value) -> Any:
    """Protobuf's converters fail on NaN and on a value with no kind. Passed on, these get the schema's clear error."""
    match value.WhichOneof("kind"):
        case None | "null_value":
            return None
        case "struct_value":
            return _settings_of(value.struct_value)
        case "list_value":
            return [_plain(item) for item in value.list_value.values]
        case kind:
            return getattr(value, kind)
