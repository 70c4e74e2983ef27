"""Every unary RPC of zsl.v1 in the Connect protocol, answered by the servicer that answers it over gRPC."""

import struct
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import msgspec
from google.protobuf import descriptor_pool, json_format
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass
from grpc import StatusCode

from zslengine.errors import InvalidInputError
from zslserver.errors import LimitError
from zslserver.http.call import Call, Route, unsupported_type
from zslserver.http.limits import BODY_BYTES
from zslserver.http.parsing import JSON_TYPES, check_value_count, decoded
from zslserver.http.replies import JSON, HttpError, Reply
from zslserver.rpc.admission.policy import policy_of
from zslserver.rpc.services import ZSL_SERVICES
from zslserver.service.backend import Backend

Serve = Callable[[Any, Any], Message]

_PROTO = b"application/proto"
_STREAM_TYPES = (b"application/connect+json", b"application/connect+proto")
_END_OF_STREAM = 2
_OBJECT = msgspec.json.Decoder(dict[str, Any])
_LONGEST_CAUSE = 600


def routes(backend: Backend) -> Iterator[Route]:
    for servicer_class in ZSL_SERVICES:
        servicer = servicer_class(backend)
        service = descriptor_pool.Default().FindServiceByName(f"zsl.v1.{servicer_class.__name__}")
        for method in service.methods:
            serve = getattr(servicer, method.name)
            if method.client_streaming or method.server_streaming:
                answer = partial(_refuse_stream, method.name)
            else:
                answer = partial(_answer, serve, GetMessageClass(method.input_type))
            yield Route(f"/{service.full_name}/{method.name}", "POST", policy_of(serve), answer, _refuse)


async def _answer(serve: Serve, request_class: type[Message], call: Call) -> Reply:
    is_binary = call.media_type == _PROTO
    if not (is_binary or call.media_type in JSON_TYPES):
        raise unsupported_type(call.media_type, "send application/json or application/proto")
    body, read, write = await call.body(), *((_from_binary, _to_binary) if is_binary else (_from_json, _to_json))
    reply = await call.on_thread(lambda: write(serve(read(body, request_class), call.context)))
    if len(reply) > BODY_BYTES:
        raise LimitError(f"the reply would be over {BODY_BYTES >> 20} MiB; ask for less in each call")
    return Reply(reply, content_type=_PROTO if is_binary else JSON)


async def _refuse_stream(name: str, _: Call) -> Reply:
    raise HttpError(501, StatusCode.UNIMPLEMENTED, f"{name} streams, which this port does not; call it over gRPC")


def _refuse(call: Call, error: HttpError) -> Reply:
    """The status is the protocol's own. A client that began a stream looks for the error in its last message."""
    if call.media_type not in _STREAM_TYPES or error.status == 415:
        return Reply(msgspec.json.encode(error.fields), error.status, headers=error.headers)
    ending = msgspec.json.encode({"error": error.fields})
    return Reply(struct.pack(">BI", _END_OF_STREAM, len(ending)) + ending, content_type=call.media_type)


def _from_binary(body: bytes, request_class: type[Message]) -> Message:
    try:
        return request_class.FromString(body)
    except DecodeError:
        raise InvalidInputError(
            f"the body is not a {request_class.__name__} in protobuf's binary form; correct it, or send JSON"
        ) from None


def _from_json(body: bytes, request_class: type[Message]) -> Message:
    check_value_count(body)
    fields = decoded(_OBJECT, body or b"{}")
    try:
        return json_format.ParseDict(fields, request_class())
    except (json_format.ParseError, ArithmeticError, RecursionError) as error:
        cause = " ".join(str(error).split())[:_LONGEST_CAUSE].rstrip(".")
        raise InvalidInputError(f"the body is not a {request_class.__name__} ({cause}); correct that field") from None


def _to_binary(message: Message) -> bytes:
    return message.SerializeToString()


def _to_json(message: Message) -> bytes:
    """Zeros and empty lists are written out, since a caller with no generated code would not know to expect them."""
    return msgspec.json.encode(json_format.MessageToDict(message, always_print_fields_with_no_presence=True))
