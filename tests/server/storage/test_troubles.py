"""Each kind of trouble with the database has its own status and words. The errors are the real drivers'."""

import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import make_url, text

from tests.server.harness import error_of
from zslserver.http.replies import http_error_of
from zslserver.outages import is_outage
from zslserver.service.health import Health
from zslserver.store.database import Database

MAKE_TABLE = "CREATE TABLE numbers AS SELECT 1 AS number"
RAISE = "DO $$ BEGIN RAISE SQLSTATE '{}'; END $$"
# gRPC's code, HTTP's status, some of the words, and whether a worker waits for it to pass.
FULL = "RESOURCE_EXHAUSTED", 507, "disk is full", True
READ_ONLY = "FAILED_PRECONDITION", 503, "read-only", True
DAMAGED = "DATA_LOSS", 500, "zsl-server verify", False
OURS = "INTERNAL", 500, "fault of its own", False
CASES = {
    "sqlite": [
        (["PRAGMA max_page_count = 1", MAKE_TABLE], FULL),
        (["PRAGMA query_only = on", MAKE_TABLE], READ_ONLY),
        (["SELECT * FROM nowhere"], OURS),
        (["SELECT CAST(x'ff' AS TEXT)"], DAMAGED),
    ],
    "postgresql": [
        ([RAISE.format("53100")], FULL),
        (["SET TRANSACTION READ ONLY", MAKE_TABLE], READ_ONLY),
        (["SELECT repeat('x', 1 << 30)"], OURS),  # an OperationalError, as an outage is
        ([RAISE.format("XX001")], DAMAGED),
        (["SELECT pg_terminate_backend(pg_backend_pid())"], ("UNAVAILABLE", 503, "down or busy", True)),
    ],
}


def assert_sorted_as(expected, url, statements):
    try:
        with closing(Database(url)) as database, database.write() as session:
            for statement in statements:
                if (result := session.connection().exec_driver_sql(statement)).returns_rows:
                    result.all()
    except Exception as error:
        found, (code, status, words, is_awaited) = http_error_of(error), expected
        assert (found.code.name, found.status, is_outage(error)) == (code, status, is_awaited), error
        assert words in str(found)
    else:
        pytest.fail(f"{statements} did not fail")


def test_errors_are_sorted_by_their_codes(url, dialect):
    for statements, expected in CASES[dialect]:
        assert_sorted_as(expected, url, statements)


def test_a_refused_login_is_not_an_outage(cluster):
    url = make_url(cluster.new_database())
    for wrong in (url.set(password="wrong"), url.set(database="absent")):
        assert_sorted_as(("UNAVAILABLE", 503, "login", True), given := wrong.render_as_string(False), ["SELECT 1"])
        assert "check the URL's user, password and name" in error_of("migrate", "--database-url", given)


def test_a_read_only_postgresql_is_up_but_takes_no_writes(cluster):
    with closing(Database(cluster.new_database())) as database:
        (health := Health(database)).ping()
        assert health.database_takes_writes
        with database.write() as session:
            session.execute(
                text(f"ALTER DATABASE {database.engine.url.database} SET default_transaction_read_only = on")
            )
        database.close()
        health.ping()
        assert (health.database_is_up, health.database_takes_writes) == (True, False)


def test_an_old_sqlite_is_refused_before_anything_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    line = error_of("migrate", "--data-dir", tmp_path)
    assert "needs 3.35 or later; run `pip install pysqlite3`" in line
    assert not list(tmp_path.iterdir())
