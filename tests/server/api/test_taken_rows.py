"""A change of classes says which stored rows of other classes it takes."""

from collections import Counter

import numpy as np
import pytest

from tests.server import data
from tests.server.data import WORLD
from tests.server.http.web import Web
from zslclient import ClassChange, TakenRows

AXES = np.eye(1024, dtype=np.float32)


def from_prototypes(server, count):
    """Class i lies along axis i, and nothing is trained on rows."""
    name = data.new_name()
    server.client.create_classifier(name, len(AXES), len(AXES), shared_space=True)
    assert server.client.register_classes(name, {str(axis): AXES[axis] for axis in range(count)}).taken is None
    server.train(name)
    return name


def test_the_shares_are_those_of_classify_and_a_retry_gets_the_same(client, live):
    twins = {"twin 0": WORLD.prototypes[0], "twin 1": 0.9 * WORLD.prototypes[1] + 0.1 * WORLD.prototypes[5]}
    done = client.register_classes(live.name, twins, request_id=live.name)
    answers = client.classify(live.name, WORLD.features).labels[:, 0].tolist()
    pairs = Counter(pair for pair in zip(WORLD.names(slice(None)), answers, strict=True) if pair[1] in twins)
    assert (done.taken.rows, done.taken.class_count) == (len(answers), len(WORLD.class_names))
    assert {(entry.name, entry.taken_by): entry.taken for entry in done.taken.shares} == pairs != {}
    assert [entry.share for entry in done.taken.shares] == [count / 25 for _, count in pairs.most_common()]
    assert client.rename_class(live.name, "twin 0", "other").taken is None
    assert client.register_classes(live.name, twins, request_id=live.name) == done


def test_a_large_share_is_a_warning_until_the_class_is_mended(server, client):
    name = from_prototypes(server, 3)
    assert client.register_classes(name, {"early": AXES[9]}).taken == TakenRows(rows=0, class_count=0, shares=[])
    rows = [AXES[0]] * 6 + [AXES[0] + AXES[3]] * 4 + [AXES[1]] * 9 + [AXES[1] + AXES[3] + AXES[0] / 2]
    client.upload_samples(name, rows, ["0"] * 10 + ["1"] * 10, ids=map(str, range(20)))
    done = client.register_classes(name, {"vague": AXES[0] + AXES[3] + AXES[1] / 2})
    assert [(entry.name, entry.taken, entry.rows) for entry in done.taken.shares] == [("0", 4, 10), ("1", 1, 10)]
    assert done.warnings == [
        "'vague' takes rows of other classes: 40% from '0' (4 of 10); "
        "describe it more exactly, give it a few examples, or remove it"
    ]
    client.delete_samples(name, ["0"])
    mended = client.change_classes(name, [ClassChange("vague", prototype=AXES[4])])
    assert (mended.taken, mended.warnings) == (TakenRows(rows=19, class_count=2, shares=[]), [])


@pytest.mark.sqlite_only
def test_among_many_rows_the_nearest_classes_are_checked_and_http_tells_it(server, client):
    name, labels = from_prototypes(server, 40), np.arange(40).repeat(100)
    client.upload_samples(name, AXES[labels] + AXES[99], map(str, labels))
    body = {"classifier": name, "classes": [{"name": "thief", "prototype": (AXES[39] + AXES[99] / 2).tolist()}]}
    reply = Web.of(server).post("/zsl.v1.ClassifierService/RegisterClasses", body).ok
    assert 10 < reply["taken"]["classCount"] <= 32
    assert reply["taken"]["shares"] == [{"name": "39", "takenBy": "thief", "taken": "32", "rows": "32", "share": 1}]
    assert "100% from '39' (32 of 32)" in reply["warnings"][0]
