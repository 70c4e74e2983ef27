"""Servers that share a database."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import grpc
import numpy as np
import pytest

from tests.server import data
from tests.server.calls import Calls
from tests.server.data import ROWS, WORLD
from tests.server.harness import Server, refused, until
from zslclient import ZslError
from zslserver.serving.budget import Budget
from zslserver.serving.registry import Registry
from zslserver.store.database import Database


@pytest.fixture(scope="module")
def servers(new_url):
    """They start at the same moment on an empty database, so both try to migrate it."""
    url = new_url()
    with ExitStack() as stack:
        with ThreadPoolExecutor(2) as pool:
            starts = [pool.submit(lambda: stack.enter_context(Server(url, workers=0))) for _ in range(2)]
        yield [start.result() for start in starts]


def served_version(server, name):
    with suppress(ZslError):
        return server.client.classify(name, ROWS[:1]).version


def test_each_follows_what_the_other_does(servers):
    one, other = servers
    name = data.fill(one.client)
    one.train(name)
    assert served_version(other, name) == 1
    one.train(name)
    until(lambda: served_version(other, name) == 2)
    one.client.delete_classifier(name)
    until(lambda: served_version(other, name) is None)


def test_a_write_that_is_held_up_does_not_keep_its_server_from_following(servers):
    name = data.fill(servers[0].client, WORLD.seen)
    servers[0].train(name)
    with closing(Database(servers[0].url)) as database, ThreadPoolExecutor(1) as follower:
        registry = Registry(database, Budget(1 << 30))
        registry.load(name)
        version = servers[0].client.register_classes(name, WORLD.classes(~WORLD.seen)).version
        with registry.lock(name):
            follower.submit(registry.catch_up_with_all).result()
            assert registry.serving(name).number == version


def test_min_version_shows_a_change_made_through_the_other(servers):
    one, other = (server.client for server in servers)
    name = data.fill(one, WORLD.seen)
    servers[0].train(name)
    for new, prototype in WORLD.classes(~WORLD.seen).items():
        version = one.register_classes(name, {new: prototype}).version
        assert other.classify(name, ROWS[0], scope=[new], min_version=version).version == version
    assert other.classify(name, ROWS[0], min_version=1).version == version
    with refused("FAILED_PRECONDITION", f"version {version} of"):
        other.classify(name, ROWS[0], min_version=version + 1)
    with refused("INVALID_ARGUMENT", "min_version is 2 and version is 1"):
        other.classify(name, ROWS[0], version=1, min_version=2)


def test_registrations_through_both_all_survive(servers):
    name = data.fill(servers[0].client, WORLD.seen)
    servers[0].train(name)
    unseen = list(WORLD.classes(~WORLD.seen).items())

    def register(index):
        return servers[index % 2].client.register_classes(name, dict([unseen[index]])).version

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(register, range(8))) == list(range(2, 10))
    until(lambda: [served_version(server, name) for server in servers] == [9, 9])
    answers = [data.probabilities(server.client, name, ROWS, WORLD.class_names) for server in servers]
    np.testing.assert_array_equal(*answers)


def test_changes_of_every_kind_through_both_and_beside_a_job_all_survive(servers):
    name = data.fill(servers[0].client)
    both, rows = [Calls(server, name) for server in servers], WORLD.features[WORLD.labels == 5]
    both[0].train()
    servers[0].client.upload_samples(name, rows[:4], ids=list("abcd"))
    job = both[0].submit()
    writes = [
        *(
            lambda calls, sample_id=sample_id: calls.edit({"id": sample_id, "label": "class 01"})
            for sample_id in "abcd"
        ),
        *(lambda calls, row=row: calls.change({"name": "class 01", "examples": row[None]}) for row in rows[4:8]),
        lambda calls: calls.finish(job),
        lambda calls: calls.change({"name": "class 09", "new_name": "renamed"}),
        lambda calls: calls.change({"name": "class 13", "remove": True}),
        lambda calls: calls.ask("PruneVersions", keep=1),
    ]
    with ThreadPoolExecutor(len(writes)) as pool:
        list(pool.map(lambda write, calls: write(calls), writes, both * len(writes)))
    until(lambda: [served_version(server, name) for server in servers] == [12, 12])

    in_turn = Calls(servers[0], data.fill(servers[0].client))
    in_turn.train()
    in_turn.change({"name": "class 01", "examples": rows[:8]})
    for write in writes[-3:]:
        write(in_turn)
    for calls in both:
        data.assert_same_answers(calls.answers(), in_turn.answers())


def test_a_version_deleted_through_one_stops_answering_on_the_other(servers):
    name = data.fill(servers[0].client)
    one, other = (Calls(server, name) for server in servers)
    one.train()
    one.train()
    assert other.classify(ROWS, version=1).version == 1
    one.ask("DeleteVersion", version=1)

    def is_gone():
        try:
            other.classify(ROWS[:1], version=1)
        except grpc.RpcError as error:
            return error.code() == grpc.StatusCode.NOT_FOUND

    until(is_gone)
