"""Whatever a release stored must open in every later one. If this fails, fix the code and not the files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.server.calls import Calls
from tests.server.data import assert_same_answers
from tests.server.golden.facts import KEYS, NAME, facts_of
from tests.server.harness import Program, Server, refused
from zslclient import Client

GOLDEN = Path(__file__).parents[1] / "golden"
DATABASES = sorted(GOLDEN.glob("*.sqlite3"))


def assert_holds(found, recorded, place):
    """A later release may add fields, but must keep every recorded one."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert_holds(found[key], value, f"{place}.{key}")
    elif isinstance(recorded, list):
        assert len(found) == len(recorded), place
        for index, value in enumerate(recorded):
            assert_holds(found[index], value, f"{place}[{index}]")
    else:
        assert found == (pytest.approx(recorded, abs=1e-4) if isinstance(recorded, float) else recorded), place


def assert_takes_changes(calls, recorded):
    """Each recorded model learns from examples and a label, and then is as it was after a rollback."""
    rows = np.eye(5, dtype=np.float32)
    numbers = {facts["version"]["job_id"]: facts["version"]["number"] for facts in recorded["versions"]}
    for number, sample in zip(numbers.values(), calls.samples(label="class 00", split="SPLIT_TRAIN"), strict=False):
        before = calls.answers(number, rows)
        calls.ask("PromoteVersion", version=number)
        untaught = calls.answers(rows=rows)
        calls.change({"name": "class 00", "new_name": "renamed"}, {"name": "class 01", "examples": rows[:2]})
        calls.edit({"id": sample.id, "label": "class 01"})
        taught = calls.answers(rows=rows)
        assert taught.keys() ^ untaught.keys() == {"class 00", "renamed"}
        assert not np.array_equal(taught["class 01"], untaught["class 01"])
        calls.ask("RollBackVersion", version=number)
        assert_same_answers(calls.answers(rows=rows), before)
    calls.ask("PruneVersions", keep=1)
    calls.server.sweep()
    assert_same_answers(calls.answers(rows=rows), before)
    assert len(calls.server.query("SELECT id FROM models WHERE classifier_id = :id", id=calls.server.id_of(NAME))) == 1


def test_the_first_release_is_on_record():
    assert "0.1.0" in [path.stem for path in DATABASES]


def test_a_stored_key_stays_valid_or_revoked(tmp_path):
    shutil.copy(GOLDEN / "0.3.0.sqlite3", tmp_path / "zsl.sqlite3")
    with (
        Server(f"sqlite:///{tmp_path}/zsl.sqlite3", workers=0, flags=["--require-keys"]) as server,
        Client(server.address, api_key=KEYS[0]) as in_force,
        Client(server.address, api_key=KEYS[1]) as revoked,
    ):
        assert in_force.get_classifier(NAME).name == NAME
        with refused("UNAUTHENTICATED"):
            revoked.get_classifier(NAME)


@pytest.mark.parametrize("path", DATABASES, ids=lambda path: path.stem)
def test_a_released_database_keeps_its_contents_and_takes_changes(path, tmp_path):
    recorded = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    shutil.copy(path, tmp_path / "zsl.sqlite3")
    with Server.in_folder(tmp_path, workers=0) as server:
        client = server.client
        assert [classifier.name for classifier in client.list_classifiers()] == list(recorded)
        for name in recorded:
            server.erase(name)  # which must take nothing that the release showed
        assert_holds(facts_of(client, recorded), recorded, path.name)

        assert all(version.cause for version in client.list_versions(NAME))
        for version in (version for version in client.list_versions(NAME) if version.metrics):
            classes = client.get_version(NAME, version.number).metrics.classes
            right = sum(entry.rows * entry.accuracy for entry in classes)
            assert version.metrics.accuracy * version.metrics.rows == pytest.approx(right)

        live = client.register_classes(NAME, {"since the upgrade": [3, 2, 1]}).version

        queued = client.list_jobs(NAME)[0]
        assert queued.state == "queued"
        with Program("worker", "--database-url", server.url):
            assert client.wait_for_job(NAME, queued.id).number == live + 1
        assert client.classify(NAME, np.ones(5), scope=["since the upgrade"]).version == live + 1
        assert_takes_changes(Calls(server, NAME), recorded[NAME])
        assert "Traceback" not in server.log
