"""An older release's database may be damaged, or its disk nearly full, when this release first opens it."""

import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from tests.server.harness import error_of, output_of
from tests.server.storage.test_verify import GOLDEN, findings_in, zero_page
from zslserver.store.database import Database, sqlite_url
from zslserver.store.room.sqlite import SqliteRoom
from zslserver.store.sweeping import erasing
from zslserver.store.sweeping.sweeper import sweep


@pytest.fixture
def file(tmp_path):
    return shutil.copy(GOLDEN / "0.4.0.sqlite3", tmp_path / "zsl.sqlite3")


def execute(file, sql):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


@pytest.mark.parametrize("damage", ["name = CAST(x'ff41' AS TEXT)", "descriptions = '[\"cut short'"])
def test_a_class_that_cannot_be_read_does_not_stop_the_upgrade(file, damage):
    ((row_id,),) = execute(file, "SELECT min(id) FROM class_definitions WHERE end_revision IS NULL")
    execute(file, f"UPDATE class_definitions SET {damage} WHERE id = {row_id}")
    output_of("migrate", "--data-dir", file.parent)
    assert execute(file, "SELECT id FROM class_definitions WHERE checksum IS NULL") == [(row_id,)]
    assert "some classes cannot be read" in findings_in(sqlite_url(file.parent))


def test_a_page_that_stops_the_upgrade_is_not_left_to_verify_which_needs_the_upgrade(file):
    ((page, page_bytes),) = execute(
        file, "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = 'samples'"
    )
    zero_page(file, (page - 1) * page_bytes, page_bytes)
    schema = execute(file, "SELECT sql FROM sqlite_master")
    assert "cannot be upgraded" in error_of("migrate", "--data-dir", file.parent)
    assert execute(file, "SELECT sql FROM sqlite_master") == schema


def test_samples_are_erased_on_a_disk_that_is_too_full_for_uploads(file, monkeypatch):
    monkeypatch.setattr(erasing, "ERASED_AFTER", timedelta(0))
    with closing(Database(sqlite_url(file.parent))) as database:
        database.migrate()
        sweep(database)  # which only notes what is to be erased
        execute(file, "VACUUM")  # or the models' lists of their samples would fit in free pages
        monkeypatch.setattr(SqliteRoom, "_free_and_margin", lambda _: (8 << 20, 16 << 20))
        before = execute(file, "SELECT count(*) FROM samples")
        sweep(database)
    assert execute(file, "SELECT count(*) FROM samples") < before
