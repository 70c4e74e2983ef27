"""Damage stays with the classifier that it hit. `verify` names it, and saves all the rest."""

import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from tests.server import data, raw
from tests.server.data import ROWS, WORLD
from tests.server.harness import Server, error_of, output_of, refused, until
from tests.server.http.web import HTTP_FLAGS, Web
from zslserver.cli import main
from zslserver.errors import CorruptDataError
from zslserver.serving.budget import Budget
from zslserver.serving.registry import Registry
from zslserver.store import classifiers
from zslserver.store.database import Database, sqlite_url
from zslserver.store.samples.snapshots import Snapshot
from zslserver.store.tables import Sample

GOLDEN = Path(__file__).parents[1] / "golden"
PAGE_BYTES = 4096
SOUND = "found no damage"


def findings_in(url):
    result = CliRunner().invoke(main, ["verify", "--database-url", url], catch_exceptions=False)
    assert result.exit_code == (0 if result.stdout.strip() == SOUND else 1), result.output
    return result.stdout


def zero_page(file, offset, page_bytes=PAGE_BYTES):
    with file.open("r+b") as opened:
        opened.seek(offset - offset % page_bytes)
        opened.write(bytes(page_bytes))


@contextmanager
def file_of_chunks(server, request):
    """Stop the server and its database, and give the file in which large values lie."""
    server.kill()
    if server.url.startswith("sqlite"):
        server.database.empty_log()
        server.database.close()
        yield Path(server.database.engine.url.database)
        return
    path = server.query("SELECT pg_relation_filepath(reltoastrelid) FROM pg_class WHERE relname = 'chunks'")[0]
    with server.database.engine.connect() as connection:
        connection.exec_driver_sql("CHECKPOINT")
    with (cluster := request.getfixturevalue("cluster")).crashed():
        yield cluster.folder / "data" / path


def test_a_zeroed_page_in_a_model(new_url, request, tmp_path):
    url, saved, rng = new_url(), new_url(), np.random.default_rng(0)
    with Server(url, workers=0) as server:
        client, rows = server.client, rng.standard_normal((400, 64), np.float32)
        client.create_classifier("hit", 64, data.PROTOTYPE_WIDTH)
        client.register_classes("hit", WORLD.classes())
        client.upload_samples("hit", rows, WORLD.class_names[:8] * 50)
        server.train("hit")
        (core,) = server.query(
            "SELECT data FROM chunks JOIN blob_chunks USING (digest) JOIN models ON core_blob_id = blob_id"
        )
        other, doomed = data.fill(client), data.fill(client)
        server.train(other)
        answers = client.classify(other, ROWS).probabilities
        with file_of_chunks(server, request) as file:
            middle, content = len(core) // 2, file.read_bytes()
            zero_page(file, max(content.find(core[at : at + 32]) for at in (middle, middle + 32)))

    with Server(url, workers=0, flags=HTTP_FLAGS) as server:
        client = server.client
        with refused("DATA_LOSS", "zsl-server verify"):
            client.classify("hit", rows)
        Web.of(server).classify("hit", {"features": rows[:1].tolist()}).refused(500, "data_loss", "zsl-server verify")
        np.testing.assert_array_equal(client.classify(other, ROWS).probabilities, answers)
        assert server.train(other).number == 2
        assert [line for line in findings_in(url).splitlines() if "table" not in line] == [
            "'hit': the live version, 1, is damaged; roll back, or train again in a saved copy"
        ]
        if url.startswith("sqlite"):
            output_of("backup", tmp_path / "backup", "--database-url", url)
            url = f"sqlite:///{tmp_path}/backup"
        output_of("verify", "--database-url", url, "--save-to", saved)
        assert "not empty" in CliRunner().invoke(main, ["verify", "--database-url", url, "--save-to", saved]).stderr

        for name in ("hit", doomed):
            client.delete_classifier(name)
        until(lambda: server.query("SELECT count(*) FROM classifiers") == [1])
        assert "Traceback" not in server.log

    with Server(saved, workers=0) as server:
        np.testing.assert_array_equal(server.client.classify(other, ROWS, version=1).probabilities, answers)
        assert server.train("hit").number == server.client.classify("hit", rows).version == 2
        assert findings_in(saved).strip() == SOUND


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A database with a little of everything."""
    folder = tmp_path_factory.mktemp("recorded")
    shutil.copy(GOLDEN / "0.4.0.sqlite3", folder / "zsl.sqlite3")
    assert "older release" in error_of("verify", "--data-dir", folder)
    output_of("migrate", "--data-dir", folder)
    with closing(sqlite3.connect(folder / "zsl.sqlite3")) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return folder / "zsl.sqlite3"


@pytest.mark.parametrize("table", ["samples", "class_definitions"])
def test_a_saved_copy_is_sound_whatever_was_hit(recorded, tmp_path, table):
    file = Path(shutil.copy(recorded, tmp_path))
    with closing(sqlite3.connect(file)) as connection:
        try:
            query = "SELECT pgoffset, pgsize FROM dbstat WHERE name = ? AND pagetype = 'leaf'"
            pages = connection.execute(query, [table]).fetchall()
        except sqlite3.OperationalError:
            pytest.skip("this SQLite cannot list a table's pages")
        (count,) = connection.execute(f"SELECT count(*) FROM {table}").fetchone()
    zero_page(file, *pages[np.random.default_rng(0).integers(len(pages))])
    assert f"damage in the table {table}" in output_of(
        "verify", "--data-dir", tmp_path, "--save-to", tmp_path / "saved"
    )
    assert findings_in(sqlite_url(tmp_path / "saved")).strip() == SOUND
    with closing(sqlite3.connect(tmp_path / "saved" / "zsl.sqlite3")) as connection:
        assert count / 2 < connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0] < count


def test_a_changed_prototype_is_never_trained_on_and_can_be_mended(server, client):
    name, class_name = data.fill(client), WORLD.class_names[3]
    server.train(name)
    of_class = {"id": server.id_of(name), "name": class_name}
    where = "WHERE classifier_id = :id AND name = :name"
    (stored,) = server.query(f"SELECT prototype FROM class_definitions {where}", **of_class)
    server.change(
        f"UPDATE class_definitions SET prototype = :new {where}", new=bytes([stored[0] ^ 1]) + stored[1:], **of_class
    )
    with refused("ABORTED", class_name, "damaged"):
        server.train(name)
    with refused("DATA_LOSS", class_name, "register --replace"):
        client.rename_class(name, class_name, "a copy with a new checksum")
    with pytest.raises(CorruptDataError, match=class_name):
        Registry(server.database, Budget(1 << 30)).get(name)
    assert [entry.name for entry in client.list_classes(name, with_prototypes=True) if not entry.prototype] == [
        class_name
    ]

    client.replace_prototypes(name, {class_name: WORLD.prototypes[3]})
    client.roll_back_version(name, 1)
    assert server.train(name).number == Registry(server.database, Budget(1 << 30)).get(name).number


@pytest.mark.sqlite_only
def test_a_changed_description_text_or_threshold_is_noticed(server, client, image_text_folder):
    with server.preparing():
        encoder = client.prepare_encoder("image-text", image_text_folder)
    name = raw.live(server, f"image-text:{encoder.model}", {"red": "a red thing", "blue": "a blue thing"})
    client.upload_images(name, [raw.picture("red")], ids=["photo"])
    of_it = {"id": server.id_of(name)}
    batch = "SELECT id FROM sample_batches WHERE classifier_id = :id"
    server.change(f"UPDATE sample_contents SET data = substr(data, 2) WHERE batch_id IN ({batch})", **of_it)
    server.change(
        "UPDATE class_definitions SET descriptions = replace(descriptions, 'red', 'rod') WHERE classifier_id = :id",
        **of_it,
    )
    server.change("""UPDATE versions SET routing = '{"threshold": 0.5}' WHERE classifier_id = :id""", **of_it)
    with refused("DATA_LOSS", "text or image"):
        client.list_samples(name, with_content=True)
    with pytest.raises(CorruptDataError, match="threshold"):
        Registry(server.database, Budget(1 << 30)).get(name)
    found = "\n".join(line for line in findings_in(server.url).splitlines() if name in line)
    assert all(words in found for words in ("classes: 'red';", "the live version, 1,", "upload 1: 'photo';")), found
    client.delete_classifier(name)


@pytest.mark.sqlite_only
def test_a_lost_sample_does_not_give_way_to_the_one_that_it_replaced(new_url, tmp_path):
    with Server(new_url(), workers=0) as server:
        client = server.client
        client.create_classifier("twice", 1, 1)
        client.upload_samples("twice", [[1], [2]], ids=["kept", "lost"])
        client.upload_samples("twice", [[3]], ids=["lost"])
        server.damage("SELECT blob_id FROM sample_batches WHERE revision = 2")
        assert "1 of its samples" in output_of("verify", "--database-url", server.url, "--save-to", tmp_path)
    with closing(Database(sqlite_url(tmp_path))) as saved, saved.read() as session:
        samples = Snapshot.of(classifiers.named(session, "twice"))
        assert session.scalars(samples.select(Sample.sample_id)).all() == ["kept"]
