"""The review loop through `zsl`, with texts and photographs."""

import csv
import io
import shlex

import pytest
from PIL import Image

from tests.client.models import write_pictures
from tests.encoders.tiny_models import COLOURS
from zslclient import create_from_names

FRAMES = ["{} at home", "please come, {}", "{} again", "help: {}", "since Monday {}", "{} in flat 4", "urgent, {}"]
TOPICS = {"plumbing": "the tap is leaking", "pests": "there are mice", "electrics": "the socket has no power"}
NEW_TOPIC = "someone parked a car in my parking space"
HOSTILE = '=HYPERLINK("x");-1 the tap\x1b[2J is\nleaking, £5'


def texts_on(topic):
    return [frame.format(topic) for frame in FRAMES]


def rows_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"))))


def save(path, rows, encoding="utf-8", delimiter=","):
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture
def repairs(client, name, text_model):
    create_from_names(client, name, TOPICS.keys(), encoder="text")
    return name


def test_a_discovered_group_is_accepted_by_the_command_that_is_shown(zsl, client, repairs):
    assert "zsl upload" in zsl.text("discover", repairs)
    pool = [text for topic in (NEW_TOPIC, *TOPICS.values()) for text in texts_on(topic)]
    client.upload_texts(repairs, pool, ids=[f"-{row}" for row in range(len(pool))])
    group = zsl.json("discover", repairs)[0]
    assert sorted(group["ids"]) == [f"-{row}" for row in range(len(FRAMES))]
    assert "parking" in group["terms"]
    assert "urgent" not in group["terms"]
    lines = zsl.text("discover", repairs, "--count=1").splitlines()
    assert sum(NEW_TOPIC in line for line in lines) == 5
    _, *command, _ = shlex.split(lines[7].removeprefix("   To add it: "))
    assert zsl.text(*command, "topic 4").startswith("Added topic 4, with 7 rows. Version 2 is live.")
    assert client.classify_texts(repairs, ["a van is parked in my spot"]).labels.tolist() == [["topic 4"]]
    assert "no group" in zsl.failure(*command, "topic 5")
    zsl.text("undo", repairs)
    assert zsl.json("discover", repairs)[0]["ids"] == group["ids"]


def test_a_sheet_shows_each_text_as_text_and_reads_back(zsl, client, repairs, tmp_path):
    client.upload_texts(repairs, [HOSTILE], ids=["007"])
    shown = zsl.text("suggest", repairs, "--out=sheet.csv")
    assert r"the tap\x1b[2J is leaking" in shown
    assert zsl.json("suggest", repairs)["suggestions"][0]["text"] == HOSTILE
    (row,) = rows_of(tmp_path / "sheet.csv")
    assert list(row) == ["id", "guess", "probability", "label", "text"]
    assert row["text"] == r"""'=HYPERLINK("x");'-1 the tap\x1b[2J is leaking, £5"""
    save(tmp_path / "sheet.csv", [row | {"label": "plumbing"}], "cp1252", ";")
    assert zsl.json("label", repairs, "sheet.csv")["labels"] == {"007": "plumbing"}


def test_wrong_labels_and_mistakes_show_their_texts(zsl, client, repairs, tmp_path):
    for label, topic in TOPICS.items():
        client.upload_texts(repairs, texts_on(topic), [label] * len(FRAMES))
    wrong = {"a": "my tap leaks", "b": "mice are here", "c": "no power in the socket"}
    client.upload_texts(repairs, wrong.values(), ["pests", "electrics", "plumbing"], ids=wrong, split="test")
    assert "pests, mistaken for plumbing (1):\n  - my tap leaks\n" in zsl.text("evaluate", repairs, "--mistakes")
    assert [entry["text"] for entry in zsl.json("mistakes", repairs, "--guess=pests")] == ["mice are here"]

    assert "Labels that look wrong: 3, of 24" in zsl.text("suggest", repairs, "--wrong", "--out=sheet.csv")
    rows = {row["id"]: row for row in rows_of(tmp_path / "sheet.csv")}
    assert {sample_id: row["text"] for sample_id, row in rows.items()} == wrong
    answers = {"a": rows["a"]["guess"], "b": rows["b"]["current_label"], "c": ""}
    save(tmp_path / "sheet.csv", [row | {"label": answers[sample_id]} for sample_id, row in rows.items()])
    assert zsl.json("label", repairs, "sheet.csv")["labels"] == {"a": "plumbing", "b": "electrics"}
    assert [entry["id"] for entry in zsl.json("suggest", repairs, "--wrong")["suggestions"]] == ["c"]
    zsl.text("confirm", repairs, "c")
    assert zsl.json("suggest", repairs, "--wrong")["total_count"] == 0


def test_a_sheet_of_photographs_has_them_beside_it(zsl, client, name, colour_model, tmp_path):
    create_from_names(client, name, COLOURS.keys(), encoder=f"image-text:{colour_model}")
    pictures = write_pictures(tmp_path / "pictures")
    client.upload_images(name, pictures, ids=list(map(str, pictures)))
    zsl.json("suggest", name, "--count=4", "--out=sheet.csv")
    rows = rows_of(tmp_path / "sheet.csv")
    assert [row["image"] for row in rows] == [f"sheet-images/row-000{number}.jpg" for number in range(2, 6)]
    for row in rows:
        with Image.open(tmp_path / row["image"]) as copy, Image.open(row["id"].lstrip("'")) as original:
            assert copy.resize((1, 1)).getpixel((0, 0)) == pytest.approx(
                original.resize((1, 1)).getpixel((0, 0)), abs=8
            )
    (tmp_path / "sheet.csv").unlink()
    assert "sheet-images exists" in zsl.failure("suggest", name, "--out=sheet.csv")
    assert not (tmp_path / "sheet.csv").exists()
    assert zsl.json("discover", name)[0]["terms"] == []
    assert all(example.image for example in client.discover_groups(name).groups[0].examples)
