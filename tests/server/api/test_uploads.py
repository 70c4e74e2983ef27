import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from tests.server import data
from tests.server.calls import Calls
from tests.server.data import WORLD, noise, upload_message
from tests.server.harness import refused, until
from zslapi.v1 import classifiers_pb2 as pb
from zslserver.store import classifiers
from zslserver.store.samples.snapshots import TRAIN, Snapshot

FIRST = WORLD.class_names[0]
EARLY = 2500  # rows before the bad one: more than two stored chunks


def counts(client, name):
    found = client.get_classifier(name)
    return found.train_count, found.test_count, found.unlabeled_count


def training_rows(server, name):
    """The rows and class ids that a job would train on."""
    with server.database.read() as session:
        snapshot = Snapshot.of(classifiers.named(session, name))
        locations = snapshot.locations(session, TRAIN)
    return snapshot.rows(server.database, locations), locations["class_id"]


@contextmanager
def open_upload(server, name):
    """An upload that has stored some chunks. Put more messages in the queue, and None to end it."""
    messages = queue.SimpleQueue()
    messages.put(upload_message(name, noise(EARLY)))
    call = server.classifiers.UploadSamples.future(iter(messages.get, None))
    try:
        until(lambda: server.query("SELECT 1 FROM samples WHERE classifier_id = :id LIMIT 1", id=server.id_of(name)))
        yield call, messages
    finally:
        messages.put(None)


def with_value(value):
    rows = noise(3)
    rows[2, 7] = value
    return rows


def test_rows_are_stored_exactly_however_the_stream_is_cut(server):
    name, rows = data.create(server.client), noise(3000)
    labels = np.arange(len(rows)) % 32
    messages = [
        upload_message(name, rows[piece], labels=[WORLD.class_names[label] for label in labels[piece]])
        for piece in np.split(np.arange(len(rows)), [1, 1, 1024, 2900])
    ]
    messages.insert(3, upload_message("", noise(5), split=pb.SPLIT_TEST))
    messages.append(upload_message("", noise(7), split=pb.SPLIT_UNLABELED, labels=[], finish=True))
    assert server.classifiers.UploadSamples(iter(messages)).sample_count == 3012
    assert counts(server.client, name) == (3000, 5, 7)
    stored, class_ids = training_rows(server, name)
    np.testing.assert_array_equal(stored, rows)
    np.testing.assert_array_equal(class_ids, labels + 1)


@pytest.mark.parametrize(
    ("rows", "fields", "code", "words"),
    [
        (with_value(np.nan), {}, "INVALID_ARGUMENT", ["samples.features row 2502, column 7", "NaN"]),
        (with_value(np.inf), {}, "INVALID_ARGUMENT", ["row 2502, column 7", "inf"]),
        (noise(3, 23), {}, "INVALID_ARGUMENT", ["samples.features", "23", "24"]),
        (noise(2), {"labels": [FIRST, "clas 01"]}, "NOT_FOUND", ["labels row 2501", "did you mean 'class 01'"]),
        (noise(2), {"labels": [FIRST]}, "INVALID_ARGUMENT", ["samples.labels", "row 2500"]),
        (noise(2), {"split": pb.SPLIT_UNLABELED}, "INVALID_ARGUMENT", ["samples.labels", "unlabeled"]),
        (noise(2), {"split": pb.SPLIT_UNSPECIFIED}, "INVALID_ARGUMENT", ["samples.split"]),
        (noise(2), {"test_unseen": True}, "INVALID_ARGUMENT", ["samples.test_unseen"]),
        (noise(2), {"ids": ["a"]}, "INVALID_ARGUMENT", ["samples.ids", "row 2500"]),
        (noise(2), {"ids": ["a", "nul\0"]}, "INVALID_ARGUMENT", ["samples.ids row 2501"]),
        (noise(2), {"ids": ["a", "zsl:1"]}, "INVALID_ARGUMENT", ["samples.ids row 2501", "reserved"]),
        (noise(2), {"ids": ["a", "a"]}, "INVALID_ARGUMENT", ["row 2501 repeats 'a' from row 2500"]),
        (noise(2), {"ids": ["a", "5"]}, "INVALID_ARGUMENT", ["row 2501 repeats '5' from row 5"]),
    ],
)
def test_a_bad_row_late_in_the_stream_stores_nothing(server, rows, fields, code, words):
    name = data.create(server.client)
    good = upload_message(name, noise(EARLY), ids=map(str, range(EARLY)))
    with refused(code, *words):
        server.classifiers.UploadSamples(iter([good, upload_message(name, rows, finish=True, **fields)]))
    assert counts(server.client, name) == (0, 0, 0)
    assert len(training_rows(server, name)[0]) == 0


def test_a_malformed_stream_stores_nothing(server):
    name, other = data.create(server.client), data.create(server.client)
    block, last = upload_message(name, noise(3)), upload_message(name, noise(3), finish=True)
    streams = {
        "set finish": [block],
        "after finish": [last, last],
        "no samples": [pb.UploadSamplesRequest(classifier=name, finish=True)],
        "classifier changes": [block, upload_message(other, noise(3), finish=True)],
        "classifier is empty": [],
    }
    for words, messages in streams.items():
        with refused("INVALID_ARGUMENT", words):
            server.classifiers.UploadSamples(iter(messages))
    assert counts(server.client, name) == counts(server.client, other) == (0, 0, 0)


def test_a_cancelled_upload_stores_nothing(server):
    name = data.create(server.client)
    with open_upload(server, name) as (call, _):
        call.cancel()
    until(lambda: not server.query("SELECT 1 FROM sample_batches WHERE classifier_id = :id", id=server.id_of(name)))
    assert counts(server.client, name) == (0, 0, 0)


def test_an_open_upload_is_invisible_and_blocks_no_other_write(server):
    client, name = server.client, data.create(server.client)
    with open_upload(server, name) as (call, messages):
        assert not any(listed.seen for listed in client.list_classes(name))
        client.upload_samples(name, noise(1), [FIRST], ids=["both"])
        client.register_classes(name, {"late": np.ones(data.PROTOTYPE_WIDTH)})
        assert counts(client, name) == (1, 0, 0)
        messages.put(upload_message(name, noise(1), labels=["late"], ids=["both"], finish=True))
    assert call.result().sample_count == EARLY + 1
    assert counts(client, name) == (EARLY + 1, 0, 0)


def test_an_upload_never_lands_in_a_new_classifier_of_the_same_name(server):
    name = data.create(server.client)
    with open_upload(server, name) as (call, messages):
        server.client.delete_classifier(name)
        server.client.create_classifier(name, data.WIDTH, data.PROTOTYPE_WIDTH)
        messages.put(upload_message(name, noise(EARLY), finish=True))
    with refused("NOT_FOUND", "deleted"):
        call.result()
    assert counts(server.client, name) == (0, 0, 0)


def test_a_sample_replaces_the_one_with_its_id(server):
    client, name, rows = server.client, data.create(server.client), noise(6)
    client.upload_samples(name, rows[:3], [FIRST] * 3, ids=["a", "b", "c"])
    client.upload_samples(name, rows[3:4], ids=["a"])
    client.upload_samples(name, rows[4:5], ["class 01"], ids=["b"])
    client.upload_samples(name, rows[5:], ["class 02"], ids=["b"])
    assert counts(client, name) == (2, 0, 1)
    stored, class_ids = training_rows(server, name)
    np.testing.assert_array_equal(stored, rows[[2, 5]])
    assert class_ids.tolist() == [1, 3]
    assert [listed.name for listed in client.list_classes(name) if listed.seen] == [FIRST, "class 02"]


def test_concurrent_uploads_keep_the_counts_right(server):
    name = data.create(server.client)

    def upload(number):
        ids = [f"shared {row}" for row in range(50)] + [f"only in upload {number}"]
        return server.client.upload_samples(name, noise(51), [FIRST] * 51, ids=ids)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(upload, range(8))) == [51] * 8
    assert counts(server.client, name) == (58, 0, 0)
    assert len(training_rows(server, name)[0]) == 58


def test_an_upload_whose_class_is_merged_away_meanwhile_stores_nothing(server):
    name = data.create(server.client)
    with open_upload(server, name) as (call, messages):
        Calls(server, name).change({"name": FIRST, "remove": True, "merge_into": "class 01"})
        messages.put(upload_message(name, noise(1), finish=True))
    with refused("ABORTED", FIRST, "removed during the upload"):
        call.result()
    assert counts(server.client, name) == (0, 0, 0)


def test_a_retry_is_answered_though_its_label_has_been_renamed(server):
    name, rows, key = data.create(server.client), noise(2), data.new_name()
    server.client.upload_samples(name, rows, [FIRST] * 2, request_id=key)
    Calls(server, name).change({"name": FIRST, "new_name": "renamed"})
    assert server.client.upload_samples(name, rows, [FIRST] * 2, request_id=key) == 2
    assert counts(server.client, name) == (2, 0, 0)
