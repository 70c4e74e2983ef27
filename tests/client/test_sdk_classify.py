import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from grpc import StatusCode

from tests.client.files import changed, refused
from zslapi.limits import MESSAGE_BYTES


def assert_same(result, expected):
    assert result.labels.tolist() == expected.labels.tolist()
    np.testing.assert_allclose(result.probabilities, expected.probabilities, atol=1e-4)


def test_top_k_among_the_unseen(client, trained, world):
    result = client.classify(trained, world.features[world.test_unseen], top_k=3, scope="unseen")
    assert result.labels.shape == result.probabilities.shape == (200, 3)
    assert result.version == 1
    assert set(result.labels.flat) <= set(world.classes(~world.seen))
    assert np.mean(result.labels[:, 0] == world.names(world.test_unseen)) > 0.8
    assert (np.diff(result.probabilities) <= 0).all()


def test_top_k_is_capped_at_a_scope_of_names(client, trained, world):
    result = client.classify(trained, world.features[1], top_k=10**12, scope=("class 02", "class 01"))
    assert result.labels.tolist() == [["class 01", "class 02"]]
    assert result.probabilities.sum() == pytest.approx(1)


@pytest.mark.parametrize("form", [np.ndarray.tolist, np.asfortranarray, np.float64, lambda rows: rows.astype(">f4")])
def test_any_array_like_gives_the_same_answer(client, trained, world, form):
    assert_same(client.classify(trained, form(world.features[:9])), client.classify(trained, world.features[:9]))


def test_no_rows(client, trained, world):
    result = client.classify(trained, world.features[:0], top_k=2)
    assert result.labels.shape == result.probabilities.shape == (0, 2)


def test_a_batch_beyond_the_message_limit_gives_the_same_answer(client, trained, world):
    copies = MESSAGE_BYTES // world.features.nbytes + 1
    large = client.classify(trained, np.tile(world.features, (copies, 1)))
    small = client.classify(trained, world.features)
    assert np.array_equal(large.labels, np.tile(small.labels, (copies, 1)))
    np.testing.assert_allclose(large.probabilities, np.tile(small.probabilities, (copies, 1)), atol=1e-4)


def test_a_split_batch_reports_its_progress(client, trained):
    progress = []
    client.classify(trained, np.ones((30_000, 24)), on_progress=lambda *counts: progress.append(counts))
    assert progress[0] < progress[1] < progress[-1] == (30_000, 30_000)


def test_an_error_deep_in_a_split_batch_names_the_callers_row(client, trained):
    with refused("row 29999, column 5 is NaN"):
        client.classify(trained, changed(np.ones((30_000, 24)), (29_999, 5), np.nan))


def test_a_stream_answers_each_batch_whatever_its_size(client, trained, world):
    batches = [world.features[0], world.features[:0], np.tile(world.features, (30, 1)), world.features[5:8]]
    for result, batch in zip(client.classify_stream(trained, iter(batches), top_k=2), batches, strict=True):
        assert_same(result, client.classify(trained, batch, top_k=2))


def test_a_stream_answers_before_its_input_ends(client, trained, world):
    stream = client.classify_stream(trained, itertools.repeat(world.features[:800]))
    assert_same(next(stream), client.classify(trained, world.features))
    stream.close()


def test_a_stream_raises_the_callers_own_error_after_the_good_batches(client, trained, world):
    def batches():
        yield world.features[:2]
        raise KeyError("the camera is gone")

    stream = client.classify_stream(trained, batches())
    assert len(next(stream).labels) == 2
    with pytest.raises(KeyError, match="camera"):
        next(stream)


@pytest.mark.parametrize(("bad", "message"), [([[1.0, 2.0]], "rows of 2 values"), ([["a"]], "real numbers")])
def test_a_bad_batch_ends_a_stream(client, trained, world, bad, message):
    with refused(message):
        list(client.classify_stream(trained, [world.features[:2], bad, world.features[:2]]))


def test_threads_share_a_client(client, trained, world):
    with ThreadPoolExecutor(4) as pool:
        labels = list(pool.map(lambda row: client.classify(trained, row).labels[0, 0], world.features[:64]))
    assert labels == client.classify(trained, world.features[:64]).labels[:, 0].tolist()


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ({"features": np.ones(5)}, StatusCode.INVALID_ARGUMENT, "rows of 5 values"),
        ({"features": [[1, 2], [3]]}, StatusCode.INVALID_ARGUMENT, "all of one length"),
        ({"features": np.ones((2, 3, 24))}, StatusCode.INVALID_ARGUMENT, "shape (2, 3, 24)"),
        ({"features": np.full(24, 1e300)}, StatusCode.INVALID_ARGUMENT, "row 0, column 0 is inf"),
        ({"top_k": 0}, StatusCode.INVALID_ARGUMENT, "top_k is 0; give an integer of 1 or more"),
        ({"top_k": 1.5}, StatusCode.INVALID_ARGUMENT, "top_k is 1.5"),
        ({"scope": "class 01"}, StatusCode.INVALID_ARGUMENT, "a list of class names"),
        ({"scope": []}, StatusCode.INVALID_ARGUMENT, "empty"),
        ({"scope": ["owl"]}, StatusCode.NOT_FOUND, "'owl'"),
        ({"name": "absent"}, StatusCode.NOT_FOUND, "'absent'"),
    ],
)
def test_refusals(client, trained, arguments, code, message):
    with refused(message) as caught:
        client.classify(**{"name": trained, "features": np.ones(24)} | arguments)
    assert caught.value.code == code
