from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from tests.server import data
from tests.server.data import PROTOTYPE_WIDTH, WORLD
from tests.server.harness import refused
from zslapi.v1 import classifiers_pb2 as pb

ONES = np.ones(PROTOTYPE_WIDTH)


def test_a_classifier_comes_back_as_it_was_created(client):
    name = data.new_name()
    fields = {"shared_space": True, "feature_names": ["α", "b"], "attribute_names": ["007", "NA"], "encoder": "a/b"}
    created = client.create_classifier(name, 2, 2, **fields)
    assert client.get_classifier(name) == created
    assert vars(created).items() >= (fields | {"name": name, "live_version": 0, "class_count": 0}).items()
    assert abs(created.create_time - datetime.now(UTC)) < timedelta(minutes=10)  # UTC, not local time
    listed = client.list_classifiers()[-1]
    assert (listed.name, listed.feature_names) == (name, [])
    with refused("ALREADY_EXISTS", name):
        client.create_classifier(name, 3, 3)
    with refused("NOT_FOUND", f"did you mean {name!r}"):
        client.get_classifier(name.upper())


def test_output_only_fields_are_ignored(server):
    classifier = pb.Classifier(name=data.new_name(), feature_width=2, prototype_width=2, live_version=7, train_count=3)
    created = server.classifiers.CreateClassifier(pb.CreateClassifierRequest(classifier=classifier)).classifier
    assert (created.live_version, created.train_count) == (0, 0)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"name": " padded"}, ["classifier.name", "spaces"]),
        ({"name": "two\nlines"}, ["classifier.name", "line breaks"]),
        ({"feature_width": 0}, ["feature_width is 0"]),
        ({"prototype_width": -1}, ["prototype_width is -1"]),
        ({"shared_space": True}, ["shared_space"]),
        ({"feature_names": ["a"]}, ["feature_names has 1"]),
        ({"attribute_names": ["a", "a"]}, ["attribute_names[1] repeats"]),
        ({"encoder": "nul\0"}, ["classifier.encoder"]),
    ],
)
def test_a_bad_classifier_is_refused(client, change, words):
    before = client.list_classifiers()
    with refused("INVALID_ARGUMENT", *words):
        client.create_classifier(**{"name": data.new_name(), "feature_width": 3, "prototype_width": 2} | change)
    assert client.list_classifiers() == before


def test_a_deleted_name_is_free_at_once_and_inherits_nothing(server, client):
    name = data.fill(client)
    job_id = server.train(name).job_id
    client.delete_classifier(name)
    assert name not in [classifier.name for classifier in client.list_classifiers()]
    with refused("NOT_FOUND", name):
        client.classify(name, data.ROWS)

    again = client.create_classifier(name, data.WIDTH, PROTOTYPE_WIDTH)
    assert (again.class_count, again.train_count, again.live_version) == (0, 0, 0)
    assert client.list_classes(name) == client.list_jobs(name) == client.list_versions(name) == []
    with refused("FAILED_PRECONDITION", "no trained version"):
        client.classify(name, data.ROWS)
    with refused("NOT_FOUND", "job_id"):
        client.get_job(name, job_id)


def test_classes_keep_their_order_and_prototypes(client):
    name = data.fill(client)
    added = client.register_classes(name, {"zebra": ONES, "Zebra": -ONES})
    assert (added.ids, added.version) == ({"zebra": 33, "Zebra": 34}, 0)
    classes = client.list_classes(name, with_prototypes=True)
    assert [(listed.id, listed.name) for listed in classes] == list(
        enumerate([*WORLD.class_names, "zebra", "Zebra"], 1)
    )
    assert [listed.seen for listed in classes] == [*WORLD.seen, False, False]
    np.testing.assert_array_equal([listed.prototype for listed in classes], [*WORLD.prototypes, ONES, -ONES])
    assert client.list_classes(name)[0].prototype == []


@pytest.mark.parametrize(
    ("name", "prototype", "code", "words"),
    [
        ("bad", ONES[1:], "INVALID_ARGUMENT", ["'bad'", "5 values", "give 6"]),
        ("bad", [], "INVALID_ARGUMENT", ["'bad'", "0 values"]),
        ("bad", 0 * ONES, "INVALID_ARGUMENT", ["'bad'", "all zeros"]),
        ("bad", [1, 1, np.nan, 1, 1, 1], "INVALID_ARGUMENT", ["'bad'", "column 2", "NaN"]),
        ("bad", [1, 1, 1, 1, 1, -np.inf], "INVALID_ARGUMENT", ["'bad'", "column 5", "-inf"]),
        ("", ONES, "INVALID_ARGUMENT", ["classes[1]", "empty"]),
        ("good", ONES, "INVALID_ARGUMENT", ["classes[1] repeats 'good'"]),
        ("class 03", ONES, "ALREADY_EXISTS", ["classes[1]", "'class 03'"]),
    ],
)
def test_one_bad_class_stops_them_all(server, trained, name, prototype, code, words):
    classes = [pb.Class(name="good", prototype=ONES), pb.Class(name=name, prototype=prototype)]
    with refused(code, *words):
        server.classifiers.RegisterClasses(pb.RegisterClassesRequest(classifier=trained(), classes=classes))
    after = server.client.get_classifier(trained())
    assert (after.class_count, after.live_version) == (32, 1)


@pytest.mark.sqlite_only
def test_registering_nothing_is_refused(client, trained):
    with refused("INVALID_ARGUMENT", "classes is empty"):
        client.register_classes(trained(), {})
