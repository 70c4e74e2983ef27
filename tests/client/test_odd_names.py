"""Names that look like numbers, markup, formulas or syntax stay text."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.client.command import EXECUTABLE, set_flags
from tests.server.data import QUICK_GAUSSIAN
from tests.worlds import make_world
from zslclient import import_dataset

CLASSIFIER = "[red]鳥 /../%s"
NAMES = ["007", "1e3", "NA", "null", "[bold]x[/]", ":owl:", "=1+1", "duck, wood", 'say "hi"', "all", "{0}", "Ж 鳥 🦉"]


@pytest.fixture(scope="module")
def odd_pack(client, tmp_path_factory):
    pack = make_world(classes=len(NAMES)).save(tmp_path_factory.mktemp("odd") / "p.npz", class_names=NAMES)
    import_dataset(client, CLASSIFIER, pack)
    client.train(CLASSIFIER, "gaussian", settings=QUICK_GAUSSIAN)
    return pack


def test_in_json_and_tables(zsl, odd_pack):
    assert [entry["name"] for entry in zsl.json("classes", CLASSIFIER)] == NAMES
    for line, name in zip(zsl.text("evaluate", CLASSIFIER).splitlines()[1 : 1 + len(NAMES)], NAMES, strict=True):
        assert line.startswith(f"{name}  ")


@pytest.mark.parametrize(
    ("scope", "names"),
    [('007, "duck, wood",say "hi"', {"007", "duck, wood", 'say "hi"'}), ('"all"', {"all"})],
)
def test_in_a_scope(zsl, odd_pack, scope, names):
    assert set(zsl.json("classify", CLASSIFIER, odd_pack, "--scope", scope, "--top-k=99")["labels"][0]) == names


def test_where_the_locale_cannot_spell_them(spawned_zsl, odd_pack):
    spawned_zsl.environment["PYTHONIOENCODING"] = "cp1252"
    assert spawned_zsl.json("classes", CLASSIFIER)[-1]["name"] == NAMES[-1]
    assert r"\u0416 \u9ce5" in spawned_zsl.text("classes", CLASSIFIER)


def test_in_a_file_of_classes(zsl, tmp_path, client, name):
    client.create_classifier(name, 1, 1)
    (tmp_path / "c.json").write_text(json.dumps(dict.fromkeys(NAMES, (1,))))
    assert zsl.json("register", name, "c.json")["registered"] == NAMES


def test_in_a_suggested_command_which_also_keeps_the_server(zsl, client, address, pack, tmp_path):
    name = "--it's $(echo ran); *"
    import_dataset(client, name, pack)
    zsl.environment |= {"ZSL_SERVER": "unix:none", "PATH": str(Path(EXECUTABLE).parent)}
    flags = "--method=gaussian", *set_flags(QUICK_GAUSSIAN), "--detach"
    suggestion = zsl.text("--server", address, "train", *flags, "--", name).split("with: ")[1]
    output = subprocess.check_output(suggestion, shell=True, cwd=tmp_path, env=zsl.environment, text=True)
    assert output.startswith("Version 1 is live")


def test_files_name_a_class_in_any_unicode_spelling(zsl, tmp_path, client, name):
    composed, decomposed = "caf\xe9", "cafe\u0301"
    world = make_world(classes=4, rows_a_class=5)
    for first in (decomposed, composed):
        import_dataset(client, name, world.save(tmp_path / "p.npz", class_names=[first, *world.class_names[1:]]))
    (tmp_path / "c.json").write_text(json.dumps({composed: world.prototypes[0].tolist()}))
    assert zsl.json("register", name, "c.json")["skipped"] == [decomposed]
    assert [entry.name for entry in client.list_classes(name)] == [decomposed, *world.class_names[1:]]
    (tmp_path / "c.csv").write_text("name,a\nowl,1\n\u200b,2\n", "utf-8")
    assert r"c.csv: row 3 is '\u200b', which is invisible" in zsl.failure("register", name, "c.csv")
