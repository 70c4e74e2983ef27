"""The Open Inference Protocol, through Triton's own client and through grpcurl."""

import json
import queue
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tritonclient.grpc as triton
from tritonclient.grpc import service_pb2
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.programs import program_path
from tests.server import data
from tests.server.data import WORLD
from tests.server.harness import refused
from zslserver.rpc.open_inference import messages

pytestmark = pytest.mark.sqlite_only
ROWS = data.ROWS[::20].astype(np.float32)
COUNT = len(WORLD.class_names)


@pytest.fixture
def triton_client(server, monkeypatch):
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")
    with triton.InferenceServerClient(server.address) as opened:
        yield opened


def inputs(rows, name="features"):
    return [triton.InferInput(name, list(rows.shape), np_to_triton_dtype(rows.dtype)).set_data_from_numpy(rows)]


def best(count):
    return [triton.InferRequestedOutput("probabilities", class_count=count)]


def infer(server, **fields):
    reply = server.channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
    return service_pb2.ModelInferResponse.FromString(reply(service_pb2.ModelInferRequest(**fields).SerializeToString()))


def test_our_messages_agree_with_tritons():
    def agree(ours, theirs):
        for field in ours.fields:
            if field.name != "properties":  # which Triton's lacks
                other = theirs.fields_by_name[field.name]
                assert (field.number, field.type, field.is_repeated) == (other.number, other.type, other.is_repeated)
                if field.message_type:
                    agree(field.message_type, other.message_type)

    theirs = service_pb2.DESCRIPTOR.services_by_name["GRPCInferenceService"].methods_by_name
    for method in messages.SERVICE.methods:
        agree(method.input_type, theirs[method.name].input_type)
        agree(method.output_type, theirs[method.name].output_type)


def test_readiness_and_metadata(triton_client, client, trained):
    name = trained()
    assert triton_client.is_server_live()
    assert triton_client.is_server_ready()
    assert "classification" in triton_client.get_server_metadata().extensions
    asked = [(name, ""), (name, "1"), (name, "2"), (data.create(client), ""), ("unknown", "")]
    assert [triton_client.is_model_ready(*question) for question in asked] == [True, True, False, False, False]
    model = triton_client.get_model_metadata(name)
    assert (model.versions, model.platform, model.inputs[0].shape) == (["1"], "onnx_onnxv1", [-1, data.WIDTH])
    answer = triton_client.infer(name, inputs(ROWS), request_id="mine").get_response()
    assert (answer.id, answer.model_name, answer.model_version) == ("mine", name, "1")
    for declared, given in zip(model.outputs, answer.outputs, strict=True):
        shape = [len(ROWS) if size == -1 else size for size in declared.shape]
        assert (declared.name, declared.datatype, shape) == (given.name, given.datatype, given.shape)


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_probabilities_are_those_of_our_own_api(triton_client, client, trained, kind):
    rows = ROWS.astype(kind)
    result = triton_client.infer(trained(), inputs(rows))
    names = [name.decode() for name in result.as_numpy("class_names")]
    np.testing.assert_array_equal(result.as_numpy("probabilities"), data.probabilities(client, trained(), rows, names))
    assert not result.as_numpy("rejected").any()


def test_labels_come_through_the_classification_extension(triton_client, client, live):
    client.rename_class(live.name, WORLD.class_names[0], "Ж: with colons:")
    names, expected = live.class_names(), client.classify(live.name, ROWS, top_k=COUNT)
    found = triton_client.infer(live.name, inputs(ROWS), outputs=best(1000)).as_numpy("probabilities")
    shares, indexes, labels = np.moveaxis([[cell.decode().split(":", 2) for cell in row] for row in found], 2, 0)
    assert labels.tolist() == expected.labels.tolist() == np.array(names)[indexes.astype(int)].tolist()
    np.testing.assert_allclose(shares.astype(float), expected.probabilities, atol=1e-6)
    assert triton_client.infer(live.name, inputs(ROWS[0]), outputs=best(2)).as_numpy("probabilities").shape == (2,)
    old = triton_client.infer(live.name, inputs(ROWS), model_version="1").as_numpy("class_names")
    assert old[0].decode() == WORLD.class_names[0]


@pytest.mark.parametrize("scope", ["unseen", WORLD.class_names[3:6]])
def test_parameters(triton_client, client, trained, scope):
    options = {"unseen_bias": 0.5, "false_reject_rate": 0.3, "min_version": 1}
    expected = client.classify(trained(), ROWS, COUNT, scope, **options)
    parameters = options | {"scope": scope if scope == "unseen" else json.dumps(scope), "unseen_bias": "0.5"}
    result = triton_client.infer(trained(), inputs(ROWS), parameters=parameters)
    table, chosen = result.as_numpy("probabilities"), expected.labels.shape[1]
    np.testing.assert_array_equal(-np.sort(-table), np.pad(expected.probabilities, [(0, 0), (0, COUNT - chosen)]))
    assert expected.rejected.any()
    np.testing.assert_array_equal(result.as_numpy("rejected"), expected.rejected)


def test_an_error_fails_one_request_of_a_stream(triton_client, trained):
    replies = queue.SimpleQueue()
    triton_client.start_stream(lambda result, error: replies.put(error or result))
    for index, rows in enumerate([ROWS, ROWS[:, 1:], ROWS[:1]]):
        triton_client.async_stream_infer(trained(), inputs(rows), outputs=best(1), request_id=str(index))
    first, error, last = (replies.get(timeout=60) for _ in range(3))
    triton_client.stop_stream()
    assert (first.get_response().id, last.get_response().id) == ("0", "2")
    assert f"takes {data.WIDTH}" in error.message()


def test_an_unknown_model_is_not_found(triton_client):
    with pytest.raises(InferenceServerException, match=r"NOT_FOUND.*no classifier 'unknown'"):
        triton_client.infer("unknown", inputs(ROWS))


@pytest.mark.parametrize(
    ("tensor", "fields", "words"),
    [
        ({"name": "input"}, {}, "inputs is 'input'"),
        ({"datatype": "INT32"}, {}, "datatype"),
        ({"datatype": "FP64"}, {}, "correct the shape or the datatype"),
        ({"shape": []}, {}, "shape"),
        ({"shape": [1, 1, data.WIDTH]}, {}, "shape"),
        ({"shape": [-1, -data.WIDTH]}, {}, "shape"),
        ({"shape": [2**62, 8]}, {}, "correct the shape"),
        ({"shape": [2**62, 0]}, {"raw_input_contents": [b""]}, "shape"),
        ({"shape": [0, 2**62]}, {"raw_input_contents": [b""]}, "shape"),
        ({"contents": {"fp32_contents": [1]}}, {}, "once"),
        ({}, {"raw_input_contents": [np.full(data.WIDTH, np.nan, "<f4").tobytes()]}, "row 0, column 0 is NaN"),
        ({}, {"model_version": "latest"}, "version is 'latest'"),
        ({}, {"outputs": [{"name": "logits"}]}, "outputs has 'logits'"),
        ({}, {"outputs": [{"name": "rejected", "parameters": {"classification": {"int64_param": 1}}}]}, "set it on"),
        ({}, {"parameters": {"scope": {"string_param": "seen"}}}, "scope is 'seen'"),
        ({}, {"parameters": {"unseen_bias": {"bool_param": True}}}, "give a number"),
        ({}, {"parameters": {"min_version": {"double_param": 1.5}}}, "give a whole number"),
    ],
)
def test_bad_requests(server, trained, tensor, fields, words):
    tensor = {"name": "features", "datatype": "FP32", "shape": [1, data.WIDTH]} | tensor
    with refused("INVALID_ARGUMENT", words):
        infer(
            server, **{"model_name": trained(), "inputs": [tensor], "raw_input_contents": [ROWS[0].tobytes()]} | fields
        )


@pytest.mark.parametrize("order", [1, -1])
def test_both_clients_work_in_one_program(server, trained, order):
    imports = "; ".join(["import tritonclient.grpc as triton", "from zslclient import Client"][::order])
    calls = (
        f"triton.InferenceServerClient(at).is_model_ready(name), Client(at).classify(name, {ROWS[0].tolist()}).version"
    )
    program = f"{imports}; at, name = {server.address!r}, {trained()!r}; print({calls})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True 1\n"


def test_the_example_in_the_docs(server, triton_client, trained, tmp_path, capsys):
    page = (Path(__file__).parents[3] / "docs/reference/open-inference.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    np.save(tmp_path / "rows.npy", ROWS)
    ours = {"example/new-rows.npy": str(tmp_path / "rows.npy"), "127.0.0.1:50051": server.address, "glyphs": trained()}
    exec(re.sub("|".join(ours), lambda found: ours[found[0]], example), {})
    assert capsys.readouterr().out == server.client.classify(trained(), ROWS).labels[0, 0] + "\n"


def test_grpcurl_through_reflection(server, client, trained):
    def grpcurl(method, request):
        command = [program_path("grpcurl"), "-plaintext", "-d", json.dumps(request), server.address, method]
        return json.loads(subprocess.check_output(command))

    tensor = {"name": "features", "datatype": "FP32", "shape": [data.WIDTH]}
    request = {"model_name": trained(), "inputs": [tensor | {"contents": {"fp32_contents": ROWS[0].tolist()}}]}
    probabilities, *_ = grpcurl("inference.GRPCInferenceService/ModelInfer", request)["outputs"]
    expected = data.probabilities(client, trained(), ROWS[:1], WORLD.class_names)[0]
    np.testing.assert_allclose(probabilities["contents"]["fp32Contents"], expected, rtol=1e-6)
    assert grpcurl("zsl.v1.VersionService/GetVersion", {"classifier": trained()})["version"]["live"]
