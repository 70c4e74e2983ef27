import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.server import data
from tests.server.data import ENDLESS_GAN, PROTOTYPE_WIDTH, WIDTH
from tests.server.harness import refused

NEW_CLASS = {"new": np.ones(PROTOTYPE_WIDTH)}


@pytest.fixture
def key():
    return uuid.uuid4().hex


def repeated(call):
    """Make a call four times at once and once more. Return the outcome, which must be the same each time."""
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda _: call(), range(4)))
    assert outcomes == [call()] * 4
    return outcomes[0]


def test_create(client, key):
    name = data.new_name()
    assert repeated(lambda: client.create_classifier(name, 3, 2, request_id=key)).name == name
    with refused("INVALID_ARGUMENT", "request_id", key):
        client.create_classifier(name, 4, 2, request_id=key)


def test_a_repeated_delete_spares_a_new_classifier_of_the_same_name(client, key):
    name = data.create(client)
    repeated(lambda: client.delete_classifier(name, request_id=key))
    created = client.create_classifier(name, WIDTH, PROTOTYPE_WIDTH)
    client.delete_classifier(name, request_id=key)
    assert client.get_classifier(name) == created


def test_register(server, client, key):
    name = data.fill(client)
    server.train(name)
    first = repeated(lambda: client.register_classes(name, NEW_CLASS, request_id=key))
    assert (first.ids, first.version) == ({"new": 33}, 2)
    client.register_classes(name, {"newer": -NEW_CLASS["new"]})
    assert client.register_classes(name, NEW_CLASS, request_id=key) == first
    assert client.classify(name, data.ROWS).version == 3
    with refused("INVALID_ARGUMENT", "request_id"):
        client.register_classes(name, {"new": 2 * NEW_CLASS["new"]}, request_id=key)


def test_upload(client, key):
    name, rows = data.create(client), data.noise(1500)
    assert repeated(lambda: client.upload_samples(name, rows, request_id=key)) == 1500
    rows[-1, -1] += 1
    with refused("INVALID_ARGUMENT", "request_id"):
        client.upload_samples(name, rows, request_id=key)
    assert client.get_classifier(name).unlabeled_count == 1500


def test_submit(client, key):
    name = data.fill(client)
    job_id = repeated(lambda: client.submit_job(name, "f-clswgan", settings=ENDLESS_GAN, request_id=key).id)
    reordered = dict(reversed(ENDLESS_GAN.items()))
    assert client.submit_job(name, "f-clswgan", settings=reordered, request_id=key).id == job_id
    with refused("INVALID_ARGUMENT", "request_id"):
        client.submit_job(name, "f-clswgan", settings=ENDLESS_GAN, seed=1, request_id=key)
    assert [job.id for job in client.list_jobs(name)] == [job_id]


def test_a_repeated_submission_finds_its_job_though_a_new_one_would_be_refused(client, key):
    name = data.fill(client)
    client.upload_samples(name, data.ROWS[:1], ids=["only"])
    job = client.submit_job(name, pool="unlabeled", request_id=key)
    client.upload_samples(name, data.ROWS[:1], ["class 00"], ids=["only"])
    assert client.submit_job(name, pool="unlabeled", request_id=key).id == job.id


def test_a_refused_call_does_not_use_up_its_id(client, key):
    name = data.create(client)
    with refused("ALREADY_EXISTS"):
        client.create_classifier(name, 3, 2, request_id=key)
    assert client.register_classes(name, NEW_CLASS, request_id=key).ids == {"new": 33}


def test_an_id_belongs_to_one_rpc(client, key):
    name = data.fill(client)
    client.cancel_job(name, client.submit_job(name, request_id=key).id)
    with refused("INVALID_ARGUMENT", "request_id"):
        client.delete_classifier(name, request_id=key)
    with refused("INVALID_ARGUMENT", "request_id"):
        client.delete_classifier(name, request_id="nul\0")
    assert client.get_classifier(name).name == name
