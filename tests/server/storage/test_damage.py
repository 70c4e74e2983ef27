"""Stored data that cannot be read is reported, and never used."""

import io

import numpy as np
import pytest

from tests.server import data
from tests.server.harness import refused
from tests.worlds import SMALL_GAN
from zslserver.service.jobs.publishing import publish
from zslserver.serving.budget import Budget
from zslserver.serving.registry import Registry
from zslserver.store import blobs

ROWS = data.ROWS[:3]


@pytest.fixture
def name(client):
    """Its rows are random, so damage to its chunks reaches no other test."""
    name = data.create(client)
    labels = data.WORLD.class_names[:8] * 5
    client.upload_samples(name, data.noise(40), labels)
    client.upload_samples(name, data.noise(40), labels, split="test")
    return name


def damage_core(server, model_id):
    server.damage("SELECT core_blob_id FROM models WHERE id = :id", id=model_id)


def damage_record(server, model_id):
    server.change("UPDATE class_records SET record = :junk WHERE model_id = :id", junk=bytes(100), id=model_id)


def write_newer_core(server, model_id):
    content = io.BytesIO()
    np.savez(content, manifest=np.frombuffer(b'{"format": 1000}', np.uint8))
    blob_id = blobs.write(server.database, content)
    server.change("UPDATE models SET core_blob_id = :blob WHERE id = :id", blob=blob_id, id=model_id)


@pytest.mark.parametrize(
    ("harm", "code", "words"),
    [
        (damage_core, "DATA_LOSS", "damaged"),
        (damage_record, "DATA_LOSS", "damaged"),
        (write_newer_core, "FAILED_PRECONDITION", "newer release"),
    ],
)
def test_an_unreadable_model_is_never_served(server, client, name, monkeypatch, harm, code, words):
    def harm_then_publish(database, attempt, trained, *rest):
        harm(server, trained.model_id)
        publish(database, attempt, trained, *rest)

    def train_harmed(ridge):
        with monkeypatch.context() as patch:
            patch.setattr("zslserver.jobs.attempt.publish", harm_then_publish)
            server.train(name, settings={"ridge": ridge})

    train_harmed(1)
    with refused(code, words):
        client.classify(name, ROWS)
    server.train(name, settings={"ridge": 2})
    assert client.classify(name, ROWS).version == 2

    train_harmed(3)
    assert client.classify(name, ROWS).version == 2  # the last good one
    assert Registry(server.database, Budget(1 << 30)).get(name).number == 2  # and so on a server that starts now
    with refused(code, words):
        client.classify(name, ROWS, min_version=3)
    with refused(code, words):
        client.register_classes(name, {"new": np.ones(data.PROTOTYPE_WIDTH)})
    client.delete_classifier(name)


def test_the_fallback_is_a_model_that_has_been_live(server, client, name):
    server.train(name, settings={"ridge": 1})
    client.promote_version(name, server.train(name, settings={"ridge": 2}, unpromoted=True).number)
    server.train(name, settings={"ridge": 3}, unpromoted=True)
    server.train(name, settings={"ridge": 4})
    damage_core(server, server.query("SELECT max(id) FROM models")[0])
    assert Registry(server.database, Budget(1 << 30)).get(name).number == 2
    client.delete_classifier(name)


def test_one_model_that_cannot_be_loaded_stops_no_other(server, name, trained, monkeypatch):
    server.train(name)
    other, registry, served = trained(), Registry(server.database, Budget(1 << 30)), []

    def serve(loaded_name, **_):
        if loaded_name == name:
            raise MemoryError
        served.append(loaded_name)

    monkeypatch.setattr(registry, "_load", serve)
    registry.catch_up_with_all()
    assert other in served


def test_damaged_samples_fail_the_job_and_the_evaluation(server, client, name):
    server.train(name)
    server.damage("SELECT blob_id FROM sample_batches WHERE classifier_id = :id", id=server.id_of(name))
    with refused("ABORTED", "damaged"):
        server.train(name)
    with refused("DATA_LOSS", "damaged"):
        client.evaluate(name)
    assert client.classify(name, ROWS).version == 1


def test_a_damaged_checkpoint_only_costs_time(server, client, name):
    job = client.submit_job(name, "f-clswgan", settings=SMALL_GAN | {"epochs": 1})
    blob_id = blobs.write(server.database, io.BytesIO(data.noise(1).tobytes()))
    server.change("UPDATE jobs SET checkpoint_blob_id = :blob WHERE id = :id", blob=blob_id, id=job.id)
    server.damage(":id", id=blob_id)
    server.run_job(job.id)
    assert client.wait_for_job(name, job.id).number == 1
