import io
from datetime import timedelta

import numpy as np
import pytest
from sqlalchemy import text, update

from tests.server import data
from tests.server.harness import Server, refused, until
from tests.worlds import SMALL_GAN
from zslengine.errors import TrainingCancelledError
from zslserver.errors import AbortedError
from zslserver.service.jobs.publishing import publish
from zslserver.store import blobs
from zslserver.store.tables import Blob, Request, now


@pytest.fixture(scope="module")
def shared_server(new_url):
    """No other file uses its database, so every row can be counted."""
    with Server(new_url(), workers=0) as running:
        yield running


def test_a_deleted_classifier_leaves_nothing_and_takes_nothing_shared(server, client):
    kept = data.fill(client)
    server.train(kept)
    before, evaluation = server.sweep(), client.evaluate(kept)

    name = data.fill(client)  # the same rows, so the same chunks
    assert server.sweep()["chunks"] == before["chunks"]
    client.upload_samples(name, data.noise(6000))
    server.train(name, method="f-clswgan", settings=SMALL_GAN | {"epochs": 1})
    client.register_classes(name, {"new": np.ones(data.PROTOTYPE_WIDTH)})
    client.confirm_labels(name, [client.list_samples(name, split="train")[0].id])
    client.submit_job(name)
    client.delete_classifier(name)
    until(lambda: server.sweep() == before)
    assert client.evaluate(kept) == evaluation


@pytest.mark.sqlite_only
def test_a_row_that_cannot_be_deleted_holds_up_no_other(server, client):
    before, name = server.sweep(), data.create(client)
    client.upload_samples(name, data.noise(200))
    with server.database.write() as session:
        refusal = "WHEN old.position = 100 BEGIN SELECT RAISE(ABORT, 'stuck'); END"
        session.execute(text(f"CREATE TRIGGER stuck BEFORE DELETE ON samples {refusal}"))
    client.delete_classifier(name)
    left = "SELECT DISTINCT position FROM samples JOIN classifiers ON id = classifier_id WHERE name IS NULL"
    until(lambda: server.sweep()["chunks"] == before["chunks"] and server.query(left) == [100])
    with server.database.write() as session:
        session.execute(text("DROP TRIGGER stuck"))
    until(lambda: server.sweep() == before)


def test_a_refused_or_repeated_upload_leaves_nothing(server, client):
    name, rows = data.create(client), data.noise(3000)
    client.upload_samples(name, rows, request_id="once")
    before = server.sweep()
    client.upload_samples(name, rows, request_id="once")
    with refused("NOT_FOUND"):
        client.upload_samples(name, data.noise(5000), ["class 00"] * 4999 + ["none"])
    until(lambda: server.sweep() == before)


def test_a_cancelled_job_leaves_no_model_and_no_checkpoint(server, client, monkeypatch):
    name = data.fill(client)
    job = client.submit_job(name, "f-clswgan", settings=SMALL_GAN | {"epochs": 1})
    before = server.sweep()

    def cancel_then_publish(*arguments):
        assert server.sweep()["models"] == before["models"] + 1  # it is not swept while its job runs
        client.cancel_job(name, job.id)
        publish(*arguments)

    monkeypatch.setattr("zslserver.jobs.attempt.publish", cancel_then_publish)
    with pytest.raises(TrainingCancelledError):
        server.run_job(job.id)
    until(lambda: server.sweep() | {"job_events": 0} == before | {"job_events": 0})


def test_an_unfinished_write_goes_only_once_it_is_abandoned(server):
    before = server.sweep()
    blob_id = blobs.write(server.database, io.BytesIO(data.noise(20_000).tobytes()))
    assert server.sweep()["chunks"] == before["chunks"] + 2
    with server.database.write() as session:
        session.execute(update(Blob).filter_by(id=blob_id).values(expires_at=now() - timedelta(seconds=1)))
    until(lambda: server.sweep() == before)
    with pytest.raises(AbortedError), server.database.write() as session:
        blobs.keep(session, blob_id)


def test_a_request_id_is_remembered_for_seven_days(server, client):
    for hours in (7 * 24 - 1, 7 * 24 + 1):
        client.create_classifier(data.new_name(), 1, 1, request_id=f"{hours} hours")
        with server.database.write() as session:
            aged = update(Request).filter_by(request_id=f"{hours} hours")
            session.execute(aged.values(created_at=now() - timedelta(hours=hours)))
    server.sweep()
    assert server.query("SELECT request_id FROM requests WHERE request_id LIKE '% hours'") == ["167 hours"]


def test_pruning_leaves_only_what_the_remaining_version_needs(server, live):
    before, answers = server.sweep(), live.answers()
    live.change({"name": "new", "create": True, "prototype": np.ones(data.PROTOTYPE_WIDTH)})
    live.change({"name": "class 01", "new_name": "renamed"}, {"name": "class 00", "remove": True})
    live.train(settings={"ridge": 7})
    live.ask("RollBackVersion", version=1)
    live.train()
    assert server.sweep()["models"] == before["models"] + 2
    live.ask("PruneVersions", keep=1)
    history = dict.fromkeys(["jobs", "job_events", "requests", "former_names"], 0)
    until(lambda: server.sweep() | history == before | history)
    data.assert_same_answers(live.answers(), answers)


def test_a_refused_change_leaves_no_examples(server, live):
    before = server.sweep()
    with refused("NOT_FOUND"):
        live.change({"name": "none", "examples": data.noise(3)})
    until(lambda: server.sweep() == before)
