"""Faults of the database. Nothing acknowledged may be lost, and nothing may be half-written."""

import itertools
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from tests.server import data
from tests.server.data import ROWS, WORLD
from tests.server.harness import Program, Server, output_of, refused, until
from zslclient import Client, ZslError
from zslserver.store import classifiers

CLASSIFIER_SERVICE = "zsl.v1.ClassifierService"


def new_class(name):
    return {name: data.noise(1, data.PROTOTYPE_WIDTH)[0]}


def facts(client, name):
    answer = client.classify(name, ROWS, top_k=3)
    stored = client.list_classes(name, with_prototypes=True), client.list_versions(name), client.evaluate(name)
    return client.get_classifier(name), *stored, answer.labels.tolist(), answer.probabilities.tolist()


def test_kill_9_during_registrations(url):
    acknowledged = []

    def register_until_it_dies(thread):
        with suppress(ZslError):
            for count in itertools.count():
                pair = new_class(f"{thread} {count} a") | new_class(f"{thread} {count} b")
                server.client.register_classes(name, pair)
                acknowledged.extend(pair)

    with Server(url, workers=0) as server, ThreadPoolExecutor(3) as pool:
        name = data.fill(server.client)
        server.train(name)
        pool.map(register_until_it_dies, range(3))
        until(lambda: len(acknowledged) > 20)
        server.kill()

    with Server(url, workers=0) as server:
        added = {listed.name for listed in server.client.list_classes(name)} - set(WORLD.class_names)
        assert added >= set(acknowledged)
        assert added == {added_name[:-1] + half for added_name in added for half in "ab"}
        answer = server.client.classify(name, ROWS[0], top_k=1000)
        assert (set(answer.labels[0]), answer.version) == ({*added, *WORLD.class_names}, 1 + len(added) // 2)


def test_a_database_that_crashes_and_returns(cluster):
    url = cluster.new_database()
    key = output_of("keys", "create", "test", "--role", "admin", "--database-url", url)
    with (
        Server(url, flags=["--require-keys", "--metrics-listen", "127.0.0.1:0"]) as server,
        Client(server.address, api_key=key, retries=0) as client,
    ):
        name = data.fill(client)
        client.train(name, "gaussian", settings=data.QUICK_GAUSSIAN)
        job = client.submit_job(name, **data.MANY_ROUNDS)
        client.update_classifier(name, traffic_sample_size=1)
        until(lambda: client.get_job(name, job.id).fraction)
        with cluster.crashed():
            until(lambda: not server.is_serving(CLASSIFIER_SERVICE))
            assert server.is_serving()
            assert server.metrics()["zsl_database_up"] == 0
            assert client.classify(name, ROWS).version == 1
            with refused("UNAVAILABLE", "the database is down"):
                client.register_classes(name, new_class("refused"))
            with refused("UNAVAILABLE", "the database is down"):
                client.upload_samples(name, ROWS)
            with refused("UNAVAILABLE", "is not loaded"):
                client.classify(name, ROWS, min_version=2)
        until(lambda: server.is_serving(CLASSIFIER_SERVICE))
        assert client.wait_for_job(name, job.id).number == 2
        assert client.register_classes(name, new_class("accepted")).version == 3
        assert len(client.list_classes(name)) == len(WORLD.class_names) + 1
        client.classify(name, ROWS)
        assert until(lambda: client.get_classifier(name).unlabeled_count) == 1  # from traffic, and not the upload
        assert client.train(name, "gaussian", settings=data.QUICK_GAUSSIAN).number == 4
        assert "p@ss" not in server.log
        assert "p%40ss" not in server.log


def test_calls_that_wait_for_a_lock_do_not_delay_a_revocation(cluster):
    url = cluster.new_database()
    admin, caller = (
        output_of("keys", "create", role, "--role", role, "--database-url", url) for role in ("admin", "classify")
    )
    with (
        Server(url, workers=0, flags=["--require-keys"]) as server,
        Client(server.address, api_key=admin) as client,
        Client(server.address, api_key=caller) as other,
        ThreadPoolExecutor(25) as pool,
    ):
        name = data.fill(client)
        with server.database.write() as session:
            classifiers.named(session, name, lock=True)
            calls = [pool.submit(client.submit_job, name, "gaussian") for _ in range(25)]
            until(lambda: server.query("SELECT count(*) >= 20 FROM pg_stat_activity WHERE wait_event_type = 'Lock'")[0])
            output_of("keys", "revoke", "classify", "--database-url", url)

            def is_refused():
                with pytest.raises(ZslError) as caught:
                    other.classify(name, ROWS)
                return "revoked" in str(caught.value)

            until(is_refused)
            assert not any(call.done() for call in calls)
        assert all(call.result() for call in calls)


def test_a_backup_of_a_running_server_restores_everything(new_url, request, tmp_path):
    """These are the commands in docs/guides/back-up-and-upgrade.md."""
    url, backup = new_url(), tmp_path / "backup"
    with Server(url, workers=0) as server:
        name = data.fill(server.client)
        server.train(name)
        server.client.register_classes(name, new_class("before the backup"))
        job, before = (
            server.client.submit_job(name, "gaussian", settings=data.QUICK_GAUSSIAN),
            facts(server.client, name),
        )
        if url.startswith("sqlite"):
            output_of("backup", backup, "--database-url", url)
            restored = f"sqlite:///{shutil.copy(backup, tmp_path / 'zsl.sqlite3')}"
        else:
            programs, restored = request.getfixturevalue("cluster").programs, new_url()
            subprocess.run([programs / "pg_dump", "--format", "custom", "--file", backup, url], check=True)
            restore = [programs / "pg_restore", "--no-owner", "--single-transaction", "--dbname", restored, backup]
            subprocess.run(restore, check=True)
        server.client.delete_classifier(name)

    with Server(restored, workers=0) as server:
        np.testing.assert_equal(facts(server.client, name), before)
        with Program("worker", "--database-url", restored):
            assert server.client.wait_for_job(name, job.id).number == 3
