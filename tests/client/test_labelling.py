import csv

import numpy as np
import pytest

from tests.client.files import refused
from zslclient.files.readers.rows import read_rows_to_upload
from zslclient.workflows.labelling import apply_labels


def test_from_a_file_of_rows_to_their_labels(zsl, client, live, world, tmp_path):
    pool, truth = world.features[world.test_unseen[:40]], world.names(world.test_unseen[:40])
    np.save(tmp_path / "pool.npy", pool)
    ids = zsl.json("upload", live, "pool.npy")["ids"]
    assert [(sample_id.split(":")[0], int(sample_id.split(":")[2])) for sample_id in ids] == [
        ("pool.npy", row) for row in range(40)
    ]

    assert zsl.text("suggest", live, "--count=6", "--out=sheet.csv").endswith(f"zsl label {live} sheet.csv\n")
    assert "may hold answers" in zsl.failure("suggest", live, "--out=sheet.csv")
    sheet = list(csv.DictReader((tmp_path / "sheet.csv").read_text("utf-8-sig").splitlines()))
    assert [row["id"] for row in sheet] == [suggestion.id for suggestion in client.suggest_samples(live, 6).suggestions]
    rows = [ids.index(row["id"]) for row in sheet]
    assert [row["guess"] for row in sheet] == client.classify(live, pool[rows]).labels[:, 0].tolist()

    labels = {ids[row]: truth[row] for row in rows[:5]}
    lines = ["ID;Label", *(f"{sample_id}; {label} " for sample_id, label in labels.items()), f"{ids[rows[5]]};"]
    (tmp_path / "sheet.csv").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    before, done = client.get_version(live).number, zsl.json("label", live, "sheet.csv")
    assert (done["labels"], done["blank"], done["version"]) == (labels, 1, before + 1)
    assert set(done["updated_classes"]) == set(labels.values())

    assert set(zsl.json("upload", live, "pool.npy")["skipped"]) == set(labels)
    assert {sample.id: sample.label for sample in client.list_samples(live, split="train")}.items() >= labels.items()
    assert client.get_classifier(live).unlabeled_count == 35


def test_examples_under_their_own_ids_are_listed_unlabelled_and_deleted(zsl, client, live, world, tmp_path):
    np.savez(tmp_path / "owls.npz", features=world.features[world.labels == 1][:3], ids=["007", "7", "=1+1"])
    assert zsl.text("upload", live, "owls.npz", "--label=class 01").startswith(
        "Examples of class 01 stored: 3. Version"
    )
    assert zsl.text("unlabel", live, "007").endswith("and has updated class 01.\n")
    assert zsl.json("delete-samples", live, "7", "--yes")["updated_classes"] == ["class 01"]
    assert zsl.table("samples", live, "--split=train", "--label=class 01")[1:] == [["=1+1", "train", "class", "01"]]
    assert [(sample.id, sample.label) for sample in client.list_samples(live, split="unlabeled")] == [("007", "")]


@pytest.mark.parametrize(
    ("last_row", "message"),
    [
        ("008,Class 01", ("row 4", "'Class 01'", "did you mean 'class 01'?")),
        ("008,zebra", ("row 4", "'zebra'", "register it")),
        ("8,class 01", ("row 4", "'8'", "not a sample")),
    ],
)
def test_a_wrong_row_is_named_and_nothing_is_labelled(client, live, world, tmp_path, last_row, message):
    client.upload_samples(live, world.features[:2], ids=["007", "008"])
    path = tmp_path / "labels.csv"
    path.write_text(f"id,label\n007,class 00\n\n{last_row}\n")
    with refused(path, *message):
        apply_labels(client, live, path, None)
    assert client.get_classifier(live).unlabeled_count == 2


def test_two_files_of_one_name_share_no_id(tmp_path):
    path, found = tmp_path / " my:rows.npy", []
    for value in (1, 2, 1):
        np.save(path, np.full(4, value))
        found += read_rows_to_upload(path)[1]
    assert found[0] == found[2] != found[1]
    assert found[0].startswith("_my_rows.npy:")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"ids": ["a"]}, "ids has 1 entries"),
        ({"ids": ["a", "a "]}, "ids entry 1 repeats 'a'"),
        ({"features": [[1, 2], [3, np.nan]]}, "row 1, column 1 is NaN"),
        ({"features": np.ones((0, 2))}, "no rows"),
    ],
)
def test_rows_that_cannot_be_stored(tmp_path, arrays, message):
    np.savez(tmp_path / "rows.npz", **{"features": np.ones((2, 2))} | arrays)
    with refused("rows.npz", message):
        read_rows_to_upload(tmp_path / "rows.npz")
