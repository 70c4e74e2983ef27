"""From reply messages to results."""

from collections.abc import Sequence
from dataclasses import fields
from datetime import UTC
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from google.protobuf import json_format
from google.protobuf.message import Message
from google.protobuf.struct_pb2 import Struct
from google.protobuf.timestamp_pb2 import Timestamp

from zslapi.v1 import inference_pb2
from zslclient import results

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Result = TypeVar("Result", bound="DataclassInstance")


def decode(kind: type[Result], message: Message) -> Result:
    """Fill a result from the message's fields of the same names."""
    return kind(**{field.name: _field(message, field.name) for field in fields(kind)})


def _nested(message: Message) -> Any:
    if isinstance(message, Timestamp):
        return message.ToDatetime(UTC)
    if isinstance(message, Struct):
        values = sorted(json_format.MessageToDict(message).items())
        return {key: int(value) if isinstance(value, float) and value.is_integer() else value for key, value in values}
    return decode(getattr(results, message.DESCRIPTOR.name), message)


def _field(message: Message, name: str) -> Any:
    field, value = message.DESCRIPTOR.fields_by_name[name], getattr(message, name)
    if field.has_presence and not message.HasField(name) and not isinstance(value, Struct):
        return None
    if field.enum_type is not None:
        known, prefix = field.enum_type.values_by_number, f"{field.enum_type.name.lower()}_"
        return known[value].name.lower().removeprefix(prefix) if value in known else "unknown"
    if isinstance(value, Message):
        return _nested(value)
    if isinstance(value, bytes):
        return value or None  # so that a result without any can still be written as JSON
    if isinstance(value, str | int | float):
        return value
    if field.message_type is None:
        return list(value)
    if field.message_type.GetOptions().map_entry:
        return dict(sorted(value.items()))  # a map's order changes from run to run
    return [_nested(item) for item in value]


def classification(reply: inference_pb2.ClassifyResponse) -> results.Classification:
    indexes = np.frombuffer(reply.class_indexes, "<i4").reshape(-1, reply.top_k)
    return results.Classification(
        labels=np.array(list(reply.class_names), object)[indexes],
        probabilities=np.frombuffer(reply.probabilities, "<f4").reshape(indexes.shape).copy(),
        version=reply.version,
        rejected=np.frombuffer(reply.rejected, bool).copy() if reply.rejected else np.zeros(len(indexes), bool),
        warnings=list(reply.warnings),
        may_reject=bool(reply.rejected),
        corrected=np.frombuffer(reply.corrected, bool).copy() if reply.corrected else None,
    )


def joined(pieces: Sequence[results.Classification]) -> results.Classification:
    corrected = np.concatenate([np.zeros_like(p.rejected) if p.corrected is None else p.corrected for p in pieces])
    return results.Classification(
        labels=np.concatenate([piece.labels for piece in pieces]),
        probabilities=np.concatenate([piece.probabilities for piece in pieces]),
        version=pieces[0].version,
        rejected=np.concatenate([piece.rejected for piece in pieces]),
        warnings=pieces[-1].warnings,  # they cover the whole batch
        may_reject=any(piece.may_reject for piece in pieces),
        corrected=corrected if corrected.any() else None,
    )
