import itertools

import pytest

from tests.client.command import SpawnedZsl, Zsl
from tests.client.models import prepared_or_skipped
from tests.encoders.tiny_models import make_image_text_model
from tests.server.threaded_worker import server_with_threaded_worker
from tests.worlds import make_world
from zslclient import Client, import_dataset

_numbers = itertools.count()


@pytest.fixture(scope="package")
def address(tmp_path_factory):
    with server_with_threaded_worker(tmp_path_factory.mktemp("server")) as server:
        yield server.address


@pytest.fixture(scope="package")
def client(address):
    with Client(address) as client:
        yield client


@pytest.fixture
def zsl(address, tmp_path):
    return Zsl(address, tmp_path)


@pytest.fixture
def spawned_zsl(address, tmp_path):
    return SpawnedZsl(address, tmp_path)


@pytest.fixture(scope="package")
def world():
    return make_world()


@pytest.fixture(scope="package")
def pack(world, tmp_path_factory):
    return world.save(tmp_path_factory.mktemp("pack") / "world.npz")


@pytest.fixture
def name():
    """A name that no classifier has."""
    return f"classifier-{next(_numbers)}"


@pytest.fixture
def imported(client, name, pack):
    """An untrained classifier of the test's own. Deleting it frees the worker of any job left running."""
    import_dataset(client, name, pack)
    yield name
    client.delete_classifier(name)


@pytest.fixture(scope="package")
def trained(client, pack):
    """Shared, so no test may change it."""
    import_dataset(client, "trained", pack)
    client.train("trained", "gaussian")
    return "trained"


@pytest.fixture(scope="package")
def _changing(client, pack):
    import_dataset(client, "changing", pack)
    client.train("changing", "gaussian")
    return {sample.id for sample in client.list_samples("changing")}


@pytest.fixture
def live(client, _changing):
    """A trained classifier to change, but for its imported samples. Putting it back is quicker than training."""
    yield "changing"
    if added := [sample.id for sample in client.list_samples("changing") if sample.id not in _changing]:
        client.delete_samples("changing", added)
    client.roll_back_version("changing", 1)


@pytest.fixture(scope="package")
def text_model(client):
    return prepared_or_skipped(client, "text")


@pytest.fixture(scope="package")
def colour_model(tmp_path_factory):
    """The folder of a tiny image-text model, which knows four colours."""
    return make_image_text_model(tmp_path_factory.mktemp("colour-model"))
