"""What a label stands for: former names, with and without the guards, and "none of these"."""

import shutil

import pytest

from tests.server import data
from tests.server.data import ROWS, WORLD, assert_same_answers
from tests.server.harness import refused
from tests.server.storage.test_golden import GOLDEN, NAME
from zslapi.names import NONE_OF_THESE
from zslapi.v1.classifiers_pb2 import ListFormerNamesRequest
from zslclient import ClassChange
from zslserver.store import classifiers, former_names
from zslserver.store.database import Database

PROTOTYPE = WORLD.prototypes[0] + 1


def former(client, name):
    return {entry.name: entry.current_name for entry in client.list_former_names(name)}


def test_a_former_name_follows_its_class_through_renames_merges_and_rollbacks(server, client, live):
    name = live.name
    client.rename_class(name, "class 00", "a")
    client.rename_class(name, "a", "b")
    unmerged = client.get_classifier(name).live_version
    client.remove_classes(name, ["b"], merge_into="class 02")
    client.remove_classes(name, ["class 02"], merge_into="class 03")
    client.rename_class(name, "class 03", "c")
    client.remove_classes(name, ["class 04"])
    assert former(client, name) == dict.fromkeys(["class 00", "a", "b", "class 02", "class 03"], "c") | {"class 04": ""}
    first = server.classifiers.ListFormerNames(ListFormerNamesRequest(classifier=name, page_size=4))
    rest = server.classifiers.ListFormerNames(ListFormerNamesRequest(classifier=name, page_token=first.next_page_token))
    assert [entry.name for entry in (*first.former_names, *rest.former_names)] == list(former(client, name))

    client.register_classes(name, {"a": PROTOTYPE})
    assert "a" not in former(client, name)
    client.rename_class(name, "a", "d")
    assert former(client, name)["a"] == "d"

    client.roll_back_version(name, unmerged)
    client.prune_versions(name, 1)
    server.sweep()
    assert former(client, name) == {"class 00": "b", "c": "class 03", "a": "", "d": ""}
    client.remove_classes(name, ["b"])
    assert former(client, name)["class 00"] == ""


def test_only_the_guards_read_a_former_name_as_its_class(client):
    name = data.create(client)
    client.rename_class(name, "class 00", "renamed")
    client.remove_classes(name, ["class 02"])
    with refused("NOT_FOUND", "'class 00', which is not a class, since it was renamed to 'renamed'"):
        client.upload_samples(name, ROWS[:1], ["class 00"])
    assert client.update_classifier(name, guarded=True).guarded
    assert client.update_classifier(name).guarded

    client.upload_samples(name, ROWS[:2], ["class 00", "class 01"], ids=["a", "b"])
    said = ["'class 00' is a former name, and was read as 'renamed'"]
    assert client.label_samples(name, {"b": "class 00"}).warnings == said
    assert client.add_examples(name, "class 00", ROWS[:1]).warnings == said
    client.add_examples(name, "class 03", ROWS[:1])
    assert client.remove_classes(name, ["class 03"], merge_into="class 00").warnings == said
    assert [sample.label for sample in client.list_samples(name)] == ["renamed"] * 4

    with refused("NOT_FOUND", "it was removed"):
        client.label_samples(name, {"b": "class 02"})
    with refused("NOT_FOUND", "it was merged into 'renamed'"):
        client.remove_classes(name, ["class 03"])
    with refused("ALREADY_EXISTS", "a former name of 'renamed'"):
        client.register_classes(name, {"class 00": PROTOTYPE})
    with refused("INVALID_ARGUMENT", "fit no class"):
        client.register_classes(name, {NONE_OF_THESE: PROTOTYPE})
    client.change_classes(name, [ClassChange("class 00", create=True, prototype=PROTOTYPE, reuse_name=True)])
    assert client.label_samples(name, {"b": "class 00"}).warnings == []


@pytest.mark.sqlite_only
def test_rows_of_no_class_are_listed_as_of_a_removed_one_and_are_in_no_training_or_pool(client, live):
    name, tested = live.name, client.evaluate(live.name).metrics.rows
    client.upload_samples(name, ROWS[:2], [NONE_OF_THESE] * 2, ids=["a", "b"])
    client.upload_samples(name, ROWS[:1], [NONE_OF_THESE], ids=["c"], split="test")
    client.upload_samples(name, ROWS[:2], ids=["d", "unlabelled"])
    client.label_samples(name, {"d": "None of these"})
    client.add_examples(name, NONE_OF_THESE, ROWS[:1], ids=["e"])
    found = client.list_samples(name, label=NONE_OF_THESE)
    assert [(row.id, row.split) for row in found] == [(key, "test" if key == "c" else "train") for key in "abcde"]
    assert {(row.label, row.class_removed, row.none_of_these) for row in found} == {(NONE_OF_THESE, True, True)}
    assert [row.id for row in client.suggest_samples(name).suggestions] == ["unlabelled"]
    assert client.evaluate(name).metrics.rows == tested
    assert_same_answers(live.answers(live.train(), ROWS[5::10]), live.answers(1, ROWS[5::10]))

    retired = [(row.id, row.split) for row in client.list_samples(name, label="class 00")]
    client.remove_classes(name, ["class 00"], merge_into=NONE_OF_THESE)
    assert [(row.id, row.split) for row in client.list_samples(name, label=NONE_OF_THESE)][:-5] == retired
    assert former(client, name) == {"class 00": NONE_OF_THESE}


def test_an_upgrade_finds_the_renames_and_merges_of_earlier_releases(tmp_path):
    shutil.copy(GOLDEN / "0.3.0.sqlite3", tmp_path / "zsl.sqlite3")
    database = Database(f"sqlite:///{tmp_path}/zsl.sqlite3")
    database.migrate()
    with database.read() as session:
        found = former_names.page(session, classifiers.named(session, NAME).id, (0, 0), 100)
    database.close()
    expected = {"class 05": "Fünf", "class 06": "class 04", "class 07": "", "class 02": "Zwei"}
    assert {row.name: successor.name for row, successor in found} == expected
