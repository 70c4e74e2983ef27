"""A model that is clearly worse than the live one, and the honest retrainings that must not be taken for one."""

import numpy as np
import pytest

from tests import topics
from tests.server import data
from tests.server.harness import refused
from tests.topics import NAMES
from zslclient import ClassChange, HeldBackError, compare_versions
from zslserver.serving.budget import Budget
from zslserver.serving.registry import Registry


def train(server, name, **options):
    return server.train(name, method="auto", **options)


def held_back(server, name):
    with pytest.raises(HeldBackError) as caught:
        train(server, name)
    return caught.value.version


def test_a_worse_model_is_stored_but_serves_only_once_promoted(server, client):
    name = topics.create(client, tests=30)
    train(server, name)
    topics.add_wrong_rows(client, name)
    version = held_back(server, name)
    verdict = version.against_live
    assert (version.number, version.live, client.get_classifier(name).live_version) == (2, False, 1)
    assert (verdict.old_version, verdict.source, verdict.rows) == (1, "test", 300)
    assert verdict.old_accuracy == pytest.approx(client.evaluate(name, 1).metrics.accuracy)
    assert verdict.new_accuracy == pytest.approx(version.metrics.accuracy)
    assert {loss.name for loss in verdict.suffered} & {*NAMES[:2]}
    with refused("FAILED_PRECONDITION", "held back", "promote"):
        client.roll_back_version(name, 2)

    client.upload_samples(name, data.noise(10, topics.WIDTH), NAMES)  # so that no other model shares the damage
    assert train(server, name, force=True).live
    assert client.prune_versions(name, keep=2) == 0  # version 1 is the only one to roll back to
    server.damage("SELECT max(core_blob_id) FROM models WHERE classifier_id = :id", id=server.id_of(name))
    assert Registry(server.database, Budget(1 << 30)).get(name).number == 1
    promoted = client.get_version(name, client.promote_version(name, 2))
    assert promoted.live and not promoted.held_back
    client.delete_classifier(name)


def relabel_whole_classes(client, name):
    client.label_samples(name, dict.fromkeys(topics.ids_of(range(4)), NAMES[5]))


def replace_whole_classes(client, name):
    rows, labels = topics.draw(60, 1)
    labels[np.isin(labels, NAMES[:4])] = NAMES[5]
    client.upload_samples(name, rows, labels, ids=topics.ids_of(range(topics.COUNT)))


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("spoil", "recipe", "source"),
    [
        (relabel_whole_classes, {"method": "auto"}, "held-out"),
        (replace_whole_classes, {"method": "auto"}, "held-out"),
        (topics.add_wrong_rows, {}, "training"),
    ],
)
def test_without_test_rows_the_older_training_rows_judge(server, client, spoil, recipe, source):
    name = topics.create(client)
    server.train(name, **recipe)
    spoil(client, name)
    with pytest.raises(HeldBackError) as caught:
        server.train(name, **recipe)
    verdict = caught.value.version.against_live
    assert verdict.source == source
    assert verdict.suffered[0].name in (*NAMES[:4], NAMES[5])


def add_many_rows(client, name):
    client.upload_samples(name, *topics.draw(200, 4))


def split_a_class(client, name):
    client.register_classes(name, {"part": topics.PROTOTYPES[0] + 0.1})
    client.upload_samples(name, topics.draw(200, 4, [0])[0], ["part"] * 200)


def merge_classes(client, name):
    client.change_classes(name, [ClassChange(source, remove=True, merge_into=NAMES[5]) for source in NAMES[:3]])


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("each", "tests", "change"),
    [
        (0, 0, add_many_rows),
        (3, 0, add_many_rows),
        (60, 0, split_a_class),
        (60, 30, split_a_class),
        (60, 0, merge_classes),
    ],
)
def test_an_honest_retraining_goes_live(server, client, each, tests, change):
    name = topics.create(client, each, tests, noise=1.8)
    train(server, name)
    change(client, name)
    assert train(server, name).live


@pytest.mark.sqlite_only
def test_so_does_putting_wrong_labels_right(server, client):
    name = topics.create(client)
    relabel_whole_classes(client, name)
    train(server, name)
    client.label_samples(name, {key: NAMES[int(key) % topics.COUNT] for key in topics.ids_of(range(4))})
    assert train(server, name).live


def test_a_version_knows_its_data(server, client):
    name = topics.create(client, 10, tests=5)
    first = train(server, name)
    client.upload_samples(name, topics.draw(1, 5)[0], split="unlabeled")
    assert train(server, name, seed=1).training_set == first.training_set
    assert (first.training_set.rows, first.training_set.class_count) == (100, 10)

    client.label_samples(name, {"0": NAMES[1]})
    assert (relabelled := train(server, name).training_set).rows == 100 and relabelled != first.training_set
    client.delete_samples(name, ["1", "2"])
    client.upload_samples(name, *(part[:7] for part in topics.draw(5, 2)))  # copies of test rows
    last = train(server, name)
    found = compare_versions(client, name, first.number)
    assert vars(found.data_change) == {"added": 7, "removed": 2, "relabeled": 1, "unchanged": 97}
    assert (found.old_metrics.trained_rows, found.new_metrics.trained_rows, last.metrics.trained_rows) == (0, 7, 7)
    assert (found.head_to_head.source, found.head_to_head.rows) == ("test", 43)


@pytest.mark.sqlite_only
def test_examples_count_as_learned_once_they_have_moved_their_class(server, client):
    name = topics.create(client, each=0)
    train(server, name)
    client.upload_samples(name, *topics.draw(30, 1))
    client.register_classes(name, {"other": -topics.PROTOTYPES[0]})
    assert compare_versions(client, name, 1).data_change.added == 0
    client.add_examples(name, NAMES[0], topics.draw(2, 5, [0])[0])
    assert compare_versions(client, name, 1).data_change.added == 32
