"""Mistakes, wrong labels and discovered groups, on a classifier of vectors."""

from collections import Counter

import numpy as np
import pytest

from tests.server import data
from tests.server.harness import refused
from zslapi.v1 import review_pb2
from zslserver.service.review import mistakes
from zslserver.service.review.reading import some_of
from zslserver.store.samples.snapshots import LOCATION

NAMES = ["ant", "bee", "cod", "doe", "eel", "fox"]
MEANS = 2 * np.random.default_rng(0).standard_normal((len(NAMES) + 1, 16)).astype(np.float32)
NEW = len(NAMES)


def draw(labels, seed):
    return MEANS[labels] + np.random.default_rng(seed).standard_normal((len(labels), 16), np.float32)


def store(client, name, prefix, truth, labels=None, seed=0, **more):
    ids = [f"{prefix} {row}" for row in range(len(truth))]
    client.upload_samples(name, draw(truth, seed), labels, ids=ids, **more)
    return ids


def state(client, name):
    return client.list_classes(name), client.list_samples(name)


def make(server, shared_space=True):
    client, name, truth = server.client, data.new_name(), np.tile(np.arange(NEW), 12)
    width = 16 if shared_space else 5
    client.create_classifier(name, feature_width=16, prototype_width=width, shared_space=shared_space)
    client.register_classes(name, dict(zip(NAMES, MEANS[:NEW, :width], strict=True)))
    store(client, name, "train", truth, [NAMES[label] for label in truth])
    return name


def trained_on(server, name):
    server.train(name, method="gaussian", settings=data.QUICK_GAUSSIAN)
    return name


def test_a_wrong_label_is_named_until_it_is_mended_or_confirmed(server, client):
    def named(**more):
        return {entry.id: (entry.label, entry.guess) for entry in client.suggest_corrections(name, **more).suggestions}

    name = make(server)
    assert named() == {}
    store(client, name, "test", [2] * 30, ["doe"] * 30, seed=1, split="test")  # so many would outvote the training rows
    assert named(count=100) == {f"test {row}": ("doe", "cod") for row in range(30)}
    found = client.suggest_corrections(name, 4)
    assert (len(found.suggestions), found.total_count, found.checked_count) == (4, 30, 102)
    client.undo(name)

    client.label_samples(name, {"train 0": "bee", "train 1": "cod", "train 2": "none of these"})
    assert named() == {"train 0": ("bee", "ant"), "train 1": ("cod", "bee")}
    with refused("NOT_FOUND", "ids[1]", "'nobody'"):
        client.confirm_labels(name, ["train 1", "nobody"])
    for _ in range(2):
        client.confirm_labels(name, ["train 0"])
    assert (list(named()), len(named(with_confirmed=True))) == (["train 1"], 2)
    client.label_samples(name, {"train 0": "fox", "train 1": "bee"})
    assert named() == {"train 0": ("fox", "ant")}
    client.unlabel_samples(name, ["train 0"])
    with refused("INVALID_ARGUMENT", "has no label"):
        client.confirm_labels(name, ["train 0"])


@pytest.mark.parametrize("shared_space", [True, False])
def test_a_group_becomes_a_class_and_is_taken_back(server, client, shared_space):
    name, truth = trained_on(server, make(server, shared_space)), np.tile(np.arange(NEW + 1), 10)
    assert client.discover_groups(name).groups == []
    ids = store(client, name, "pool", truth, seed=1)
    ids = [*ids[NEW :: NEW + 1], *store(client, name, "none", [NEW] * 3, ["none of these"] * 3, seed=2)]
    store(client, name, "held out", [NEW] * 3, ["none of these"] * 3, seed=3, split="test")
    found, before = client.discover_groups(name), state(client, name)
    assert found == client.discover_groups(name)
    group = found.groups[0]
    assert (sorted(group.ids), group.terms, found.checked_count) == (sorted(ids), [], 73)
    assert len({example.id for example in group.examples} & set(ids)) == 5

    with refused("NOT_FOUND", "ids[13]"):
        client.accept_group(name, "gnu", [*ids, "nobody"])
    with refused("ALREADY_EXISTS", "'ant'"):
        client.accept_group(name, "ant", ids)
    assert state(client, name) == before

    done = client.accept_group(name, "gnu", ids, request_id=name)
    assert client.accept_group(name, "gnu", ids, request_id=name) == done
    assert done.version == found.version + 1
    assert set(client.classify(name, draw([NEW] * 20, seed=4)).labels[:, 0]) == {"gnu"}
    assert {sample.id for sample in client.list_samples(name, label="gnu", split="train")} == set(ids)
    assert all(other.score < 0.5 < group.score for other in client.discover_groups(name).groups)

    assert client.undo(name).removed_classes == ["gnu"]
    assert state(client, name) == before
    assert "gnu" not in client.classify(name, draw([NEW] * 20, seed=4)).labels


def test_mistakes_are_those_that_an_evaluation_counts(server, client, trained):
    name = trained()
    classes = client.evaluate(name, with_mistakes=True).metrics.classes
    counts = {(entry.name, guess): count for entry in classes for guess, count in entry.mistakes.items()}
    found = client.list_mistakes(name)
    assert Counter((entry.label, entry.guess) for entry in found) == counts != {}
    label, guess = max(counts, key=counts.get)
    assert client.list_mistakes(name, guess=guess) == [entry for entry in found if entry.guess == guess]
    wanted = [entry.id for entry in found if (entry.label, entry.guess) == (label, guess)]
    assert [entry.id for entry in client.list_mistakes(name, label=label, guess=guess)] == wanted
    with refused("NOT_FOUND", "guess is 'zebra'"):
        client.list_mistakes(name, guess="zebra")


@pytest.mark.sqlite_only
def test_pages_of_mistakes_hold_while_they_are_mended(server, client):
    name = trained_on(server, make(server))
    ids, listed = store(client, name, "test", [0, 1] * 600, ["bee"] * 1200, seed=1, split="test"), []
    answers = client.classify(name, draw([0, 1] * 600, seed=1)).labels[:, 0]
    assert len(ids) > mistakes._ROWS_AT_ONCE
    for page in client._server.pages(
        client._server.review.ListMistakes, review_pb2.ListMistakesRequest(classifier=name)
    ):
        client.label_samples(name, {entry.id: entry.guess for entry in page.mistakes})
        listed += [entry.id for entry in page.mistakes]
    assert (listed, client.list_mistakes(name)) == (np.array(ids)[answers != "bee"].tolist(), [])


@pytest.mark.sqlite_only
def test_counts_are_checked(client, trained):
    for call in (client.discover_groups, client.suggest_corrections):
        with refused("RESOURCE_EXHAUSTED", "at most"):
            call(trained(), 1001)


def test_new_samples_change_little_of_which_are_read():
    locations = np.array([(1 + row // 500, 100, row % 500, 0) for row in range(2100)], LOCATION)
    before, after = some_of(locations[:2000], 200), some_of(locations, 200)
    assert np.isin(after, before).sum() > 180
    assert np.bincount(before["blob_id"])[1:].min() > 30
