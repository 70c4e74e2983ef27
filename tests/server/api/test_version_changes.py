"""Promoting, rolling back, pinning and deleting versions."""

import pytest
from sqlalchemy import event

from tests.server import data
from tests.server.calls import Calls
from tests.server.data import ROWS, WORLD, assert_same_answers
from tests.server.harness import refused
from tests.worlds import SMALL_GAN
from zslapi.v1 import inference_pb2
from zslserver.serving.budget import Budget
from zslserver.serving.pinned import MOST_VERSIONS, PinnedVersions
from zslserver.serving.registry import Registry
from zslserver.store import classifiers
from zslserver.store.models import loading, versions

SEEN, UNSEEN = "class 00", "class 01"
WRITES = ["PromoteVersion", "RollBackVersion", "DeleteVersion"]


def new_class(number):
    return {"name": f"new {number}", "create": True, "prototype": WORLD.prototypes[0] + number + 1}


def numbers(calls):
    return [version.number for version in calls.ask("ListVersions").versions]


def test_an_unpromoted_version_answers_only_by_number_until_it_is_promoted(server):
    calls = Calls(server, data.fill(server.client))
    job = calls.submit(unpromoted=True)
    assert (job.unpromoted, calls.finish(job)) == (True, 1)
    with refused("FAILED_PRECONDITION", "no live version", "promote"):
        calls.classify(ROWS)
    pinned = calls.answers(1)
    calls.edit({"id": "zsl:1:0", "delete": True})  # of a seen class, which changes no model
    assert calls.ask("PromoteVersion", version=1).version == 1
    assert_same_answers(calls.answers(), pinned)
    version = calls.ask("GetVersion").version
    assert (version.live, version.cause, version.metrics.t1 > 35) == (True, f"trained by job {job.id}", True)


def test_a_rollback_reports_its_classes_and_a_retry_outlives_its_version(live):
    before, key = live.answers(), data.new_name()
    live.change(new_class(0), {"name": SEEN, "remove": True}, {"name": UNSEEN, "new_name": SEEN, "examples": ROWS[:9]})
    reply = live.ask("RollBackVersion", version=1, request_id=key)
    assert (reply.version, reply.dropped_classes, reply.restored_classes) == (3, ["new 0"], [SEEN])
    assert_same_answers(live.answers(), before)
    assert live.ask("GetVersion").version.cause == "rolled back to version 1"
    live.ask("DeleteVersion", version=1)
    assert live.ask("RollBackVersion", version=1, request_id=key) == reply
    assert numbers(live) == [3, 2]


@pytest.mark.parametrize("rpc", WRITES)
def test_a_write_needs_the_number_of_a_version(server, trained, rpc):
    with refused("INVALID_ARGUMENT", "version is 0"):
        Calls(server, trained()).ask(rpc)
    with refused("NOT_FOUND", "version is 7"):
        Calls(server, trained()).ask(rpc, version=7)


def test_a_version_in_use_is_not_deleted(server):
    calls, gan = Calls(server, data.fill(server.client)), {"method": "f-clswgan", "settings": SMALL_GAN | {"epochs": 1}}
    calls.train(**gan)
    job = calls.submit(from_version=1, **gan)
    for number in range(3):
        calls.change(new_class(number))
    calls.train(unpromoted=True)
    with refused("FAILED_PRECONDITION", "version 4 is live"):
        calls.ask("DeleteVersion", version=4)
    with refused("FAILED_PRECONDITION", "version 1", f"job {job.id}"):
        calls.ask("DeleteVersion", version=1)
    with refused("INVALID_ARGUMENT", "keep is 0"):
        calls.ask("PruneVersions")
    assert [calls.ask("PruneVersions", keep=keep).deleted_count for keep in (2**31 - 1, 1)] == [0, 2]
    assert numbers(calls) == [5, 4, 1]
    server.sweep()
    assert calls.finish(job) == 6
    calls.ask("DeleteVersion", version=1)


def test_a_damaged_version_never_goes_live(live):
    live.train(unpromoted=True)
    its_model = "SELECT model_id FROM versions WHERE classifier_id = :id AND number = 2"
    live.server.change(
        f"UPDATE class_records SET checksum = 0 WHERE model_id IN ({its_model})", id=live.server.id_of(live.name)
    )
    for rpc in WRITES[:2]:
        with refused("DATA_LOSS", "damaged"):
            live.ask(rpc, version=2)
    assert live.ask("GetVersion").version.number == 1


def test_a_deleted_version_stops_answering(live):
    for number in range(2):
        live.change(new_class(number))
    assert [live.classify(ROWS, version=number).version for number in (1, 2, 3)] == [1, 2, 3]
    deletions = {
        2: lambda: live.ask("DeleteVersion", version=2),
        1: lambda: live.ask("PruneVersions", keep=1),
    }
    for number, delete in deletions.items():
        delete()
        with refused("NOT_FOUND", f"version is {number}"):
            live.classify(ROWS, version=number)
    live.change(new_class(2))
    assert live.classify(ROWS, version=3).version == 3
    live.server.client.delete_classifier(live.name)
    with refused("NOT_FOUND", "no classifier"):
        live.classify(ROWS, version=3)


def test_a_batch_cannot_change_its_version_midway(live):
    live.change(new_class(0))
    messages = [
        inference_pb2.ClassifyStreamRequest(
            request={"classifier": live.name, "features": data.matrix(ROWS), "version": number}, continues_batch=later
        )
        for number, later in [(1, False), (0, True), (1, True), (2, True)]
    ]
    replies = live.server.inference.ClassifyStream(iter(messages))
    assert [next(replies).response.version for _ in range(3)] == [1, 1, 1]
    with refused("INVALID_ARGUMENT", "version is 2", "continues_batch"):
        next(replies)


def test_the_last_few_pinned_versions_need_no_database(live):
    for number in range(MOST_VERSIONS):
        live.change(new_class(number))
    database, statements = live.server.database, []
    pinned = PinnedVersions(database, Registry(database, Budget(1 << 30)))

    def reads_the_database(number):
        statements.clear()
        assert pinned.get(live.name, number).number == number
        return bool(statements)

    event.listen(database.engine, "before_cursor_execute", note := lambda *call: statements.append(call))
    try:
        assert all(map(reads_the_database, range(1, MOST_VERSIONS + 1)))
        assert [*map(reads_the_database, [1, MOST_VERSIONS + 1, 1, 3, 2])] == [False, True, False, False, True]
    finally:
        event.remove(database.engine, "before_cursor_execute", note)


def test_a_server_that_fell_behind_catches_up_though_what_it_missed_is_swept(live):
    def load(near=None):
        with live.server.database.read() as session:
            return loading.load(session, versions.get(session, classifiers.named(session, live.name)), near)

    live.change(new_class(0), new_class(1))
    behind = load()
    live.change({"name": "new 0", "remove": True}, {"name": "new 1", "new_name": "renamed"})
    live.ask("PruneVersions", keep=1)
    live.server.sweep()
    assert load(behind).model.classes.names == (*WORLD.class_names, "renamed")
