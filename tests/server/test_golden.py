"""Whatever a release stored must open whole in every later one. If this fails, mend the code, not the files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.server.golden.facts import NAME, facts_of
from tests.server.harness import Program, Server
from zslserver.store import models
from zslserver.store.tables import Version

DATABASES = sorted(Path(__file__).with_name("golden").glob("*.sqlite3"))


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


def test_the_first_release_is_on_record():
    assert "0.1.0" in [path.stem for path in DATABASES]


@pytest.mark.parametrize("path", DATABASES, ids=lambda path: path.stem)
def test_a_released_database_opens_whole_and_carries_on(path, tmp_path):
    recorded = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    shutil.copy(path, tmp_path / "zsl.sqlite3")
    with Server.in_folder(tmp_path, workers=0) as server:
        client = server.client
        assert [classifier.name for classifier in client.list_classifiers()] == list(recorded)
        assert_holds(facts_of(client, recorded), recorded, path.name)

        with server.database.read() as session:  # only the live version takes classes, so try the others here
            for version in session.query(Version):
                model = models.load(session, version).model
                grown = model.with_classes({"new": model.classes.prototypes[0] + 0.5})
                assert np.isfinite(grown.classes.records).all()
        live = client.register_classes(NAME, {"since the upgrade": [3, 2, 1]}).version

        queued = client.list_jobs(NAME)[0]
        assert queued.state == "queued"
        with Program("worker", "--database-url", server.url):
            assert client.wait_for_job(NAME, queued.id).number == live + 1
        assert client.classify(NAME, np.ones(5), scope=["since the upgrade"]).version == live + 1
        assert "Traceback" not in server.log
