"""API keys and TLS."""

import json
import queue
from contextlib import suppress

import grpc
import pytest
import trustme
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from tests.server import data
from tests.server.harness import SERVICES, Server, error_of, output_of, refused, until
from zslclient import Client, ZslError

ROW = data.ROWS[:1]
OPEN = {"Check", "Watch", "ServerLive", "ServerReady"}
FOR_CLASSIFYING = {"Classify", "ClassifyStream", "Encode", "GetClassifier", "ServerReflectionInfo", "ServerMetadata"}
FOR_CLASSIFYING |= {"ModelReady", "ModelMetadata", "ModelInfer", "ModelStreamInfer"}


def new_key(url, name, role):
    return output_of("keys", "create", name, "--role", role, "--database-url", url)


@pytest.fixture(scope="module")
def shared_server(new_url):
    url = new_url()
    keys = {role: new_key(url, role, role) for role in ("admin", "classify")}
    with Server(url, workers=0, flags=["--require-keys", "--log-format", "json"]) as running:
        running.client.close()
        running.keys, running.client = keys, Client(running.address, api_key=keys["admin"])
        yield running


def bearer(key):
    return [("authorization", f"Bearer {key}")]


def every_method(server):
    """The server itself lists them, so that a service which is added later is covered."""

    def ask(**question):
        stub, request = reflection_pb2_grpc.ServerReflectionStub(server.channel), reflection_pb2.ServerReflectionRequest
        return next(stub.ServerReflectionInfo(iter([request(**question)]), metadata=bearer(server.keys["admin"])))

    for service in ask(list_services="").list_services_response.service:
        file = ask(file_containing_symbol=service.name).file_descriptor_response.file_descriptor_proto[0]
        (described,) = FileDescriptorProto.FromString(file).service
        yield from ((service.name, method.name) for method in described.method)


def first_outcome(server, service, method, metadata):
    call = server.channel.stream_stream(f"/{service}/{method}")(iter([b""]), metadata=metadata)
    try:
        next(call)
    except grpc.RpcError as error:
        return error.code().name
    finally:
        call.cancel()
    return "OK"


@pytest.mark.sqlite_only
def test_every_rpc_but_health_is_guarded(server):
    methods = list(every_method(server))
    assert {(service.full_name, name) for service in SERVICES for name in service.methods_by_name} < set(methods)
    assert {name for _, name in methods} > OPEN | FOR_CLASSIFYING
    admin, classify = server.keys["admin"], server.keys["classify"]
    for service, method in methods:
        bad_credentials = [
            [],
            bearer(admin[:-1]),
            bearer(""),
            [("authorization", admin)],
            [("other", f"Bearer {admin}")],
        ]
        found = {first_outcome(server, service, method, metadata) for metadata in bad_credentials}
        assert found == {"OK" if method in OPEN else "UNAUTHENTICATED"}, method
        as_admin = first_outcome(server, service, method, bearer(admin))
        assert as_admin in ("OK", "INVALID_ARGUMENT"), method
        expected = as_admin if method in OPEN | FOR_CLASSIFYING else "PERMISSION_DENIED"
        assert first_outcome(server, service, method, bearer(classify)) == expected, method


def test_a_revoked_key_stops_working_even_in_an_open_stream(server, trained, monkeypatch):
    name, batches = trained(), queue.SimpleQueue()
    monkeypatch.setenv("ZSL_API_KEY", new_key(server.url, "Vögel app", "classify") + "\n")

    def is_accepted():
        with suppress(ZslError):
            return client.classify(name, ROW)

    with Client(server.address) as client:
        until(is_accepted)
        stream = client.classify_stream(name, (batches.get() for _ in range(2)))
        batches.put(ROW)
        assert next(stream).version == 1
        assert "no key named 'app'" in error_of("keys", "revoke", "app", "--database-url", server.url)
        output_of("keys", "revoke", "Vögel app", "--database-url", server.url)
        until(lambda: not is_accepted())
        batches.put(ROW)
        with refused("UNAUTHENTICATED", "revoked"):
            next(stream)
    listed = json.loads(output_of("keys", "list", "--json", "--database-url", server.url))
    assert [(key["name"], key["revoked"]) for key in listed][1:] == [("classify", False), ("Vögel app", True)]
    new_key(server.url, "Vögel app", "admin")  # its name is free again


def test_no_key_or_password_is_stored_or_logged(server, client):
    with Client(server.address, api_key=server.keys["classify"]) as limited, refused("PERMISSION_DENIED", "admin"):
        limited.list_classifiers()
    stored = repr([server.query(f"SELECT {column} FROM api_keys") for column in ("name", "digest")])
    listed = output_of("keys", "list", "--database-url", server.url)
    for secret in (*(key.removeprefix("zsl_") for key in server.keys.values()), "p@ss", "p%40ss"):
        assert secret not in stored + listed + server.log


@pytest.mark.sqlite_only
def test_two_valid_keys_cannot_share_a_name(server):
    assert "exists" in error_of("keys", "create", "admin", "--role", "classify", "--database-url", server.url)


def test_tls(tmp_path, monkeypatch):
    authority, other_authority = trustme.CA(), trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    files = {"ca": authority.cert_pem, "other": other_authority.cert_pem}
    for name, content in (files | {"cert": issued.cert_chain_pems[0], "key": issued.private_key_pem}).items():
        content.write_to_path(tmp_path / name)
    flags = ["--tls-cert", tmp_path / "cert", "--tls-key", tmp_path / "key"]
    with Server(f"sqlite:///{tmp_path}/data", workers=0, flags=flags) as server:
        with refused("UNAVAILABLE", "ZSL_TLS"):
            server.client.list_classifiers()
        for distrusting in ({"tls": True}, {"ca_file": tmp_path / "other"}):
            with Client(server.address, retries=0, **distrusting) as client, refused("UNAVAILABLE", "TLS failed"):
                client.list_classifiers()
        monkeypatch.setenv("ZSL_CA_FILE", str(tmp_path / "ca"))
        with Client(server.address) as client:
            assert client.list_classifiers() == []
        assert output_of("check", server.address, "--ca-file", tmp_path / "ca") == "ready"
