import numpy as np
import pytest
from grpc import StatusCode

from tests.client.command import ENDLESS_GAN
from tests.client.files import refused
from tests.worlds import SMALL_GAN
from zslclient import Client


def test_from_arrays_to_a_class_that_training_never_met(client, name, world):
    client.create_classifier(name, 24, 6, attribute_names=list("abcdef"), encoder="resnet")
    assert client.register_classes(name, world.classes(world.seen)).version == 0
    assert client.upload_samples(name, world.features[world.trainval], world.names(world.trainval)) == 480
    client.upload_samples(name, world.features[world.test_seen], np.array(world.names(world.test_seen)), split="test")
    client.upload_samples(name, world.features[:7])
    steps = []
    settings = SMALL_GAN | {"epochs": np.int64(4)}
    version = client.train(name, "f-clswgan", settings=settings, seed=7, on_update=lambda _, new: steps.extend(new))
    assert (version.number, version.live, version.unseen_count, version.metrics.t1) == (1, True, 0, None)
    assert (version.recipe.seed, repr(version.recipe.settings["epochs"])) == (7, "4")
    assert any(step.losses for step in steps)

    registration = client.register_classes(name, world.classes(~world.seen))
    result = client.classify(name, world.features[world.test_unseen], scope="unseen")
    assert result.version == registration.version == 2
    assert np.mean(result.labels[:, 0] == world.names(world.test_unseen)) > 0.5
    assert {entry.name: entry.id for entry in client.list_classes(name) if not entry.seen} == registration.ids
    assert len(client.list_classes(name, version=1)) == 24
    assert [(version.number, version.live) for version in client.list_versions(name)] == [(2, True), (1, False)]

    stored, job = client.get_classifier(name), client.get_job(name, version.job_id)
    assert (stored.train_count, stored.test_count, stored.unlabeled_count) == (480, 120, 7)
    assert (stored.attribute_names, stored.encoder) == (list("abcdef"), "resnet")
    assert job.state == "succeeded"
    assert stored.create_time <= job.create_time <= job.start_time <= job.end_time


def test_waiting_for_a_cancelled_job_raises(client, imported):
    job = client.submit_job(imported, "f-clswgan", settings=ENDLESS_GAN)
    assert job.end_time is None
    assert client.cancel_job(imported, job.id).state == "cancelled"
    with refused(f"job {job.id} was cancelled") as caught:
        client.wait_for_job(imported, job.id)
    assert caught.value.code == StatusCode.CANCELLED


def test_a_list_runs_over_every_page(client, name):
    prototypes = {f"c{number}": [number + 1.0] for number in range(2500)}
    client.create_classifier(name, 1, 1)
    client.register_classes(name, prototypes)
    assert {entry.name: entry.prototype for entry in client.list_classes(name, with_prototypes=True)} == prototypes


def test_a_request_id_makes_a_retry_safe(client, imported, world):
    for _ in range(2):
        client.upload_samples(imported, world.features[:5], request_id=f"{imported} upload")
        client.register_classes(imported, {"owl": np.ones((6, 1))}, request_id=f"{imported} register")
    stored = client.get_classifier(imported)
    assert (stored.unlabeled_count, stored.class_count) == (5, 33)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": [0, 1]}, "labels row 0 is 0; give it as text"),
        ({"labels": "ab"}, "labels is one string"),
        ({"labels": ["class 00"]}, "labels has 1 entries"),
        ({"labels": ["class 00", "owl"]}, "row 1 is 'owl'"),
        ({"ids": ["same", "same"]}, "repeats 'same'"),
        ({"split": "validation"}, "train, test, unlabeled"),
    ],
)
def test_a_refused_upload_stores_nothing(client, trained, world, arguments, message):
    before = client.get_classifier(trained)
    with refused(message):
        client.upload_samples(trained, world.features[:2], **arguments)
    assert client.get_classifier(trained) == before


@pytest.mark.parametrize(
    ("prototypes", "message"),
    [([("owl", [1] * 6)], "give a mapping"), ({7: [1] * 6}, "as text"), ({"owl": np.ones((2, 3))}, "one vector")],
)
def test_prototypes_that_cannot_be_sent(client, trained, prototypes, message):
    with refused(message):
        client.register_classes(trained, prototypes)


@pytest.mark.parametrize(
    ("arguments", "message"), [({"seed": -1}, "seed is -1"), ({"settings": {"ridge": 1j}}, "setting ridge is 1j")]
)
def test_recipes_that_cannot_be_sent(client, trained, arguments, message):
    with refused(message):
        client.submit_job(trained, **arguments)


def test_no_server(tmp_path):
    with Client(f"unix:{tmp_path}/none") as client, refused("no server answers at unix:", "zsl-server serve") as caught:
        client.list_classifiers()
    assert caught.value.code == StatusCode.UNAVAILABLE


def test_a_url_or_a_bare_port_is_no_address(address):
    for wrong in (f"http://{address}", address.split(":")[1]):
        with refused(wrong, "HOST:PORT"):
            Client(wrong)
