"""Servers that share a database."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import numpy as np
import pytest

from tests.server import data
from tests.server.data import ROWS, WORLD
from tests.server.harness import Server, until
from zslclient import ZslError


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
