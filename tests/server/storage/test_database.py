import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from sqlalchemy import inspect, text

import zslmigrations
from tests.server.harness import failure_of, until
from zslserver.service.classifiers import delete_classifier
from zslserver.store import classes, classifiers, former_names
from zslserver.store.database import Database
from zslserver.store.samples.snapshots import Snapshot
from zslserver.store.tables import Classifier, Job, Sample, Table, Version
from zslserver.store.training import jobs
from zslserver.store.training.queue import open_database
from zslserver.values import NO_KEY


def test_the_migrations_make_the_tables_that_the_code_declares(url):
    with closing(Database(url)) as database:
        database.migrate()
        database.migrate()
        with database.read() as session:
            options = {"compare_type": True, "compare_server_default": True}
            context = MigrationContext.configure(session.connection(), opts=options)
            assert compare_metadata(context, Table.metadata) == []


def test_the_migrations_match_where_alembic_cannot_compare(new_url):
    """Alembic overlooks primary keys, the conditions of partial indexes, and SQLite's AUTOINCREMENT."""

    def described(database):
        with database.read() as session:
            found = inspect(session.connection())
            parts = [[found.get_pk_constraint(name), *found.get_indexes(name)] for name in Table.metadata.tables]
            for part in (part for table_parts in parts for part in table_parts):
                part["dialect_options"] = {key: str(value) for key, value in part.get("dialect_options", {}).items()}
            if database.url.startswith("sqlite"):
                fresh_ids = "SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%' ORDER BY name"
                parts.append(session.scalars(text(fresh_ids)).all())
            return parts

    with closing(Database(new_url())) as migrated, closing(Database(new_url())) as declared:
        migrated.migrate()
        Table.metadata.create_all(declared.engine)
        assert described(migrated) == described(declared)


def upgrade_and_insert(database, revision, insertions):
    with database.write() as session:
        config = Config(attributes={"connection": session.connection()})
        config.set_main_option("script_location", str(Path(zslmigrations.__file__).parent))
        command.upgrade(config, revision)
        for rows in insertions:
            session.execute(text(f"INSERT INTO {rows}"))


def test_the_first_schema_is_upgraded_with_its_rows(url):
    """The golden databases show this only for SQLite."""
    first_rows = [
        "classifiers VALUES (1, 'birds', 1, 1, false, '[]', '[]', '', 2, 2, 1, 2, 1, 1, '{}', '2026-01-01')",
        "blobs VALUES (1, 1, NULL)",
        "sample_batches VALUES (1, 1, 1, 1, 1024)",
        "samples VALUES (1, 0, 1, 'an id', 'train', 1, false)",
        "jobs VALUES (7, 1, 1, 1, '{}', 'succeeded', 1, 1, 0, NULL, '', 1, '2026-01-01', NULL, NULL)",
        "models VALUES (1, 1, 7, 1, '{}', '[]')",
        "versions VALUES (1, 1, 1, 1, 1, 0, NULL, '2026-01-01'), (1, 2, 1, 2, 2, 1, NULL, '2026-01-01')",
    ]
    rows_of_a_merge = [
        "class_definitions (classifier_id, class_id, name, prototype, first_revision, end_revision) "
        "VALUES (1, 1, 'crow', '', 1, NULL), (1, 2, 'rook', '', 2, 3)",
        "samples (batch_id, position, classifier_id, split, class_id, test_unseen, first_revision, end_revision) "
        "VALUES (1, 1, 1, 'train', 2, false, 2, 3), (1, 1, 1, 'train', 1, false, 3, NULL)",
        "versions (classifier_id, number, model_id, class_revision, class_count, unseen_count, cause, created_at) "
        "VALUES (1, 3, 1, 3, 1, 0, 'merged rook', '2026-01-01')",
    ]
    with closing(Database(url)) as database:
        upgrade_and_insert(database, "0001", first_rows)
        upgrade_and_insert(database, "0003", rows_of_a_merge)
        database.migrate()
        with database.read() as session:
            snapshot = Snapshot.of(classifiers.named(session, "birds"))
            assert session.execute(snapshot.select(Sample.sample_id, Sample.class_id)).all() == [("an id", 1)]
            assert session.get_one(Job, 7).unpromoted is False
            causes = [session.get_one(Version, (1, number)).cause for number in (1, 2)]
            assert causes == ["trained by job 7", "added classes"]
            assert former_names.find(session, 1, ["crow", "rook"]) == {"rook": (1, "crow", True)}
            (crow,) = classes.page(session, 1, 3)
            assert crow.checksum is not None
            assert classes.is_sound(crow)


def test_a_database_from_a_newer_release_is_refused_untouched(url):
    with closing(Database(url)) as database:
        with database.write() as session:
            session.execute(text("CREATE TABLE alembic_version (version_num TEXT)"))
            session.execute(text("INSERT INTO alembic_version VALUES ('9999')"))
        line = failure_of("serve", "--listen", "127.0.0.1:0", "--database-url", url)
        assert "schema 9999" in line
        assert "upgrade zslengine" in line
        found = inspect(database.engine)
        assert found.get_table_names() == ["alembic_version"]
        assert "dbos" not in found.get_schema_names()


def test_a_new_sqlite_file_that_another_process_has_locked_is_waited_for(tmp_path):
    path = tmp_path / "zsl.sqlite3"
    with closing(sqlite3.connect(path, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        release = threading.Timer(0.5, other.commit)
        release.start()
        with closing(Database(f"sqlite:///{path}")) as database, database.read() as session:
            assert session.scalar(text("PRAGMA journal_mode")) == "wal"
        release.join()


def test_deleting_a_classifier_cannot_deadlock_with_its_job(cluster):
    def delete():
        backend = Mock(database=database)
        delete_classifier(backend, "birds", NO_KEY)
        return backend.queue.withdraw.call_args.args[0]

    def someone_waits():
        with database.read() as session:
            return session.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted"))

    with closing(open_database(cluster.new_database())) as database, ThreadPoolExecutor(1) as pool:
        with database.write() as session:
            columns = {"feature_width": 1, "prototype_width": 1, "feature_names": [], "attribute_names": []}
            classifier = Classifier(name="birds", shared_space=False, encoder="", **columns)
            classifiers.add(session, classifier)
            attempt = jobs.begin_attempt(session, jobs.create(session, classifier, {}), worker_id="", cause="")
        with database.write() as session:
            attempt.job(session)
            deleting = pool.submit(delete)
            until(someone_waits)
            session.execute(text("SELECT id FROM classifiers FOR KEY SHARE NOWAIT"))  # as storing a model does
        assert deleting.result() == [attempt.job_id]
