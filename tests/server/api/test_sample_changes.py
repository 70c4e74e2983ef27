"""Listing, labelling and deleting samples."""

import numpy as np
import pytest

from tests.server import data
from tests.server.calls import Calls
from tests.server.data import ROWS, WORLD, assert_same_answers
from tests.server.harness import refused
from zslapi import limits
from zslapi.v1.classifiers_pb2 import SPLIT_TEST, SPLIT_TRAIN, SPLIT_UNLABELED

SEEN, UNSEEN = "class 00", "class 01"


def test_every_sample_has_an_id_and_a_list_can_be_narrowed(server, trained):
    calls = Calls(server, trained())
    everything, rows = calls.samples(), np.concatenate([WORLD.trainval, WORLD.test])
    assert [sample.label for sample in everything] == WORLD.names(rows)
    assert [sample.split for sample in everything] == [SPLIT_TRAIN] * len(WORLD.trainval) + [SPLIT_TEST] * len(
        WORLD.test
    )
    assert len({sample.id for sample in everything if sample.id.startswith("zsl:")}) == len(rows)
    assert calls.samples(page_size=120) == everything
    narrowed = [sample for sample in everything if (sample.split, sample.label) == (SPLIT_TEST, SEEN)]
    assert (calls.samples(split=SPLIT_TEST, label=SEEN, page_size=2), len(narrowed)) == (narrowed, 5)
    for fields, code, words in [
        ({"label": "clas 00"}, "NOT_FOUND", "did you mean 'class 00'"),
        ({"split": 9}, "INVALID_ARGUMENT", "split is 9"),
        ({"page_token": "1.2"}, "INVALID_ARGUMENT", "page_token"),
    ]:
        with refused(code, words):
            calls.samples(**fields)


def test_later_pages_are_as_the_samples_stood_at_the_first(live):
    before, first = live.samples(), live.sample_page(page_size=10)
    live.edit({"id": before[20].id, "delete": True}, {"id": before[21].id, "unlabel": True})
    live.change({"name": SEEN, "remove": True, "merge_into": UNSEEN}, {"name": "class 02", "new_name": "renamed"})
    live.server.client.upload_samples(live.name, ROWS)
    assert live.samples(first.next_page_token) == before[10:]


def test_a_label_teaches_an_unseen_class_until_it_is_taken_back(live):
    before, rows = live.answers(), WORLD.features[WORLD.labels == 5][:3]
    live.server.client.upload_samples(live.name, rows)
    ids, key = [sample.id for sample in live.samples(split=SPLIT_UNLABELED)], data.new_name()
    for _ in range(2):
        reply = live.edit(*({"id": sample_id, "label": UNSEEN} for sample_id in ids), request_id=key)
        assert (reply.version, reply.updated_classes) == (2, [UNSEEN])
    assert np.abs(live.answers()[UNSEEN] - before[UNSEEN]).max() > 0.1
    assert live.ask("GetVersion").version.cause == "changed the examples of 'class 01'"
    assert live.edit({"id": ids[0], "label": UNSEEN}).version == 2

    live.edit({"id": ids[0], "label": SEEN}, {"id": ids[1], "unlabel": True}, {"id": ids[2], "delete": True})
    assert_same_answers(live.answers(), before)
    reply = live.edit({"id": ids[1], "label": SEEN})
    assert (reply.version, reply.updated_classes) == (3, [])


def test_a_test_label_never_reaches_a_model(live):
    before = live.answers()
    tested = [sample.id for sample in live.samples(split=SPLIT_TEST, label=SEEN)]
    assert live.edit(*({"id": sample_id, "label": UNSEEN} for sample_id in tested)).version == 1
    live.change({"name": "class 05", "remove": True, "merge_into": UNSEEN}, {"name": UNSEEN, "new_name": UNSEEN})
    live.change({"name": "class 05", "create": True, "prototype": WORLD.prototypes[5]})
    assert [sample.split for sample in live.samples(label=UNSEEN)] == [SPLIT_TEST] * 55
    assert_same_answers(live.answers(), before)
    live.train()
    assert_same_answers(live.answers(), before)


def test_a_deleted_sample_does_not_bring_back_the_one_it_replaced(server):
    calls = Calls(server, data.create(server.client))
    for _ in range(2):
        server.client.upload_samples(calls.name, ROWS[:1], ids=["twice"])
    calls.edit({"id": "twice", "delete": True})
    assert calls.samples() == []
    server.client.upload_samples(calls.name, ROWS[:1], ids=["twice"])
    assert (len(calls.samples()), server.client.get_classifier(calls.name).unlabeled_count) == (1, 1)


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"id": "none", "delete": True}, "NOT_FOUND", ["changes[1].id is 'none'"]),
        ({"id": "zsl:1:99999", "delete": True}, "NOT_FOUND", ["changes[1].id"]),
        ({"id": "zsl:01:1", "delete": True}, "NOT_FOUND", ["changes[1].id"]),
        ({"id": "zsl:1:" + "9" * 30, "delete": True}, "NOT_FOUND", ["changes[1].id"]),
        ({"id": "nul\0", "delete": True}, "INVALID_ARGUMENT", ["changes[1].id"]),
        ({"id": "zsl:1:0", "delete": True}, "INVALID_ARGUMENT", ["changes[1] repeats"]),
        ({"id": "zsl:1:1"}, "INVALID_ARGUMENT", ["changes[1] changes nothing"]),
        ({"id": "zsl:1:1", "unlabel": False}, "INVALID_ARGUMENT", ["changes[1] changes nothing"]),
        ({"id": "zsl:1:1", "label": ""}, "INVALID_ARGUMENT", ["changes[1].label is empty"]),
        ({"id": "zsl:1:1", "label": "clas 03"}, "NOT_FOUND", ["changes[1].label", "did you mean 'class 03'"]),
    ],
)
def test_one_bad_change_stops_them_all(server, trained, change, code, words):
    calls = Calls(server, trained())
    with refused(code, *words):
        calls.edit({"id": "zsl:1:0", "label": UNSEEN}, change)
    assert (calls.sample_page(page_size=1).samples[0].label, calls.classify(ROWS[:1]).version) == (SEEN, 1)


def test_the_most_changes_of_a_call(server):
    calls, most = Calls(server, data.create(server.client)), limits.MOST_SAMPLES_A_CALL
    server.client.upload_samples(calls.name, data.noise(most + 1), ids=map(str, range(most + 1)))
    changes = [{"id": str(row), "label": SEEN} for row in range(most + 1)]
    with refused("RESOURCE_EXHAUSTED", f"at most {most}"):
        calls.edit(*changes)
    calls.edit(*changes[1:])
    assert [sample.id for sample in calls.samples(split=SPLIT_UNLABELED)] == ["0"]
    assert server.client.get_classifier(calls.name).train_count == most
