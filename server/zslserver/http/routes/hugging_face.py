"""POST /models/NAME: the Hugging Face Inference format, for classifying texts and images with or without labels."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from zslapi.fields import Wordings, reworded
from zslapi.limits import MOST_CLASSES, MOST_LABELS_A_CALL
from zslapi.names import LONGEST_NAME
from zslengine.checks import check_names, quoted
from zslengine.errors import InvalidInputError
from zslserver.errors import LimitError
from zslserver.http.call import Call, unsupported_type
from zslserver.http.parsing import JSON_TYPES, Int32, check_value_count, decoded
from zslserver.http.replies import JSON, HttpError, Reply
from zslserver.http.results import in_rows, json_list_of
from zslserver.http.routes.classify import FLOAT32_ROWS
from zslserver.http.rows import images_of
from zslserver.service.backend import Backend
from zslserver.service.inference import Query, VersionChoice, classify_on_loop
from zslserver.service.inputs import takes_images
from zslserver.values import Images, Texts

PATH = "/models/{name}"

_IMAGE_TOP_K = 5  # the format's default. Every other task returns all its classes.
_JSON_START = re.compile(rb"\s*\{")
# The start of a JPEG, PNG, GIF, WebP, TIFF or BMP file in base64. Read as a text, it would get a meaningless answer.
_IMAGE_START = re.compile(
    r"(data:image/[\w.+-]+;base64,)?(/9j/|iVBORw0KGg|R0lGOD|UklGR|SUkqA|TU0AK|Qk)[\w+/]{60}", re.ASCII
)
_FIELDS: Wordings = {  # what this format calls the service's fields
    "texts": "inputs",
    "images": "inputs",
    "texts[]": "inputs[{}]".format,
    "images[]": "inputs[{}]".format,
    "labels[]": "parameters.candidate_labels[{}]".format,
    "top_k": "parameters.top_k",
}


class InferenceParameters(Struct, forbid_unknown_fields=True):
    top_k: Annotated[Int32 | None, Meta(description="By default, 5 for an image with no labels, or else all.")] = None
    candidate_labels: Annotated[list[str] | str | None, Meta(description="A list, or one string with commas.")] = None
    hypothesis_template: Annotated[str | None, Meta(description="Encoded with each label in place of `{}`.")] = None
    multi_label: Annotated[bool | None, Meta(description="It may only be false.")] = None
    function_to_apply: Annotated[str | None, Meta(description="It may only be `softmax`.")] = None


class InferenceOptions(Struct):
    """Accepted for the sake of older clients, and ignored."""


class InferenceRequest(Struct, forbid_unknown_fields=True):
    inputs: Annotated[str | list[str], Meta(description="Texts, or images in base64: what the classifier takes.")]
    parameters: InferenceParameters | None = None
    options: InferenceOptions | None = None


class Score(Struct, gc=False):
    label: str
    score: float


_REQUEST = msgspec.json.Decoder(InferenceRequest)


async def answer(backend: Backend, call: Call) -> Reply:
    media_type, choice = call.media_type, VersionChoice(call.name)
    if not (media_type in JSON_TYPES or media_type == FLOAT32_ROWS or media_type.startswith(b"image/")):
        raise unsupported_type(media_type, "send application/json, or an image such as image/jpeg")
    body = await call.body()
    rows: Texts | Images
    # The hub's client sends an image's bytes with no type, and no image file starts as JSON does.
    if media_type == JSON or _JSON_START.match(body):
        request = await call.parsed(_parse, body)
        parameters, is_list = request.parameters or InferenceParameters(), isinstance(request.inputs, list)
        rows = texts = Texts([request.inputs] if isinstance(request.inputs, str) else request.inputs)
        looks_like_image = bool(texts.items and _IMAGE_START.match(texts.items[0]))
        if looks_like_image or await takes_images(backend, choice, call.on_thread):
            rows = await call.parsed(lambda _: images_of(texts.items, "inputs"), body)
    else:
        parameters, is_list, rows = InferenceParameters(), False, Images([body])
    labels, are_texts = _labels_of(parameters), isinstance(rows, Texts)
    top_k = parameters.top_k or (MOST_CLASSES if labels or are_texts else _IMAGE_TOP_K)
    result = await classify_on_loop(backend, choice, Query(rows, top_k, labels=list(labels)), call.on_thread)
    scores = await json_list_of(call, result, partial(_scores, labels))
    headers = [(b"zsl-version", b"%d" % result.version)]
    if result.warnings:  # the format has no place for them
        headers.append((b"zsl-warnings", json.dumps([reworded(line, _FIELDS) for line in result.warnings]).encode()))
    # Of the four tasks, text classification alone puts one input's answer in a list of answers.
    return Reply(scores if is_list or (are_texts and not labels) else scores[1:-1], headers=headers)


def refuse(_: Call, error: HttpError) -> Reply:
    message = reworded(str(error), _FIELDS)
    return error.reply(message=message, error=message)  # the hub's clients show the second


def _parse(body: bytes) -> InferenceRequest:
    check_value_count(body)
    request = decoded(_REQUEST, body)
    if (parameters := request.parameters) is not None:
        if parameters.multi_label:
            raise InvalidInputError("parameters.multi_label is true, but a row has one class here; leave it out")
        if parameters.function_to_apply not in (None, "softmax"):
            raise InvalidInputError("parameters.function_to_apply is not softmax, which scores are; leave it out")
    return request


def _labels_of(parameters: InferenceParameters) -> dict[str, str]:
    """Return each label as the caller wrote it, under the text that is encoded for it."""
    labels, template = parameters.candidate_labels, parameters.hypothesis_template
    if labels is None:
        if template is not None:
            raise InvalidInputError("parameters.hypothesis_template has no labels to fill it; add candidate_labels")
        return {}
    if isinstance(labels, str):
        labels = [label.strip() for label in labels.split(",") if label.strip()]
    if not labels:
        raise InvalidInputError("parameters.candidate_labels is empty; give at least one, or leave it out")
    if len(labels) > MOST_LABELS_A_CALL:
        raise LimitError(f"parameters.candidate_labels has {len(labels)} items; send at most {MOST_LABELS_A_CALL}")
    check_names(labels, "parameters.candidate_labels")
    if template is not None and (template.count("{}") != 1 or len(template) > LONGEST_NAME):
        raise InvalidInputError(
            f"parameters.hypothesis_template is {quoted(template)}; give a short text with one {{}}"
        )
    return {(template or "{}").strip().replace("{}", label): label for label in labels}


def _scores(
    written: dict[str, str], labels: list[str], probabilities: list[float], top_k: int, *_: list[bool]
) -> Iterator[tuple[Score, ...]]:
    return in_rows(map(Score, map(written.get, labels, labels), probabilities), top_k)
