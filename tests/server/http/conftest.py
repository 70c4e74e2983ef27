import pytest

from tests.server.http.web import Web


@pytest.fixture(scope="module")
def dialect():
    """HTTP only converts, so the databases cannot differ in anything that is checked here."""
    return "sqlite"


@pytest.fixture
def web(server):
    return Web.of(server)
