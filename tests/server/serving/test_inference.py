import numpy as np
import pytest

from tests.server import data
from tests.server.data import ROWS, WORLD, matrix
from tests.server.harness import refused
from zslapi.limits import LARGEST_VALUE
from zslapi.v1 import common_pb2
from zslapi.v1 import inference_pb2 as pb

pytestmark = pytest.mark.sqlite_only
NAMES = WORLD.class_names
UNSEEN = list(WORLD.classes(~WORLD.seen))
WITH_NAN = np.where(np.arange(5 * 24).reshape(5, 24) == 3 * 24 + 9, np.nan, ROWS[:5])


def names_scope(*names):
    return common_pb2.Scope(classes=common_pb2.Scope.Names(names=names))


def stream_message(name, rows, continues_batch=False):
    request = pb.ClassifyRequest(classifier=name, features=matrix(rows))
    return pb.ClassifyStreamRequest(request=request, continues_batch=continues_batch)


def test_the_reply_reads_as_the_contract_says(server, trained):
    reply = server.inference.Classify(pb.ClassifyRequest(classifier=trained(), features=matrix(ROWS), top_k=1000))
    assert (reply.version, reply.top_k) == (1, 32)
    indexes = np.frombuffer(reply.class_indexes, "<i4").reshape(len(ROWS), 32)
    shares = np.frombuffer(reply.probabilities, "<f4").reshape(len(ROWS), 32)
    assert np.mean(np.array(reply.class_names)[indexes[:, 0]] == WORLD.names(WORLD.test)) > 0.6
    assert (np.sort(indexes) == np.arange(32)).all()
    assert (np.diff(shares) <= 0).all()
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-5)


def test_the_defaults_are_one_class_among_all(server, trained):
    reply = server.inference.Classify(pb.ClassifyRequest(classifier=trained(), features=matrix(ROWS[:1])))
    assert reply.top_k == 1
    assert reply.class_names == [server.client.classify(trained(), ROWS[0], 32, "all").labels[0, 0]]


def test_no_rows_get_no_answers(client, trained):
    result = client.classify(trained(), ROWS[:0], top_k=3)
    assert (result.labels.shape, result.version) == ((0, 3), 1)


@pytest.mark.parametrize("recipe", ["gaussian", "hars"])
def test_a_row_gets_the_same_answer_alone_or_in_any_batch(client, trained, recipe):
    name = trained(recipe)
    alone = np.concatenate([data.probabilities(client, name, row, NAMES) for row in ROWS[:10]])
    many = data.probabilities(client, name, np.tile(ROWS[:10], (2000, 1)), NAMES)  # a stream of several messages
    np.testing.assert_allclose(many, np.tile(alone, (2000, 1)), atol=1e-4)


def test_a_scope_shares_all_the_probability_among_its_classes(client, trained):
    for scope, names in [("unseen", UNSEEN), (NAMES[:3], NAMES[:3]), ([NAMES[4]] * 2, [NAMES[4]])]:
        result = client.classify(trained(), ROWS, top_k=32, scope=scope)
        assert (np.sort(result.labels) == names).all()
        np.testing.assert_allclose(result.probabilities.sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("recipe", ["gaussian", "hars", "paper"])
def test_extreme_rows_get_real_probabilities(client, trained, recipe):
    rows = np.sign(ROWS[:4]) * np.array([[0], [1e-40], [1e-20], [LARGEST_VALUE]], np.float32)
    result = client.classify(trained(recipe), rows, top_k=32)
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"features": matrix(ROWS[:, :20])}, "INVALID_ARGUMENT", ["features", "20", "24"]),
        ({"features": matrix(WITH_NAN)}, "INVALID_ARGUMENT", ["features row 3, column 9", "NaN"]),
        ({"features": None}, "INVALID_ARGUMENT", ["no rows", "set features"]),
        ({"features": {"rows": -1, "columns": 24}}, "INVALID_ARGUMENT", ["features has -1 rows"]),
        ({"features": {"rows": 1, "columns": 24, "data": bytes(192)}}, "INVALID_ARGUMENT", ["features.data", "96"]),
        ({"top_k": -1}, "INVALID_ARGUMENT", ["top_k is -1"]),
        ({"scope": {"group": 9}}, "INVALID_ARGUMENT", ["scope.group"]),
        ({"scope": names_scope()}, "INVALID_ARGUMENT", ["scope", "empty"]),
        ({"scope": names_scope(NAMES[0], "Class 07")}, "NOT_FOUND", ["scope[1]", "did you mean 'class 07'"]),
        ({"scope": names_scope("鳥\n" * 50_000)}, "NOT_FOUND", ["scope[0]", "not a class"]),
    ],
)
def test_a_bad_request_is_refused_by_both_rpcs(server, trained, change, code, words):
    request = pb.ClassifyRequest(**{"classifier": trained(), "features": matrix(ROWS)} | change)
    with refused(code, *words):
        server.inference.Classify(request)
    with refused(code, *words):
        list(server.inference.ClassifyStream(iter([pb.ClassifyStreamRequest(request=request)])))


def test_a_stream_answers_in_order_and_may_change_classifier(server, trained):
    messages = [stream_message(trained(("gaussian", "hars")[size % 2]), ROWS[:size]) for size in range(6)]
    replies = [reply.response for reply in server.inference.ClassifyStream(iter(messages))]
    assert replies == [server.inference.Classify(message.request) for message in messages]


def test_an_error_in_a_stream_counts_rows_from_the_start_of_the_batch(server, trained):
    name = trained()
    messages = [stream_message(name, ROWS[:7]), stream_message(name, ROWS[:10]), stream_message(name, WITH_NAN, True)]
    replies = server.inference.ClassifyStream(iter(messages))
    assert [len(next(replies).response.probabilities) for _ in range(2)] == [4 * 7, 4 * 10]
    with refused("INVALID_ARGUMENT", "row 13, column 9"):
        next(replies)


def test_only_a_batch_of_the_same_classifier_can_be_continued(server, trained):
    continued = stream_message(trained(), ROWS, continues_batch=True)
    for messages in ([continued], [stream_message(trained("hars"), ROWS), continued]):
        with refused("INVALID_ARGUMENT", "continues_batch"):
            list(server.inference.ClassifyStream(iter(messages)))
