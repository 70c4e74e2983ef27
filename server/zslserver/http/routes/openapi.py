"""The OpenAPI description of the hand-written routes. Its schemas come from the structs that read and write them."""

from functools import cache
from importlib.metadata import version
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from zslserver.http.routes import classify, hugging_face

Schema = dict[str, Any]

_FILE = {"schema": {"type": "string", "format": "binary"}}
_TEXTS = {"type": "array", "items": {"type": "string"}}
_NAME = {"name": "name", "in": "path", "required": True, "description": "The classifier.", "schema": {"type": "string"}}


class Error(Struct):
    code: Annotated[str, Meta(description="The gRPC status code in lower case, such as `not_found`.")]
    message: Annotated[str, Meta(description="The cause and the cure, for people.")]


class Health(Struct):
    status: Annotated[str, Meta(description="`SERVING` or `NOT_SERVING`.")]


@cache
def document() -> bytes:
    shapes = (classify.ClassifyRequest, classify.ClassifyResponse, hugging_face.InferenceRequest, hugging_face.Score)
    _, schemas = msgspec.json.schema_components([*shapes, Error, Health], ref_template="#/components/schemas/{name}")
    about = "Every unary RPC also answers at POST /zsl.v1.SERVICE/METHOD, in the Connect protocol."
    return msgspec.json.encode(
        {
            "openapi": "3.1.0",
            "info": {"title": "zslengine", "version": version("zslengine"), "description": about},
            "paths": {
                classify.PATH: {"post": _classify(schemas["ClassifyRequest"]["properties"])},
                hugging_face.PATH: {"post": _hugging_face()},
                "/health": {"get": _health()},
            },
            "components": {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
            "security": [{"key": []}, {}],
        }
    )


def _without_null(schema: Schema) -> Schema:
    """In a query string, an option that is not set is left out."""
    return {"type": next(kind["type"] for kind in schema.get("anyOf", [schema]) if kind["type"] != "null")}


def _classify(properties: dict[str, Schema]) -> Schema:
    options = [
        {
            "name": name,
            "in": "query",
            "description": f"{properties[name]['description']} Only for a body that is not JSON.",
            "schema": _TEXTS if name in ("scope", "labels") else _without_null(properties[name]),
        }
        for name in classify.Options.__struct_fields__
    ]
    bodies = _json(_named("ClassifyRequest")) | {"image/*": _FILE, classify.FLOAT32_ROWS.decode(): _FILE}
    return {
        "operationId": "classify",
        "summary": "Classify texts, images or vectors.",
        "description": "The body is JSON, or one image file, or rows of little-endian float32.",
        "parameters": [_NAME, *options],
        "requestBody": {"required": True, "content": bodies},
        "responses": _responses("A result for each row, in order.", _named("ClassifyResponse")),
    }


def _hugging_face() -> Schema:
    scores = {"type": "array", "items": _named("Score")}
    meaning = "Scores, best first: in a list of lists for several inputs, and for a text with no candidate_labels."
    return {
        "operationId": "infer",
        "summary": "Classify texts or images in the Hugging Face Inference format.",
        "parameters": [_NAME],
        "requestBody": {"required": True, "content": _json(_named("InferenceRequest")) | {"image/*": _FILE}},
        "responses": _responses(meaning, {"anyOf": [scores, {"type": "array", "items": scores}]}),
    }


def _health() -> Schema:
    service = {"name": "service", "in": "query", "description": "A gRPC service's name.", "schema": {"type": "string"}}
    unready = {"503": {"description": "It is not.", "content": _json(_named("Health"))}}
    return {
        "operationId": "health",
        "summary": "Say whether the server is ready for calls.",
        "parameters": [service],
        "security": [],
        "responses": unready | _responses("It is ready.", _named("Health")),
    }


def _responses(meaning: str, schema: Schema) -> Schema:
    return {
        "200": {"description": meaning, "content": _json(schema)},
        "default": {"description": "An error.", "content": _json(_named("Error"))},
    }


def _json(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}
