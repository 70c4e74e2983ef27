"""Renaming, replacing, teaching, merging and removing classes. `test_random_changes` mixes them all."""

import numpy as np
import pytest

from tests.server import data
from tests.server.calls import Calls
from tests.server.data import ROWS, WORLD, assert_same_answers
from tests.server.harness import refused
from tests.worlds import SMALL_GAN
from zslapi import limits
from zslapi.v1 import classifiers_pb2 as pb
from zslengine.evaluation.hardness import assess
from zslserver.service.records import MOST_EXAMPLES
from zslserver.store import classifiers
from zslserver.store.models import loading, versions

SEEN, UNSEEN, OTHER_UNSEEN = "class 00", "class 01", "class 05"
ONES = np.ones(data.PROTOTYPE_WIDTH, np.float32)
UNSEEN_ROWS = WORLD.features[WORLD.labels == 1]
NEW = {"name": "new", "create": True, "prototype": ONES}
REMOVAL = {"name": SEEN, "remove": True}
GATED = {"method": "gaussian+harst", "pool": "test-unseen", "settings": data.QUICK_GAUSSIAN | {"harst.rounds": 2}}


def test_names_can_be_swapped_or_reused_in_one_call(live):
    before = live.answers()
    live.change({"name": SEEN, "new_name": UNSEEN}, {"name": UNSEEN, "new_name": SEEN})
    assert_same_answers(live.answers(), before | {SEEN: before[UNSEEN], UNSEEN: before[SEEN]})
    assert live.change(NEW | {"name": SEEN}, REMOVAL | {"merge_into": SEEN}).version == 3
    classes = live.server.client.list_classes(live.name)
    assert [(listed.id, listed.name, listed.seen) for listed in (classes[0], classes[-1])] == [
        (1, UNSEEN, True),
        (33, SEEN, False),
    ]
    assert [sample.class_removed for sample in live.samples(label=SEEN)] == [False] * 25
    assert [version.cause for version in live.ask("ListVersions").versions][:2] == [
        "added 'class 00'; merged 'class 00'",
        "renamed 'class 00', 'class 01'",
    ]


def test_a_seen_class_keeps_its_predictions_and_the_reply_says_so(live):
    before = live.answers()
    reply = live.change({"name": SEEN, "new_name": "renamed", "prototype": ONES, "examples": UNSEEN_ROWS})
    assert (reply.version, reply.outlooks) == (2, [])
    assert reply.notes == [
        f"the model trained on 'renamed', so the {what} will count from the next training"
        for what in ("new prototype", "examples")
    ]
    assert_same_answers(live.answers(), {"renamed": before.pop(SEEN)} | before)


@pytest.mark.parametrize("version", [0, 2], ids=["untrained", "trained"])
def test_the_reply_says_what_to_expect_and_a_retry_says_the_same(server, version):
    calls = Calls(server, data.fill(server.client))
    if version:
        calls.train()
    changes, key = (NEW | {"prototype": 3 * WORLD.prototypes[4]}, {"name": UNSEEN, "prototype": ONES}), data.new_name()
    reply = calls.change(*changes, request_id=key)
    prototypes = np.vstack([WORLD.prototypes[0], ONES, WORLD.prototypes[2:], 3 * WORLD.prototypes[4]])
    expected, _ = assess([*WORLD.class_names, "new"], prototypes, np.append(WORLD.seen, False), [32, 1])
    assert (reply.version, list(reply.outlooks)) == (
        version,
        [pb.ClassOutlook(**vars(outlook)) for outlook in expected],
    )
    assert [outlook.duplicate_of for outlook in reply.outlooks] == ["class 04", ""]
    calls.change(NEW | {"name": "a twin of the second"})
    assert calls.change(*changes, request_id=key) == reply


@pytest.mark.parametrize("recipe", ["gaussian", "paper"])
@pytest.mark.sqlite_only
def test_examples_correct_a_class_whose_prototype_misleads(server, recipe):
    calls = Calls(server, data.fill(server.client))
    server.train(calls.name, **data.RECIPES[recipe])

    def accuracy():
        return np.mean(server.client.classify(calls.name, UNSEEN_ROWS[15:], scope="unseen").labels == UNSEEN)

    calls.change({"name": UNSEEN, "prototype": -WORLD.prototypes[1]})
    assert accuracy() < 0.2
    assert calls.change({"name": UNSEEN, "examples": UNSEEN_ROWS[:15]}).notes == []
    assert accuracy() > 0.7
    assert calls.ask("GetVersion").version.unseen_count == 8


def test_only_the_newest_examples_count(live):
    newest = np.resize(UNSEEN_ROWS, (MOST_EXAMPLES, data.WIDTH))
    live.change({"name": UNSEEN, "examples": newest})
    expected = live.answers()
    live.change({"name": UNSEEN, "examples": 9 * data.noise(1100)})  # more than a chunk
    assert np.abs(live.answers()[UNSEEN] - expected[UNSEEN]).max() > 0.1
    live.change({"name": UNSEEN, "examples": newest})
    assert_same_answers(live.answers(), expected)


def test_a_class_goes_back_to_the_record_that_a_pool_gave_it(live):
    from_prototypes = live.answers()
    live.train(pool="test-unseen")
    adapted = live.answers()
    assert np.abs(adapted[UNSEEN] - from_prototypes[UNSEEN]).max() > 0.001
    live.change({"name": UNSEEN, "prototype": ONES, "examples": ROWS[:1], "example_ids": ["mistake"]})
    live.ask("PruneVersions", keep=1)
    live.server.sweep()
    live.edit({"id": "mistake", "delete": True})
    live.change({"name": UNSEEN, "prototype": WORLD.prototypes[1]})
    assert_same_answers(live.answers(), adapted)


def test_a_removed_class_is_out_of_training_scoring_and_pools(live):
    live.change(REMOVAL, {"name": UNSEEN, "remove": True})
    scored = [score.name for score in live.ask("EvaluateVersion").metrics.classes]
    assert scored == WORLD.class_names[2:]
    frequencies = live.ask("GetHardness", metric="cf", pool="test-unseen").ranking.classes
    assert sum(entry.score for entry in frequencies) == len(WORLD.test_unseen) - len(UNSEEN_ROWS)
    live.train(pool="test")

    without = Calls(live.server, data.create(live.server.client, np.arange(32) > 1))
    for split, rows in (("train", WORLD.trainval), ("test", WORLD.test)):
        rows = rows[WORLD.labels[rows] > 1]
        live.server.client.upload_samples(without.name, WORLD.features[rows], WORLD.names(rows), split=split)
    without.train(pool="test")
    assert_same_answers(live.answers(), without.answers())


def test_the_last_class_cannot_be_removed_but_can_be_replaced(live):
    *others, last = ({"name": name, "remove": True} for name in WORLD.class_names)
    with refused("FAILED_PRECONDITION", "removes every class"):
        live.change(*others, last)
    live.change(*others)
    with refused("FAILED_PRECONDITION", "removes every class"):
        live.change(last)
    live.change(last, NEW)
    assert_same_answers(live.answers(), {"new": np.ones(len(ROWS[::10]))})
    with refused("FAILED_PRECONDITION", "train"):
        live.submit()


def test_a_change_writes_only_its_own_rows(live):
    before = live.server.sweep()
    live.change({"name": UNSEEN, "new_name": "renamed"})
    grown = {table: count - before[table] for table, count in live.server.sweep().items()}
    assert [grown[table] for table in ("class_definitions", "class_records", "versions")] == [1, 1, 1]
    assert max(grown.values()) == 1


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"name": "clas 03", "remove": True}, "NOT_FOUND", ["changes[1].name", "did you mean 'class 03'"]),
        ({"name": ""}, "INVALID_ARGUMENT", ["changes[1].name is empty"]),
        ({"name": SEEN}, "INVALID_ARGUMENT", ["changes[1] changes nothing"]),
        ({"name": UNSEEN, "remove": True}, "INVALID_ARGUMENT", ["changes[1] repeats 'class 01' from changes[0]"]),
        (NEW | {"name": SEEN}, "ALREADY_EXISTS", ["changes[1] is 'class 00'"]),
        (NEW | {"name": "renamed"}, "ALREADY_EXISTS", ["changes[1] is 'renamed'"]),
        (NEW | {"prototype": []}, "INVALID_ARGUMENT", ["'new'", "0 values"]),
        (NEW | {"new_name": "newer"}, "INVALID_ARGUMENT", ["changes[1].new_name", "create"]),
        ({"name": SEEN, "new_name": OTHER_UNSEEN}, "ALREADY_EXISTS", ["changes[1].new_name", "merge"]),
        ({"name": SEEN, "new_name": "a\nb"}, "INVALID_ARGUMENT", ["changes[1].new_name"]),
        ({"name": SEEN, "prototype": 0 * ONES}, "INVALID_ARGUMENT", ["'class 00'", "all zeros"]),
        (REMOVAL | {"prototype": ONES}, "INVALID_ARGUMENT", ["changes[1] removes"]),
        ({"name": SEEN, "merge_into": OTHER_UNSEEN}, "INVALID_ARGUMENT", ["changes[1].merge_into", "remove"]),
        (REMOVAL | {"merge_into": SEEN}, "NOT_FOUND", ["changes[1].merge_into, after this call"]),
        (REMOVAL | {"merge_into": UNSEEN}, "NOT_FOUND", ["changes[1].merge_into, after this call"]),
        (NEW | {"examples": ROWS[:2, 1:]}, "INVALID_ARGUMENT", ["changes[1].examples", "23 values"]),
        (NEW | {"examples": np.nan * ROWS[:2]}, "INVALID_ARGUMENT", ["changes[1].examples row 0, column 0", "NaN"]),
        (NEW | {"example_ids": ["b"]}, "INVALID_ARGUMENT", ["changes[1].example_ids has 1 ids for 0"]),
        (NEW | {"examples": ROWS[:1], "example_ids": ["a"]}, "INVALID_ARGUMENT", ["from changes[0].example_ids[0]"]),
        (NEW | {"examples": ROWS[:1], "example_ids": ["zsl:1:1"]}, "INVALID_ARGUMENT", ["example_ids[0]", "reserved"]),
        (NEW | {"examples": data.noise(limits.MOST_SAMPLES_A_CALL)}, "RESOURCE_EXHAUSTED", ["10000 examples"]),
    ],
)
def test_one_bad_change_stops_them_all(server, trained, change, code, words):
    calls = Calls(server, trained())
    before = server.client.get_classifier(calls.name)
    with refused(code, *words):
        calls.change({"name": UNSEEN, "new_name": "renamed", "examples": ROWS[:1], "example_ids": ["a"]}, change)
    assert (server.client.get_classifier(calls.name), calls.class_names()) == (before, WORLD.class_names)


@pytest.mark.sqlite_only
def test_too_many_changes_are_refused(server, trained):
    with refused("RESOURCE_EXHAUSTED", "changes has 10001"):
        Calls(server, trained()).change(*[REMOVAL] * (limits.MOST_CLASSES_A_CALL + 1))


def test_examples_that_would_overflow_the_model_are_refused(server):
    calls = Calls(server, data.create(server.client))
    server.client.upload_samples(calls.name, WORLD.features[WORLD.trainval] * 1e-6, WORLD.names(WORLD.trainval))
    server.train(calls.name, method="f-clswgan", settings=SMALL_GAN | {"epochs": 1, "space": "min-max"})
    before = calls.state()
    with refused("FAILED_PRECONDITION", "class 'class 01'", "too large"):
        calls.change({"name": UNSEEN, "examples": np.full((1, data.WIDTH), limits.LARGEST_VALUE)})
    assert calls.state() == before


@pytest.mark.parametrize("recipe", [{}, GATED], ids=["plain", "gated"])
@pytest.mark.sqlite_only
def test_a_class_that_trained_with_few_rows_goes_on_taking_examples(live, recipe):
    def accuracy():
        return np.mean(live.server.client.classify(live.name, UNSEEN_ROWS, scope=rivals).labels == UNSEEN)

    rivals, wrong = [UNSEEN, OTHER_UNSEEN], WORLD.features[WORLD.labels == 5][:1]
    live.change({"name": UNSEEN, "prototype": -WORLD.prototypes[1], "examples": wrong, "example_ids": ["wrong"]})
    job = live.submit(**recipe)
    live.change({"name": UNSEEN, "prototype": WORLD.prototypes[1], "examples": UNSEEN_ROWS[:20]})
    live.finish(job)
    assert accuracy() > 0.9

    live.edit(*({"id": sample.id, "delete": True} for sample in live.samples(label=UNSEEN, split="SPLIT_TRAIN")[3:]))
    live.train(**recipe)
    trained = live.answers()
    assert not live.change({"name": UNSEEN, "examples": wrong, "example_ids": ["another"]}).notes
    assert not np.array_equal(live.answers()[UNSEEN], trained[UNSEEN])
    assert live.edit({"id": "another", "delete": True}).updated_classes == [UNSEEN]
    assert_same_answers(live.answers(), trained)


def test_a_rename_does_not_bring_back_what_was_rolled_back(live):
    before = live.answers()
    live.change({"name": UNSEEN, "examples": WORLD.features[WORLD.labels == 5]})
    live.ask("RollBackVersion", version=1)
    live.change({"name": UNSEEN, "new_name": "renamed"})
    before["renamed"] = before.pop(UNSEEN)
    assert_same_answers(live.answers(), before)


def test_a_model_promoted_among_other_classes_claims_no_accuracy(live):
    live.change(REMOVAL)
    live.ask("PromoteVersion", version=1)
    assert [version.metrics is None for version in live.server.client.list_versions(live.name)] == [True, True, False]


def test_the_library_and_the_server_update_a_scarce_class_alike(live):
    def stored_model():
        with live.server.database.read() as session:
            return loading.load(session, versions.get(session, classifiers.named(session, live.name))).model

    live.change({"name": UNSEEN, "examples": UNSEEN_ROWS[:2]})
    live.train()
    trained = stored_model()
    assert UNSEEN not in trained.class_names("unseen")
    live.change({"name": UNSEEN, "examples": UNSEEN_ROWS[2:9]})
    records = trained.with_examples({UNSEEN: UNSEEN_ROWS[:9]}).classes.records
    assert not np.allclose(records, trained.classes.records, atol=1e-2)
    np.testing.assert_allclose(records, stored_model().classes.records, atol=1e-3)


def test_with_the_guards_a_scarce_class_learns_a_bulk_upload_only_by_training(client, live):
    name = live.name
    live.change({"name": UNSEEN, "examples": UNSEEN_ROWS[:2]})
    live.train()
    client.update_classifier(name, guarded=True)
    before = client.classify(name, ROWS, top_k=3)
    wrong = data.WORLD.features[data.WORLD.trainval[:201]] * 1.01
    client.upload_samples(name, wrong, [UNSEEN] * len(wrong))
    assert client.correct(name, UNSEEN_ROWS[2] * 9, UNSEEN).version == before.version
    live.change({"name": UNSEEN, "examples": UNSEEN_ROWS[3:4] * 9})
    np.testing.assert_allclose(client.classify(name, ROWS, top_k=3).probabilities, before.probabilities, atol=1e-5)

    for _ in range(3):
        client.undo(name)
    latest = client.get_version(name).number
    assert client.correct(name, UNSEEN_ROWS[2] * 9, UNSEEN).version == latest + 1
