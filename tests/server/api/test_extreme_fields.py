"""No value that a field's type can hold is a fault of the server's, on either database."""

import random

from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message_factory import GetMessageClass

from tests.fuzzing import damaged, scaled
from tests.server import data
from tests.server.http.web import Web, outcome_of, unary_methods

EXTREMES = {
    FieldDescriptor.CPPTYPE_INT32: [-1, 2**31 - 1, -(2**31)],
    FieldDescriptor.CPPTYPE_UINT32: [2**32 - 1],
    FieldDescriptor.CPPTYPE_INT64: [-1, 2**31, 2**63 - 1, -(2**63)],
    FieldDescriptor.CPPTYPE_FLOAT: ["NaN", "Infinity", -1, 1e-44],
    FieldDescriptor.CPPTYPE_DOUBLE: ["NaN", "-Infinity", 1e308, 1e-320],
    FieldDescriptor.CPPTYPE_ENUM: [-1, 99],
    FieldDescriptor.CPPTYPE_STRING: ["\0", "\u200b", "a\nb", "zsl:" + "9" * 18 + ":" + "9" * 18, "zsl:²:" + "9" * 5000],
}
# The number in a token may be the largest that it can hold, in each of the places that a token has.
TOKENS = [".".join([number] * count) for number in ("0", "9" * 18, "9" * 19, "-1", "²", "") for count in (1, 2, 3, 4)]


def extreme_requests(descriptor, good):
    """Yield the good request with each field in turn, at any depth, set to each value that its type barely holds."""
    for field in descriptor.fields:
        if field.message_type and field.message_type.file.package == "zsl.v1":
            inner = good.get(field.name, [{}] if field.is_repeated else {})
            values = extreme_requests(field.message_type, inner[0] if field.is_repeated else inner)
        elif field.type == field.TYPE_BYTES:
            values = ["", "AAAA"]
        else:
            values = TOKENS if field.name == "page_token" else EXTREMES.get(field.cpp_type, [])
        yield from (good | {field.name: [value] if field.is_repeated else value} for value in values)


def test_every_field_of_every_unary_rpc(server, live):
    """As protobuf's bytes, whole and damaged. gRPC hands the same messages to the same code."""
    chance, statuses, name = random.Random(0), [], data.WORLD.class_names[0]
    web, matrix = Web.of(server), json_format.MessageToDict(data.matrix(data.ROWS[:1]))
    usual = {"classifier": live.name, "version": 1, "old_version": 1, "keep": 9, "features": matrix, "name": "new"}
    usual |= {"job_id": server.client.list_jobs(live.name)[0].id, "ids": ["zsl:1:0"]}
    special = {
        "AddSamples": {"samples": {"split": 1, "features": matrix, "labels": [name]}},
        "ChangeClasses": {"changes": [{"name": name, "examples": matrix}]},
        "ChangeSamples": {"changes": [{"id": "zsl:1:0", "label": name}]},
        "Correct": {"labels": [name]},
        "CreateClassifier": {
            "classifier": {"name": live.name, "feature_width": 1, "prototype_width": 1, "encoder": "x"}
        },
        "RegisterClasses": {"classes": [{"name": name, "prototype": data.WORLD.prototypes[0].tolist()}]},
    }
    cases = [
        (method, request)
        for method in unary_methods()
        for good in [{key: value for key, value in usual.items() if key in method.input_type.fields_by_name}]
        for request in extreme_requests(method.input_type, good | special.get(method.name, {}))
    ]
    for method, request in chance.sample(cases, min(scaled(250), len(cases))):
        body = json_format.ParseDict(request, GetMessageClass(method.input_type)()).SerializeToString()
        body = body if chance.random() < 0.9 else damaged(chance, body)
        path = f"/{method.containing_service.full_name}/{method.name}"
        statuses.append(outcome_of(web.post(path, body, {"Content-Type": "application/proto"}), (path, request)))
    assert min(statuses.count(200), statuses.count(400)) > 10
