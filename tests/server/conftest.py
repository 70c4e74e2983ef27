"""Every test that takes `server`, `client` or `url` runs on SQLite and on PostgreSQL, unless marked `one_database`."""

from functools import cache

import pytest

pytest.register_assert_rewrite("tests.server.harness")

from tests.programs import needs  # noqa: E402
from tests.server import data, postgres  # noqa: E402
from tests.server.calls import Calls  # noqa: E402
from tests.server.harness import Server  # noqa: E402
from zslserver.store.database import sqlite_url  # noqa: E402


def pytest_collection_modifyitems(items):
    items[:] = [own for own in items if not (own.get_closest_marker("one_database") and "[postgresql" in own.name)]


@pytest.fixture(scope="session")
def cluster():
    programs = needs(postgres.find_programs(), "PostgreSQL's initdb, on PATH or under /usr/lib/postgresql")
    with postgres.Cluster(programs) as running:
        yield running


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_url(request, tmp_path_factory):
    if request.param == "sqlite":
        return lambda: sqlite_url(tmp_path_factory.mktemp("data"))
    return request.getfixturevalue("cluster").new_database


@pytest.fixture
def url(new_url):
    """An empty database, for a test that starts servers of its own."""
    return new_url()


@pytest.fixture(scope="session")
def shared_server(new_url):
    """It has no worker: `Server.train` stands in for one. `test_workers` and `test_recovery` have real ones."""
    with Server(new_url(), workers=0) as running:
        yield running


@pytest.fixture
def server(shared_server):
    """Whatever a test does, the server must stay up and log no fault of its own."""
    start = len(shared_server.log)
    yield shared_server
    assert shared_server.process.poll() is None
    shared_server.cancel_open_jobs()
    assert "Traceback" not in shared_server.log[start:], shared_server.log[start:]


@pytest.fixture
def client(server):
    return server.client


@pytest.fixture
def trained(server):
    """Names a classifier that was trained by one of `data.RECIPES`. It is shared, so leave it as it is."""
    return lambda recipe="gaussian": _trained(server, recipe)


@pytest.fixture
def live(server):
    """A trained classifier of the test's own."""
    calls = Calls(server, data.fill(server.client))
    calls.train()
    return calls


@cache
def _trained(server, recipe):
    name = data.fill(server.client)
    server.train(name, **data.RECIPES[recipe])
    return name
