"""Deleted and replaced samples leave the database, and give their room back."""

import shutil
import sqlite3
import uuid
from contextlib import closing, suppress
from datetime import timedelta
from itertools import count
from pathlib import Path

import numpy as np
import psycopg
import pytest
from sqlalchemy import event, make_url

from tests.server import data
from tests.server.calls import Calls
from tests.server.data import ROWS, WORLD
from tests.server.harness import Server, refused, until
from tests.server.stored import expire_undo, stored_samples
from zslserver.store.database import Database, sqlite_url
from zslserver.store.samples.chunks import ErasedError
from zslserver.store.samples.snapshots import UNLABELED, Snapshot
from zslserver.store.sweeping.sweeper import sweep
from zslserver.store.tables import Classifier
from zslserver.store.training.queue import open_database

WIDE = 1024  # so that a chunk has 256 rows


@pytest.fixture(scope="module")
def shared_server(new_url):
    """No other file uses its database, so that can be weighed."""
    with Server(new_url(), workers=0) as running:
        yield running


def wide(client):
    return client.create_classifier(data.new_name(), WIDE, 1).name


def new_ids(size):
    return [uuid.uuid4().hex for _ in range(size)]


def features_of(server, name):
    return [sample.features for sample in Calls(server, name).samples(with_features=True)]


def files_of(server):
    return list(Path(make_url(server.url).database).parent.glob("zsl.sqlite3*"))


def is_sqlite(server):
    return server.database.engine.name == "sqlite"


def size_of(server):
    if is_sqlite(server):
        server.sweep()
        return sum(file.stat().st_size for file in files_of(server))
    with psycopg.connect(server.url, autocommit=True) as connection:
        readers = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND backend_xmin IS NOT NULL"
        until(lambda: len(connection.execute(readers).fetchall()) == 1)  # another would keep the dead rows
        connection.execute("VACUUM chunks, samples")  # as the server and autovacuum do, a minute later
        return connection.execute("SELECT pg_database_size(current_database())").fetchone()[0]


def found_in(server, values):
    """Those that are in SQLite's files, or in any of PostgreSQL's rows."""
    if is_sqlite(server):
        everything = b"".join(file.read_bytes() for file in files_of(server))
    else:
        columns = "SELECT data FROM chunks UNION ALL SELECT convert_to(sample_id, 'UTF8') FROM samples"
        everything = b"".join(filter(None, server.query(columns)))
    return [value for value in values if value in everything]


def test_uploads_of_the_same_ids_stop_growing_and_deleting_gives_the_room_back(server, client):
    name, ids, empty, sizes = wide(client), new_ids(1000), size_of(server), []
    for _ in range(4):
        client.upload_samples(name, data.noise(len(ids), WIDE), ids=ids)
        server.erase(name)
        sizes.append(size_of(server) - empty)
    assert stored_samples(server, name) == (2000, 2000)
    assert sizes[-1] < (2.5 if is_sqlite(server) else 3.6) * sizes[0]
    assert client.undo(name).restored_count == 1000
    with refused("FAILED_PRECONDITION", "later imports have replaced too many"):
        client.undo(name)
    client.delete_samples(name, ids)
    server.erase(name)
    assert server.query("SELECT id FROM sample_batches WHERE classifier_id = :id", id=server.id_of(name)) == []
    until(lambda: size_of(server) - empty < sizes[0] / 2)


def test_only_what_is_gone_is_erased_and_only_its_chunks_are_rewritten(server, client):
    name, rows, ids = wide(client), data.noise(602, WIDE), new_ids(602)
    client.upload_samples(name, rows[:600], ids=ids[:600])
    client.upload_samples(name, rows[600:601], ids=ids[7:8])
    client.upload_samples(name, rows[601:], ids=ids[601:])
    client.undo(name)
    client.delete_samples(name, [ids[0], ids[599]])
    of_batch = "SELECT digest FROM blob_chunks JOIN sample_batches USING (blob_id) WHERE classifier_id = :id"
    before = set(server.query(of_batch, id=server.id_of(name)))
    starts = [row[:4].tobytes() for row in rows[[0, 7, 599, 601]]]
    gone = [*starts, ids[0].encode(), ids[599].encode(), ids[601].encode()]
    server.sweep()
    assert found_in(server, gone) == gone  # for the calls in flight
    server.erase(name)
    until(lambda: server.sweep() and found_in(server, gone) == [starts[1]])  # for an undo
    expire_undo(server, name)
    server.erase(name)
    until(lambda: server.sweep() and not found_in(server, gone))
    assert len(before & set(server.query(of_batch, id=server.id_of(name)))) == 2
    assert features_of(server, name) == [row.tobytes() for row in np.delete(rows, [0, 7, 599, 601], axis=0)]


@pytest.mark.sqlite_only
def test_the_sweeper_finds_its_work_and_a_reader_that_it_overtakes_is_told(server, client, monkeypatch):
    name, ids = wide(client), new_ids(300)
    client.upload_samples(name, data.noise(300, WIDE), ids=ids)
    with server.database.read() as session:
        samples = Snapshot.of(session.get_one(Classifier, server.id_of(name)))
        locations = samples.locations(session, UNLABELED)
    client.delete_samples(name, [ids[3], *ids[256:]])
    monkeypatch.setattr("zslserver.store.sweeping.erasing.ERASED_AFTER", timedelta(0))
    until(lambda: server.sweep() and stored_samples(server, name) == (255, 255))
    for position in (3, 299):
        with pytest.raises(ErasedError):
            samples.rows(server.database, locations[[position]])


def test_erasing_may_stop_after_any_transaction(server, client):
    """A kill -9 loses the open transaction, and all that the sweeper had in memory."""

    class Killed(BaseException): ...

    def kill_at_the_second(connection):
        if connection.info.pop("has_written", False) and next(commits) % 2:
            raise Killed

    def note_writes(connection, cursor, statement, *_):
        connection.info["has_written"] = connection.info.get("has_written") or statement.startswith(("DEL", "UPD"))

    name, ids, commits = wide(client), new_ids(300), count()
    for size in (300, 290, 10):
        client.upload_samples(name, data.noise(size, WIDE), ids=ids[:size])
    client.delete_samples(name, ids[5:295:2])
    expire_undo(server, name)
    expected = features_of(server, name)
    noted = "noted_revision = sample_revision, noted_at = '2000-01-01 00:00:00.000000'"
    server.change(f"UPDATE classifiers SET {noted} WHERE name = :name", name=name)
    with closing(Database(server.url)) as database:
        event.listen(database.engine, "before_cursor_execute", note_writes)
        event.listen(database.engine, "commit", kill_at_the_second)
        while True:
            with suppress(Killed):
                sweep(database)
                break
            assert features_of(server, name) == expected
    until(lambda: server.sweep() and stored_samples(server, name) == (len(expected), len(expected)))


@pytest.mark.sqlite_only
def test_versions_are_compared_and_guarded_as_before_their_samples_were_erased(server, client):
    calls, rows = Calls(server, data.create(client)), WORLD.trainval
    features, labels, ids = WORLD.features[rows], list(WORLD.names(rows)), new_ids(len(rows))
    client.upload_samples(calls.name, features[5:], labels[5:], ids=ids[5:])
    calls.train()
    client.upload_samples(calls.name, features, labels[::-1], ids=ids)
    calls.train(unpromoted=True)
    before = calls.ask("CompareVersions", old_version=1, new_version=2)
    client.upload_samples(calls.name, features, labels[::-1], ids=ids)
    expire_undo(server, calls.name)
    server.erase(calls.name)
    assert stored_samples(server, calls.name) == (len(ids), len(ids))
    with Server(server.url, workers=0) as fresh:  # which remembers nothing
        assert Calls(fresh, calls.name).ask("CompareVersions", old_version=1, new_version=2) == before
    assert before.head_to_head.clearly_worse
    assert "clearly worse" in client.get_version(calls.name, calls.train()).notes[-1]


@pytest.mark.sqlite_only
def test_an_undo_does_not_bring_back_what_a_class_learned_from_an_erased_example(server, client, live):
    untaught = live.answers()
    client.add_examples(live.name, "class 01", ROWS[1:2], ids=["a"])
    client.add_examples(live.name, "class 01", ROWS[2:3], ids=["b"])
    client.delete_samples(live.name, ["a"])
    server.erase(live.name)
    client.undo(live.name)
    data.assert_same_answers(live.answers(), untaught)


@pytest.mark.sqlite_only
def test_a_sample_that_an_old_release_left_under_a_deleted_one_does_not_come_back(server, client):
    name = wide(client)
    for _ in range(2):
        client.upload_samples(name, data.noise(2, WIDE), ids=["a", "b"])
    client.delete_samples(name, ["a"])
    first = "SELECT min(id) FROM sample_batches WHERE classifier_id = :id"
    server.change(f"UPDATE samples SET end_revision = NULL WHERE batch_id = ({first})", id=server.id_of(name))
    server.erase(name)
    assert [sample.id for sample in client.list_samples(name)] == ["b"]


def test_samples_are_erased_past_a_damaged_chunk(server, client):
    name, ids = wide(client), new_ids(300)
    client.upload_samples(name, data.noise(300, WIDE), ids=ids)
    server.damage("SELECT blob_id FROM sample_batches WHERE classifier_id = :id", id=server.id_of(name))
    client.delete_samples(name, [ids[0], ids[299]])
    server.erase(name)
    assert stored_samples(server, name)[0] == 298
    client.delete_samples(name, ids[1:256])
    server.erase(name)
    assert stored_samples(server, name) == (43, 43)


def test_a_file_of_an_older_release_shrinks_too(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "golden" / "0.3.0.sqlite3", file := tmp_path / "zsl.sqlite3")
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript("CREATE TABLE junk AS SELECT zeroblob(8000000); DROP TABLE junk")
    with closing(open_database(sqlite_url(tmp_path))) as database:
        sweep(database)
    assert file.stat().st_size < 2_000_000
    with closing(sqlite3.connect(file)) as connection:
        assert connection.execute("PRAGMA auto_vacuum").fetchall() == [(2,)]
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
