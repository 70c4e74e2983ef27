"""The RPCs, in the Connect protocol."""

import base64
import uuid

import grpc
import numpy as np
import pytest
from google.protobuf.message_factory import GetMessageClass

from tests.server import data
from tests.server.harness import SERVICES
from tests.server.http.web import labels_of
from zslapi.v1 import inference_pb2

PROTO = {"Content-Type": "application/proto"}
METHODS = [method for service in SERVICES for method in service.methods]


def path_of(method):
    return f"/{method.containing_service.full_name}/{method.name}"


def test_every_unary_rpc_answers_as_over_grpc(server, web):
    """The request is empty, so most refuse it, each in its own words."""
    unary = [method for method in METHODS if not (method.client_streaming or method.server_streaming)]
    assert len(unary) > 25
    for method in unary:
        as_json, as_binary = web.post(path_of(method), {}), web.post(path_of(method), b"", PROTO)
        try:
            expected = server.channel.unary_unary(path_of(method))(b"")
        except grpc.RpcError as error:
            assert as_json.json == as_binary.json == {"code": error.code().name.lower(), "message": error.details()}
            assert as_json.status == {"INVALID_ARGUMENT": 400, "NOT_FOUND": 404}[error.code().name]
        else:
            assert (as_json.status, as_binary.headers["content-type"]) == (200, "application/proto")
            reply_class = GetMessageClass(method.output_type)
            assert reply_class.FromString(as_binary.body) == reply_class.FromString(expected)


def test_a_stream_is_sent_to_grpc(web):
    streams = [method for method in METHODS if method.client_streaming or method.server_streaming]
    assert len(streams) > 3
    for method in streams:
        web.post(path_of(method), {}).refused(501, "unimplemented", method.name, "over gRPC")


def test_a_classifier_is_made_and_served_with_json_alone(server, web):
    name = data.new_name()
    classifier = {"name": name, "featureWidth": 2, "prototype_width": 2, "sharedSpace": True}
    made = web.rpc("ClassifierService/CreateClassifier", classifier=classifier).ok["classifier"]
    assert (made["name"], made["prototypeWidth"], made["liveVersion"], made["featureNames"]) == (name, 2, "0", [])
    web.rpc("ClassifierService/CreateClassifier", classifier=classifier).refused(409, "already_exists")
    classes = [{"name": "right", "prototype": [1, 0]}, {"name": "up", "prototype": [0, 1]}]
    request = {"classifier": name, "classes": classes, "requestId": str(uuid.uuid4())}
    first = web.rpc("ClassifierService/RegisterClasses", **request).ok
    assert web.rpc("ClassifierService/RegisterClasses", **request).ok == first
    web.classify(name, {"features": [[0, 1]]}).refused(400, "failed_precondition")

    job = web.rpc("JobService/SubmitJob", classifier=name, recipe={"method": "auto"}).ok["job"]
    server.run_job(int(job["id"]))
    assert web.rpc("JobService/GetJob", classifier=name, jobId=job["id"]).ok["job"]["state"] == "SUCCEEDED"
    assert web.rpc("VersionService/GetVersion", classifier=name).ok["version"]["number"] == "1"
    assert labels_of(web.classify(name, {"features": [[0, 1], [1, 0]]}).ok) == ["up", "right"]
    features = {"rows": 1, "columns": 2, "data": base64.b64encode(np.array([0, 1], "<f4").tobytes()).decode()}
    assert web.rpc("InferenceService/Classify", classifier=name, features=features).ok["classNames"] == ["up"]


def test_binary_messages(server, web, trained):
    request = inference_pb2.ClassifyRequest(classifier=trained(), features=data.matrix(data.ROWS), top_k=3)
    answer = web.post("/zsl.v1.InferenceService/Classify", request.SerializeToString(), PROTO)
    assert inference_pb2.ClassifyResponse.FromString(answer.body) == server.inference.Classify(request)


@pytest.mark.parametrize(
    ("body", "headers", "status", "words"),
    [
        ({"clasifier": "x"}, {}, 400, 'no field named "clasifier"'),
        ({"topK": "many"}, {}, 400, "topK"),
        ({"texts": "one"}, {}, 400, "texts"),
        (b"[1]", {}, 400, "give an object"),
        (b"\xff\xff", PROTO, 400, "binary form"),
        (b"<x/>", {"Content-Type": "text/xml"}, 415, "application/proto"),
    ],
)
def test_a_malformed_request_is_refused(web, body, headers, status, words):
    web.post("/zsl.v1.InferenceService/Classify", body, headers).refused(status, "invalid_argument", words)


def test_a_limit_has_the_status_of_the_protocol(web, trained):
    answer = web.rpc("ClassifierService/ChangeSamples", classifier=trained(), changes=[{}] * 10_001)
    answer.refused(429, "resource_exhausted", "at most 10000")
    assert "retry-after" not in answer.headers


def test_a_wrong_path_or_method_is_refused_with_its_cure(web):
    web.rpc("ClassifierService/ListClassifier").refused(404, "unimplemented", "did you mean", "/ListClassifiers'")
    web.get("/nothing/here").refused(404, "unimplemented", "/openapi.json")
    answer = web.get("/zsl.v1.ClassifierService/ListClassifiers")
    answer.refused(405, "unimplemented", "use POST")
    assert answer.headers["allow"] == "POST"
