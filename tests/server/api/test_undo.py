"""Taking back imports and labellings."""

import random
from collections import Counter

import numpy as np
import pytest

from tests.server import data
from tests.server.calls import Calls
from tests.server.data import ROWS, WORLD, assert_same_answers
from tests.server.harness import refused
from zslapi.names import NONE_OF_THESE
from zslapi.v1 import classifiers_pb2 as pb
from zslclient import ClassChange

SEEN, UNSEEN = "class 00", "class 01"


@pytest.fixture
def live(server):
    """Half the usual training samples and no others, since these tests list them often."""
    calls, rows = Calls(server, data.create(server.client)), WORLD.trainval[::2]
    server.client.upload_samples(calls.name, WORLD.features[rows], WORLD.names(rows))
    calls.train()
    return calls


def new_class(name, seed=0):
    return pb.Class(name=name, prototype=np.random.default_rng(seed).random(data.PROTOTYPE_WIDTH))


def upload(calls, labels, ids=(), classes=(), rows=None, finish=True, **fields):
    first = pb.UploadSamplesRequest(classifier=calls.name, classes=classes, **fields)
    rows = ROWS[: len(labels)] if rows is None else rows
    last = data.upload_message(calls.name, rows, finish, labels=labels, ids=ids)
    return calls.server.classifiers.UploadSamples(iter([first, last]))


def samples_of(calls):
    return {row.id: (row.split, row.label, row.features) for row in calls.samples(with_features=True)}


def assert_counted(calls):
    classifier, counts = calls.server.client.get_classifier(calls.name), Counter(row.split for row in calls.samples())
    assert [classifier.train_count, classifier.test_count, classifier.unlabeled_count] == [counts[n] for n in (1, 2, 3)]
    assert classifier.class_count == len(calls.class_names())


def test_random_steps_are_undone_one_by_one_to_the_same_samples_classes_and_answers(client, live):
    chance, ids, history = random.Random(1), [f"id {number}" for number in range(8)], []

    def write(group):
        labels, stored = [SEEN, UNSEEN, NONE_OF_THESE, *live.class_names()[-2:]], samples_of(live).keys() & ids
        rows, grouped = ROWS[chance.sample(range(len(ROWS)), 3)], client.with_undo_group(group)
        match chance.choice(["upload", "classes", "examples", *["label"] * 2 * bool(stored)]):
            case "upload":
                grouped.upload_samples(live.name, rows, chance.choice([None, labels[:3]]), ids=chance.sample(ids, 3))
            case "classes":
                added = new_class(data.new_name(), chance.randrange(99))
                upload(live, [added.name, *labels[:2]], chance.sample(ids, 3), [added], rows, undo_group=group)
            case "examples":
                grouped.add_examples(live.name, chance.choice(labels), rows, ids=chance.sample(ids, 3))
            case "label":
                chosen = chance.choice(sorted(stored))
                labels = [label for label in labels if label != samples_of(live)[chosen][1]]
                grouped.label_samples(live.name, {chosen: chance.choice(labels)})

    def undo():
        client.undo(live.name)
        samples, answers = history.pop()
        assert samples_of(live) == samples
        assert_same_answers(live.answers(), answers)
        assert_counted(live)

    for _ in range(6):
        history.append((samples_of(live), live.answers()))
        group = chance.choice(["", data.new_name()])
        for _ in range(3 if group else 1):
            write(group)
        if chance.random() < 0.3:
            undo()
            live.server.erase(live.name)
    live.server.erase(live.name)
    while history:
        undo()


@pytest.mark.sqlite_only
def test_an_undo_says_what_it_took_back_and_a_retry_takes_back_no_more(client, live):
    upload(live, [SEEN], ["a"])
    upload(live, ["new", "new", UNSEEN], ["a", "b", "c"], [new_class("new")])
    before, key = live.state(), data.new_name()
    planned = client.undo(live.name, dry_run=True)
    assert live.state() == before
    done = client.undo(live.name, request_id=key)
    assert (done.kind, done.removed_count, done.restored_count, done.removed_classes) == ("import", 2, 1, ["new"])
    assert vars(planned) | {"version": 3} == vars(done) == vars(client.undo(live.name, request_id=key))
    assert (samples_of(live)["a"][1], client.list_former_names(live.name)) == (SEEN, [])
    assert client.get_version(live.name).cause == "undid an import"


def test_what_was_deleted_merged_or_renamed_since_stays_so(client, live):
    upload(live, [SEEN, "class 02", SEEN], ["a", "b", "c"])
    upload(live, [UNSEEN], ["a"])
    client.label_samples(live.name, {"b": UNSEEN, "c": UNSEEN})
    client.delete_samples(live.name, ["a", "c"])
    client.remove_classes(live.name, ["class 02"], merge_into="class 03")
    client.rename_class(live.name, "class 03", "renamed")
    assert client.undo(live.name).relabeled_count == 1
    assert client.undo(live.name).restored_count == 0
    assert {key: row[1] for key, row in samples_of(live).items() if key in "abc"} == {"b": "renamed"}
    assert_counted(live)


@pytest.mark.sqlite_only
def test_an_undo_that_later_changes_depend_on_is_refused_whole(client, live):
    upload(live, ["new"], ["a"], [new_class("new")], undo_group="mine")
    client.remove_classes(live.name, [SEEN], merge_into="new")
    before = live.state()
    with refused("FAILED_PRECONDITION", "added 'new', into which another class has been merged"):
        client.undo(live.name)
    with refused("FAILED_PRECONDITION", "not of this undo_group"):
        client.with_undo_group("another").undo(live.name)
    assert live.state() == before
    client.remove_classes(live.name, ["new"], merge_into="class 02")
    assert client.with_undo_group("mine").undo(live.name).removed_count == 1

    client.label_samples(live.name, {live.samples()[-1].id: "class 03"})
    version = client.get_classifier(live.name).live_version
    client.remove_classes(live.name, ["class 03"], merge_into="class 04")
    client.roll_back_version(live.name, version)
    with refused("FAILED_PRECONDITION", "a merge that was rolled back"):
        client.undo(live.name)


@pytest.mark.sqlite_only
def test_an_undo_names_the_model_and_the_job_that_trained_on_the_step(client, live):
    upload(live, [SEEN] * 3)
    live.train()
    job = live.submit()
    model_warning, job_warning = client.undo(live.name).warnings
    assert "train again, or promote version 1" in model_warning
    assert f"job {job.id} still trains" in job_warning
    live.finish(job)


@pytest.mark.sqlite_only
def test_the_import_that_made_every_class_is_undone_only_until_a_training(server, client):
    calls = Calls(server, client.create_classifier(data.new_name(), data.WIDTH, data.PROTOTYPE_WIDTH).name)
    classes = [pb.Class(name=name, prototype=vector) for name, vector in WORLD.classes().items()]
    everything = {"labels": WORLD.names(WORLD.trainval), "rows": WORLD.features[WORLD.trainval], "classes": classes}
    upload(calls, **everything)
    assert client.undo(calls.name).removed_classes == calls.class_names() + WORLD.class_names
    with refused("FAILED_PRECONDITION", "no import or labelling of the last 7 days"):
        client.undo(calls.name)
    upload(calls, **everything)
    calls.train()
    with refused("FAILED_PRECONDITION", "delete the classifier"):
        client.undo(calls.name)


def test_a_failed_upload_adds_none_of_its_classes(client, live):
    before, classes = live.state(), [new_class("new")]
    for fields, code, words in [
        ({"finish": False}, "INVALID_ARGUMENT", "unfinished"),
        ({"rows": np.full((1, data.WIDTH), np.nan)}, "INVALID_ARGUMENT", "NaN"),
        ({"labels": ["nwe"]}, "NOT_FOUND", "'nwe'"),
        ({"classes": [*classes, new_class(SEEN)]}, "ALREADY_EXISTS", "classes[1]"),
    ]:
        with refused(code, words):
            upload(live, **{"labels": ["new"], "classes": classes} | fields)
    late = [data.upload_message(live.name, ROWS[:1]), pb.UploadSamplesRequest(classes=classes, finish=True)]
    with refused("INVALID_ARGUMENT", "classes came after samples"):
        live.server.classifiers.UploadSamples(iter(late))
    assert live.state() == before

    key = data.new_name()
    for _ in range(2):
        assert upload(live, ["new"], classes=classes, request_id=key).sample_count == 1
    assert (live.class_names()[-1], client.get_classifier(live.name).live_version) == ("new", 2)


@pytest.mark.sqlite_only
def test_a_class_that_a_correction_created_goes_with_it(client, live):
    before = live.answers()
    client.change_classes(
        live.name, [ClassChange("new", create=True, prototype=WORLD.prototypes[0], examples=ROWS[:2])]
    )
    done = client.undo(live.name)
    assert (done.kind, done.removed_count, done.removed_classes) == ("labelling", 2, ["new"])
    assert_same_answers(live.answers(), before)
