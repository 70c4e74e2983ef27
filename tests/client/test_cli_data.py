import json

from tests.client.files import read_classes, write_xlsa17
from zslclient.files.readers.packs import read_pack
from zslclient.files.readers.rows import read_rows_and_ids


def test_import(zsl, name, pack, world, tmp_path):
    assert "Rows: 480 train, 120 seen test, 200 unseen test." in zsl.text("import", name, pack)
    assert zsl.json("import", name, write_xlsa17(tmp_path, world)) == {
        "classifier": name,
        "feature_width": 24,
        "prototype_width": 6,
        "seen_classes": 24,
        "unseen_classes": 8,
        "train_rows": 480,
        "test_seen_rows": 120,
        "test_unseen_rows": 200,
        "notes": [],
        "unlabeled_rows": 0,
        "none_of_these_rows": 0,
        "added_rows": 0,
        "replaced_rows": 800,
        "relabeled_rows": 0,
        "added_classes": [],
        "resolved_names": {},
    }


def test_list(zsl, trained):
    assert [trained, "32", "480", "320", "0", "1"] in zsl.table("list")
    (entry,) = (entry for entry in zsl.json("list") if entry["name"] == trained)
    assert (entry["class_count"], entry["live_version"], entry["shared_space"]) == (32, 1, False)
    assert entry["create_time"].endswith("+00:00")


def test_classes(zsl, trained):
    assert zsl.table("classes", trained)[:2] == [["id", "name", "seen"], ["1", "class", "00", "yes"]]
    assert zsl.json("classes", trained, "--version", 1)[1] == {"id": 2, "name": "class 01", "seen": False}


def test_register_skips_what_is_there(zsl, client, imported, tmp_path):
    (tmp_path / "one.json").write_text(json.dumps({"owl": [0.1] * 6}))
    (tmp_path / "two.json").write_text(json.dumps({"owl": [0.1] * 6, "wren": [1, 2, 3, 4, 5, 6]}))
    (tmp_path / "clash.json").write_text(json.dumps({"heron": [1] * 6, "owl": [0.2] * 6}))
    assert zsl.text("register", imported, "one.json").startswith("Classes registered: 1. Nothing is trained yet.\n")
    done = zsl.json("register", imported, "two.json")
    assert (done["registered"], done["skipped"], done["version"]) == (["wren"], ["owl"], 0)
    assert "'owl', with another prototype" in zsl.failure("register", imported, "clash.json")
    assert [entry.name for entry in client.list_classes(imported)[32:]] == ["owl", "wren"]


def test_delete_in_a_script_needs_yes(zsl, client, name):
    client.create_classifier(name, 1, 1)
    assert "--yes" in zsl.failure("delete", name)
    assert zsl.json("delete", name, "--yes") == {"deleted": name}
    assert name not in [entry.name for entry in client.list_classifiers()]


def test_delete_on_a_terminal_asks(zsl, client, name):
    client.create_classifier(name, 1, 1)
    status, _, screen = zsl.on_terminal("delete", name, typed="n\n")
    assert status == 1
    assert "nothing was deleted" in screen
    assert zsl.on_terminal("delete", name, typed="y\n")[:2] == (0, f"Deleted {name}.\n")


def test_example_writes_files_that_fit_together(zsl, tmp_path):
    files = {key: tmp_path / path for key, path in zsl.json("example", "new/folder").items()}
    dataset, new_class = read_pack(files["pack"]), read_classes(files["new_class"])
    assert (dataset.features.shape, dataset.prototypes.shape) == ((6000, 256), (100, 64))
    assert {name: len(prototype) for name, prototype in new_class.items()} == {"Ж": 64}
    assert "Ж" not in dataset.class_names
    assert read_rows_and_ids(files["new_rows"])[0].shape == (60, 256)
