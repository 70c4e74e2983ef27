"""A test that takes `server`, `client` or `url` runs on SQLite and on PostgreSQL, unless it is marked `sqlite_only`.

Mark a test so when the two databases cannot differ in what it checks.
"""

import signal
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from benchmarks import postgres
from tests.encoders.tiny_models import COLOURS, make_image_text_model
from tests.programs import needs
from tests.server import data, raw
from tests.server.calls import Calls
from tests.server.harness import Server, memory_folder, until
from zslserver.store.database import sqlite_url


def pytest_collection_modifyitems(items):
    def is_left_out(item):
        return item.get_closest_marker("sqlite_only") and _dialect_of(item) == "postgresql"

    items[:] = [item for item in items if not is_left_out(item)]


def _dialect_of(item):
    return item.callspec.params.get("dialect") if hasattr(item, "callspec") else None


@pytest.fixture(scope="package")
def cluster():
    programs = needs(postgres.find_programs(), "PostgreSQL's initdb, on PATH or under /usr/lib/postgresql")
    with postgres.Cluster(programs, memory_folder()) as running:
        yield running


@pytest.fixture(scope="package")
def sqlite_folder():
    with tempfile.TemporaryDirectory(prefix="zsl-sqlite-", dir=memory_folder()) as folder:
        yield folder


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def dialect(request):
    return request.param


@pytest.fixture(scope="module")
def new_url(request, dialect, sqlite_folder):
    """A function that makes an empty database, and returns its URL."""
    if dialect == "sqlite":
        return lambda: sqlite_url(Path(tempfile.mkdtemp(dir=sqlite_folder)))
    return request.getfixturevalue("cluster").new_database


@pytest.fixture
def url(new_url):
    """An empty database, for a test that starts its servers itself."""
    return new_url()


@pytest.fixture(scope="package")
def servers_by_dialect():
    """Both servers stay up from file to file. With `dialect` as a parameter, pytest would keep only one at a time."""
    servers = {}
    yield servers
    with ExitStack() as stack:
        for server in servers.values():
            stack.push(server)


@pytest.fixture(scope="module")
def shared_server(servers_by_dialect, dialect, new_url):
    """It has no worker, so `Server.train` runs its jobs. A file that needs another server overrides this fixture."""
    if dialect not in servers_by_dialect or servers_by_dialect[dialect].process.poll() is not None:
        servers_by_dialect[dialect] = Server(new_url(), workers=0, flags=["--http-listen", "127.0.0.1:0"])
    running = servers_by_dialect[dialect]
    running.process.send_signal(signal.SIGCONT)
    until(lambda: running.is_serving("zsl.v1.ClassifierService"))
    yield running
    running.process.send_signal(signal.SIGSTOP)  # its polling and sweeping would slow the files that do not use it


@pytest.fixture
def server(shared_server):
    """Whatever a test does, the server must stay up and log no traceback."""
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
    """A function that names a classifier trained by one of `data.RECIPES`. It is shared, so no test may change it."""
    return lambda recipe="gaussian": _trained(server, recipe)


@pytest.fixture
def live(server):
    """A trained classifier that the test may change."""
    calls = Calls(server, data.fill(server.client))
    calls.train()
    return calls


@pytest.fixture
def text_classifier(server):
    """The name of a live classifier of `raw.TOPICS`, with the default text encoder. No test may change it."""
    return _text_classifier(server)


@pytest.fixture
def image_classifier(server, image_text_folder):
    """The name of a live classifier of `tiny_models.COLOURS`, with a tiny SigLIP. No test may change it."""
    return _image_classifier(server, image_text_folder)


@pytest.fixture(scope="session")
def image_text_folder(tmp_path_factory):
    return make_image_text_model(tmp_path_factory.mktemp("siglip"))


@cache
def _text_classifier(server):
    return raw.live(server, raw.text_encoder(server), raw.TOPICS)


@cache
def _image_classifier(server, folder):
    with server.preparing():
        encoder = server.client.prepare_encoder("image-text", folder)
    return raw.live(server, f"image-text:{encoder.model}", list(COLOURS))


@cache
def _trained(server, recipe):
    name = data.fill(server.client)
    server.train(name, **data.RECIPES[recipe])
    return name
