"""What holds for the server as a whole."""

import psutil
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from tests.server import data
from tests.server.harness import SERVICES, has_torch, refused

ROW = data.ROWS[:1]
OF_NO_CLASSIFIER = ("PrepareEncoder", "UploadEncoder", "ListClassifiers", "ListWorkers")


def test_health(server):
    check = health_pb2_grpc.HealthStub(server.channel).Check
    for name in ["", *(service.full_name for service in SERVICES)]:
        assert check(health_pb2.HealthCheckRequest(service=name)).status == health_pb2.HealthCheckResponse.SERVING
    with refused("NOT_FOUND"):
        check(health_pb2.HealthCheckRequest(service="zsl.v1.OtherService"))


@pytest.mark.sqlite_only
def test_reflection_describes_every_service(server):
    def ask(**question):
        stub = reflection_pb2_grpc.ServerReflectionStub(server.channel)
        return next(stub.ServerReflectionInfo(iter([reflection_pb2.ServerReflectionRequest(**question)])))

    listed = {service.name for service in ask(list_services="").list_services_response.service}
    assert listed >= {"grpc.health.v1.Health", *(service.full_name for service in SERVICES)}
    for service in SERVICES:
        files = ask(file_containing_symbol=service.full_name).file_descriptor_response.file_descriptor_proto
        (described,) = FileDescriptorProto.FromString(files[0]).service
        assert [method.name for method in described.method] == list(service.methods_by_name)


@pytest.mark.sqlite_only
def test_every_rpc_refuses_an_empty_request_and_names_the_field(server):
    methods = [method for service in SERVICES for method in service.methods if method.name not in OF_NO_CLASSIFIER]
    for method in methods:
        call = server.channel.stream_stream(f"/{method.containing_service.full_name}/{method.name}")
        with refused("INVALID_ARGUMENT", "is empty"):
            list(call(iter([b""])))


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [("no such thing", "NOT_FOUND", "no such thing"), ("nul\0", "INVALID_ARGUMENT", "control characters")],
)
def test_every_rpc_refuses_an_unknown_classifier(client, tmp_path, name, code, words):
    calls = [
        lambda: client.get_classifier(name),
        lambda: client.delete_classifier(name),
        lambda: client.register_classes(name, data.WORLD.classes()),
        lambda: client.list_classes(name),
        lambda: client.upload_samples(name, ROW),
        lambda: client.submit_job(name),
        lambda: client.get_job(name, 1),
        lambda: client.list_jobs(name),
        lambda: list(client.watch_job(name, 1)),
        lambda: client.cancel_job(name, 1),
        lambda: client.get_version(name),
        lambda: client.list_versions(name),
        lambda: client.evaluate(name),
        lambda: client.get_hardness(name),
        lambda: client.export_onnx(name, tmp_path / "model.onnx"),
        lambda: client.classify(name, ROW),
        lambda: list(client.classify_stream(name, [ROW])),
    ]
    for call in calls:
        with refused(code, words):
            call()


def test_what_needs_a_version_says_to_train(client, tmp_path):
    name = data.fill(client)
    calls = [
        lambda: client.classify(name, ROW),
        lambda: list(client.classify_stream(name, [ROW])),
        lambda: client.get_version(name),
        lambda: client.evaluate(name),
        lambda: client.export_onnx(name, tmp_path / "model.onnx"),
    ]
    for call in calls:
        with refused("FAILED_PRECONDITION", name, "no trained version"):
            call()
    assert client.list_versions(name) == []


@pytest.mark.sqlite_only
def test_the_server_never_loads_torch(server, client, tmp_path):
    name = data.fill(client)
    server.train(name, **data.RECIPES["paper"])
    client.register_classes(name, {"new": -data.WORLD.prototypes[0]})
    client.classify(name, ROW)
    client.evaluate(name)
    client.get_hardness(name)
    client.export_onnx(name, tmp_path / "model.onnx")
    assert not has_torch(psutil.Process(server.process.pid))
    assert has_torch(psutil.Process())  # this process ran the training, so the check can find torch
