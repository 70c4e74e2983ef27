"""Encoding for many callers at once."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import quote

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.server import data, raw
from tests.server.harness import until
from zslapi.limits import MOST_ENCODING_CALLS, RETRY_HINT
from zslapi.v1 import classifiers_pb2
from zslapi.v1 import inference_pb2 as pb
from zslencoders.encoder import Encoded
from zslserver.serving.encoding.batching import Batcher


def echo(numbers):
    if min(numbers) < 0:
        raise ValueError(min(numbers))
    return Encoded(np.array(numbers, np.float32)[:, None], np.array(numbers, np.uint8))


@given(st.lists(st.lists(st.integers(-1, 99), min_size=1, max_size=30), max_size=12), st.integers(1, 3))
def test_each_call_gets_its_own_rows_in_order_or_its_own_error(calls, threads):
    batcher = Batcher(echo, lambda number: 1 + number % 3, 7, threads)
    for numbers, future in zip(calls, [*map(batcher.submit, calls)], strict=True):
        if -1 in numbers:
            assert isinstance(future.exception(30), ValueError)
        else:
            assert future.result(30).vectors.ravel().tolist() == future.result().flags.tolist() == numbers


def test_calls_share_batches_take_turns_and_can_be_cancelled():
    batches, release = [], threading.Event()

    def encode(numbers):
        batches.append(numbers)
        release.wait()
        return echo(numbers)

    batcher = Batcher(encode, lambda _: 1, 3, threads=1)
    batcher.submit([0])
    until(lambda: batches)
    long, _, cancelled, _ = map(batcher.submit, ([1, 2, 3, 4, 5], [6], [7], [8]))
    cancelled.cancel()
    release.set()
    long.result(30)
    assert batches == [[0], [1, 2, 3], [6, 8, 4], [5]]


@pytest.mark.sqlite_only
def test_an_answer_does_not_depend_on_the_other_callers(client, text_classifier):
    texts = [" ".join([text] * count) for text in raw.TEXTS.values() for count in range(1, 12)]

    def probabilities(text):
        return client.classify_texts(text_classifier, [text], top_k=3).probabilities

    with ThreadPoolExecutor(len(texts)) as threads:
        together = list(threads.map(probabilities, texts))
    np.testing.assert_allclose(together, list(map(probabilities, texts)), atol=1e-4)


@pytest.mark.sqlite_only
def test_a_full_queue_of_texts_holds_up_no_other_call(server, client, image_classifier):
    name = raw.live(server, raw.text_encoder(server), raw.TOPICS)
    endless = pb.ClassifyRequest(classifier=name, texts=["where is my parcel? " * 20] * 500)
    calls = [server.inference.Classify.future(endless) for _ in range(MOST_ENCODING_CALLS * 7 // 8 + 1)]
    try:
        (turned_away,) = until(lambda: [call for call in calls if call.done()])
        assert turned_away.code().name == "RESOURCE_EXHAUSTED" and RETRY_HINT in dict(turned_away.trailing_metadata())
        assert server.is_serving()
        assert client.register_classes(name, {"pets": "a lost dog"}).version == 2
        assert client.classify(name, data.noise(1, 384)).version == 2
        assert client.classify_images(image_classifier, [raw.picture("red")]).labels[0, 0] == "red"
        assert sum(call.done() for call in calls) == 1
    finally:
        for call in calls:
            call.cancel()
    until(lambda: not server.inference.Classify.future(pb.ClassifyRequest(classifier=name, texts=["a"])).exception())


@pytest.mark.sqlite_only
@pytest.mark.parametrize("route", ["descriptions", "classes", "a large HTTP body"])
def test_work_stops_when_its_caller_leaves(server, text_classifier, route):
    def is_busy():
        return process.cpu_percent(0.3) > 10

    process = psutil.Process(server.process.pid)
    texts = [" ".join(map(str, range(2000)))] * 2000  # far more work than `until` would wait for
    if route == "descriptions":
        leave = server.inference.Encode.future(pb.EncodeRequest(classifier=text_classifier, descriptions=texts)).cancel
    elif route == "classes":
        classes = [{"name": str(number), "descriptions": [text]} for number, text in enumerate(texts)]
        request = classifiers_pb2.RegisterClassesRequest(classifier=text_classifier, classes=classes)
        leave = server.classifiers.RegisterClasses.future(request).cancel
    else:
        connection = HTTPConnection(server.wait_for_line("http on ").split()[-1])
        connection.request("POST", f"/v1/classifiers/{quote(text_classifier)}/classify", json.dumps({"texts": texts}))
        leave = connection.close
    until(is_busy)
    leave()
    until(lambda: not is_busy())
    assert server.client.get_classifier(text_classifier).class_count == len(raw.TOPICS)
