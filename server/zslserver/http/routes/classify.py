"""POST /v1/classifiers/NAME/classify. Its structs also make the OpenAPI description."""

from collections.abc import Iterator
from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct, field

from zslengine.checks import quoted
from zslengine.errors import InvalidInputError
from zslengine.model.classes import Scope
from zslserver.http.call import Call, unsupported_type
from zslserver.http.parsing import JSON_TYPES, Int32, Int64, check_value_count, decoded, invalid_field, unknown_key
from zslserver.http.replies import Reply
from zslserver.http.results import in_rows, json_list_of
from zslserver.http.rows import images_of, matrix_of_bytes, matrix_of_json
from zslserver.service.backend import Backend
from zslserver.service.inference import Query, VersionChoice, classify_on_loop, scope_of_names
from zslserver.service.inputs import feature_width
from zslserver.serving.runtime import ClassifyOptions
from zslserver.values import Images, Rows, Texts

PATH = "/v1/classifiers/{name}/classify"
FLOAT32_ROWS = b"application/octet-stream"

_GROUPS = ("all", "unseen")
_NULL = Raw(b"null")
_MATRIX = {"type": ["array", "null"], "items": {"type": "array", "items": {"type": "number"}}}


class Options(Struct, forbid_unknown_fields=True):
    top_k: Annotated[Int32, Meta(description="How many classes to return for each row.")] = 1
    scope: Annotated[str | list[str] | None, Meta(description="`all`, `unseen`, or the classes to pick among.")] = None
    labels: Annotated[list[str] | None, Meta(description="In place of scope: classes for this call alone.")] = None
    version: Annotated[Int64, Meta(description="The version to answer with; 0 means the live one.")] = 0
    min_version: Annotated[Int64, Meta(description="Answer with this version or a later one.")] = 0
    unseen_bias: Annotated[float, Meta(description="Added to the log-odds of every unseen class.")] = 0.0
    false_reject_rate: Annotated[float, Meta(description="From 0.001 to 0.5: reject rows of no class.")] = 0.0
    min_probability: Annotated[float | None, Meta(description="Reject less sure rows, in place of routing.")] = None


class ClassifyRequest(Options):
    """Give one of texts, images and features."""

    texts: list[str] | None = None
    images: Annotated[list[str] | None, Meta(description="Image files, in base64.")] = None
    features: Annotated[Raw, Meta(description="A vector for each row.", extra_json_schema=_MATRIX)] = field(
        default_factory=lambda: _NULL
    )


class Candidate(Struct, gc=False):
    label: str
    probability: float


class Result(Struct, gc=False, omit_defaults=True):
    """One row's best class."""

    label: str
    probability: float
    rejected: Annotated[bool, Meta(description="Whether the row seems to be of no class, or is too unsure.")]
    top: Annotated[list[Candidate], Meta(description="Its top_k classes, best first.")]
    corrected: Annotated[bool, Meta(description="Whether a correction decided the row. Left out if not.")] = False


class ClassifyResponse(Struct):
    version: Annotated[int, Meta(description="The version that answered.")]
    results: list[Result]
    warnings: Annotated[list[str], Meta(description="What the encoder could not read, in words for people.")]


class _Features(Struct):
    features: Raw = _NULL


_REQUEST, _FEATURES = msgspec.json.Decoder(ClassifyRequest), msgspec.json.Decoder(_Features)
_DEFAULTS = Options()


async def answer(backend: Backend, call: Call) -> Reply:
    media_type = call.media_type
    if media_type in JSON_TYPES:
        if query := call.query:
            raise InvalidInputError(f"the query string has {quoted(min(query))}; with JSON, put options in the body")
        options, rows = await call.parsed(_parse, await call.body())
    elif media_type == FLOAT32_ROWS:
        options, body = _options_of(call.query), await call.body()
        rows = matrix_of_bytes(body, await feature_width(backend, _choice(call, options), call.on_thread))
    elif media_type.startswith(b"image/"):
        options, rows = _options_of(call.query), Images([await call.body()])
    else:
        cure = "send application/json, an image such as image/jpeg, or float32 rows as application/octet-stream"
        raise unsupported_type(media_type, cure)
    if options.labels == []:
        raise InvalidInputError("labels is an empty list; give at least one, or leave it out")
    chosen = ClassifyOptions(_scope_of(options.scope), options.unseen_bias, options.false_reject_rate)
    asked = Query(rows, options.top_k, chosen, options.labels or (), options.min_probability)
    result = await classify_on_loop(backend, _choice(call, options), asked, call.on_thread)
    results, warnings = await json_list_of(call, result, _results), msgspec.json.encode(result.warnings)
    return Reply(b'{"version":%d,"results":%s,"warnings":%s}' % (result.version, results, warnings))


def _parse(body: bytes) -> tuple[Options, Rows]:
    check_value_count(body, lambda: decoded(_FEATURES, body).features)
    request = decoded(_REQUEST, body)
    if [request.texts is None, request.images is None, request.features == _NULL].count(False) != 1:
        raise InvalidInputError('the body must have one of texts, images and features; send {"texts": ["..."]}, say')
    if request.texts is not None:
        return request, Texts(request.texts)
    if request.images is not None:
        return request, images_of(request.images, "images")
    return request, matrix_of_json(bytes(request.features))


def _options_of(query: dict[str, list[str]]) -> Options:
    """A list is given by repeating its key."""
    fields: dict[str, str | list[str]] = {}
    for key, values in query.items():
        if key not in Options.__struct_fields__:
            raise unknown_key("the query string", key, list(Options.__struct_fields__))
        is_list = key == "labels" or (key == "scope" and (len(values) > 1 or values[0] not in _GROUPS))
        if len(values) > 1 and not is_list:
            raise InvalidInputError(f"the query string has {key} more than once; keep one")
        if key == "labels" and len(values) == 1 and "," in values[0]:
            raise InvalidInputError("the query string has one label, with a comma; write labels=cat&labels=dog")
        fields[key] = values if is_list else values[0]
    try:
        return msgspec.convert(fields, Options, strict=False) if fields else _DEFAULTS
    except msgspec.ValidationError as error:
        raise invalid_field(error, Options) from None


def _choice(call: Call, options: Options) -> VersionChoice:
    return VersionChoice(call.name, options.version, options.min_version)


def _scope_of(scope: str | list[str] | None) -> Scope:
    if isinstance(scope, list):
        return scope_of_names(scope)
    if scope is not None and scope not in _GROUPS:
        raise InvalidInputError(f'scope is {quoted(scope)}; use "all", "unseen", or a list of classes')
    return scope or "all"


def _results(
    labels: list[str], probabilities: list[float], top_k: int, rejected: list[bool], corrected: list[bool]
) -> Iterator[Result]:
    tops = map(list, in_rows(map(Candidate, labels, probabilities), top_k))
    return map(Result, labels[::top_k], probabilities[::top_k], rejected, tops, corrected)
