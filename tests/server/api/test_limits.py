"""Each stated limit lets its own value through, and refuses one more."""

import json

import grpc
import numpy as np
import pytest

from tests.server import data
from tests.server.data import ROWS, WIDTH, matrix
from tests.server.harness import refused
from zslapi import limits
from zslapi.v1 import inference_pb2, inference_pb2_grpc
from zslengine import checks


def test_name_length(client):
    longest = "".join(map(chr, np.random.default_rng().integers(0x20000, 0x2A000, checks.LONGEST_NAME)))
    client.create_classifier(longest, 1, 1, encoder=longest, request_id=longest)
    client.register_classes(longest, {longest: [1]})
    assert client.upload_samples(longest, [[1]], [longest], ids=[longest]) == 1
    with refused("NOT_FOUND", "did you mean", longest):
        client.get_classifier(longest[1:] + "x")
    with refused("INVALID_ARGUMENT", "257 characters"):
        client.create_classifier(longest + "x", 1, 1)


def test_width(client):
    name, widest = data.new_name(), limits.WIDEST_ROW
    for widths, field in [((widest + 1, 1), "feature_width"), ((1, widest + 1), "prototype_width")]:
        with refused("INVALID_ARGUMENT", field, str(widest)):
            client.create_classifier(name, *widths)
    client.create_classifier(name, widest, widest)
    prototypes = data.noise(40, widest)
    client.register_classes(name, {str(index): row for index, row in enumerate(prototypes)})
    assert client.upload_samples(name, prototypes) == 40
    listed = client.list_classes(name, with_prototypes=True)
    np.testing.assert_array_equal([entry.prototype for entry in listed], prototypes)


@pytest.mark.sqlite_only
def test_value(client, trained):
    rows = np.full((1, WIDTH), -limits.LARGEST_VALUE)
    assert client.classify(trained(), rows).version == 1
    with refused("INVALID_ARGUMENT", "row 0, column 0", "1e+15"):
        client.classify(trained(), rows * 1.001)


def test_classes(server):
    client, most = server.client, limits.MOST_CLASSES_A_CALL
    name = client.create_classifier(data.new_name(), 1, 1).name
    with refused("RESOURCE_EXHAUSTED", str(most)):
        client.register_classes(name, {str(index): [1] for index in range(most + 1)})
    assert len(client.register_classes(name, {str(index): [1] for index in range(most)}).ids) == most
    assert [entry.id for entry in client.list_classes(name)] == list(range(1, most + 1))

    almost = {"name": name, "count": limits.MOST_CLASSES - 1}  # registering them would only be slow
    server.change("UPDATE classifiers SET class_count = :count WHERE name = :name", **almost)
    client.register_classes(name, {"the last": [1]})
    with refused("RESOURCE_EXHAUSTED", str(limits.MOST_CLASSES)):
        client.register_classes(name, {"one more": [1]})


@pytest.mark.sqlite_only
def test_results_and_message_size(server, trained):
    def request(count, top_k):
        rows = matrix(np.resize(ROWS, (count, WIDTH)))
        return inference_pb2.ClassifyRequest(classifier=trained(), features=rows, top_k=top_k)

    count = limits.MOST_RESULTS_A_MESSAGE // 32
    assert len(server.inference.Classify(request(count, 32)).probabilities) == 4 * limits.MOST_RESULTS_A_MESSAGE
    with refused("RESOURCE_EXHAUSTED", "top_k"):
        server.inference.Classify(request(count + 1, 32))

    count = limits.MESSAGE_BYTES // (4 * WIDTH)
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as unlimited:
        classify = inference_pb2_grpc.InferenceServiceStub(unlimited).Classify
        with refused("RESOURCE_EXHAUSTED", str(limits.MESSAGE_BYTES)):
            classify(request(count + 1, 1))
    assert len(server.inference.Classify(request(count - 2, 1)).probabilities) == 4 * (count - 2)


def test_open_jobs(client):
    name = data.fill(client)
    jobs = [client.submit_job(name) for _ in range(limits.MOST_OPEN_JOBS)]
    with refused("RESOURCE_EXHAUSTED", str(limits.MOST_OPEN_JOBS)):
        client.submit_job(name)
    client.cancel_job(name, jobs[0].id)
    assert client.submit_job(name).state == "queued"
    client.delete_classifier(name)


def test_samples(server, client):
    name = data.create(client)
    almost = {"name": name, "counts": json.dumps({"train": limits.MOST_SAMPLES - 1})}
    server.change("UPDATE classifiers SET sample_counts = :counts WHERE name = :name", **almost)
    with refused("RESOURCE_EXHAUSTED", str(limits.MOST_SAMPLES)):
        client.upload_samples(name, ROWS[:2])
    assert client.upload_samples(name, ROWS[:1]) == 1
