import numpy as np
import pytest

from tests.client.files import assert_holds, refused
from tests.client.tables import assembled, class_rows, sample_rows, write_table
from zslclient.files.readers.packs import read_pack
from zslclient.workflows.importing.holding_out import hold_out
from zslclient.workflows.matching import NameMatcher, distinct

BOTH = ("--classes", "c.csv", "--samples", "s.csv")


@pytest.fixture(autouse=True)
def tables(tmp_path, world):
    return write_table(tmp_path / "c.csv", class_rows(world)), write_table(tmp_path / "s.csv", sample_rows(world))


def reversed_columns(rows):
    return [[heading.upper() for heading in reversed(rows[0])], *(row[::-1] for row in rows[1:])]


def test_tables_go_in_and_a_pack_comes_out(zsl, client, name, world, tmp_path):
    planned = zsl.text("import", name, *BOTH, "--dry-run")
    assert name not in [entry.name for entry in client.list_classifiers()]
    done = zsl.text("import", name, *BOTH)
    assert done.splitlines() == [
        f"Imported into {name}: 24 features a row, 6 values a prototype.",
        "Classes: 24 seen, 8 unseen.",
        "Rows: 480 train, 120 seen test, 200 unseen test.",
        "Columns of c.csv: name 'name'; attributes 'a0' to 'a5'.",
        "Columns of s.csv: label 'label'; id 'id'; split 'split'; features 'f0' to 'f23'.",
    ]
    assert planned == done.replace("Imported", "Would import") + "Nothing was stored.\n"

    zsl.text("pack", name, "out.npz")
    packed = read_pack(tmp_path / "out.npz")
    for key, rows in packed.lists.items():
        assert np.array_equal(packed.features[rows], world.features[getattr(world, key)])
        assert np.array_equal(packed.labels[rows], world.labels[getattr(world, key)])
    assert (packed.class_names, packed.prototypes.tolist()) == (world.class_names, world.prototypes.tolist())


def test_later_files_are_matched_by_heading_and_id(zsl, client, name, world, tmp_path):
    zsl.text("import", name, *BOTH)
    headings, first, *_ = sample_rows(world)
    more = [headings, ["r0", "CLASS 02", *first[2:]], ["new", "", *first[2:]]]
    summary = zsl.json("import", name, "--samples", write_table(tmp_path / "more.xlsx", reversed_columns(more)))
    assert "Samples replaced, having the same ids: 1." in summary["notes"]
    samples = {sample.id: (sample.split, sample.label) for sample in client.list_samples(name)}
    assert (len(samples), samples["r0"], samples["new"]) == (801, ("train", "class 02"), ("unlabeled", ""))

    assert client.train(name, "gaussian", pool="test-unseen").metrics.t1 > 80
    classes = reversed_columns([class_rows(world)[0], ["new", 1, 2, 3, 4, 5, 6]])
    zsl.text("register", name, write_table(tmp_path / "new.tsv", classes))
    assert list(client.list_classes(name, with_prototypes=True)[-1].prototype) == [1, 2, 3, 4, 5, 6]
    result = zsl.json("classify", name, write_table(tmp_path / "r.parquet", reversed_columns(sample_rows(world))))
    assert result["labels"] == client.classify(name, world.features).labels.tolist()
    assert result["ids"][:2] == ["r0", "r1"]
    assert "no column 'f23'" in zsl.failure("classify", name, write_table(tmp_path / "r.csv", [headings[:-1], first]))


def test_a_file_without_ids_adds_nothing_the_second_time(zsl, client, name):
    for _ in range(2):
        zsl.text("import", name, *BOTH, "--ignore-column", "id", "--hold-out", "class 00, class 02")
    classifier = client.get_classifier(name)
    assert (classifier.train_count, classifier.test_count) == (440, 360)


def test_ids_that_meet_again_lose_no_sample_and_no_label(zsl, client, name, world, tmp_path):
    zsl.text("import", name, *BOTH)
    before, (headings, first, second, *_) = client.list_samples(name), sample_rows(world)
    write_table(
        tmp_path / "other.csv", [headings, *([sample_id, first[1], "test", *first[3:]] for sample_id in ("r0", "r2"))]
    )
    assert "'r2' would be in both train and test" in zsl.failure("import", name, "--samples", "other.csv")
    write_table(tmp_path / "bare.csv", [["id", *headings[3:]], ["r0", *second[3:]]])
    assert "both train and unlabeled" in zsl.failure("import", name, "--samples", "bare.csv", "--split", "unlabeled")
    write_table(tmp_path / "bare.csv", [["id", *headings[3:]], ["r0", *first[3:]]])
    assert "left as they are: 1." in zsl.text("import", name, "--samples", "bare.csv", "--split", "unlabeled")
    assert client.list_samples(name) == before
    write_table(tmp_path / "moved.csv", [headings, ["r0", first[1], "test", *first[3:]]])
    zsl.text("import", name, "--samples", "moved.csv")
    assert client.get_classifier(name).train_count == 479


def test_a_fault_in_the_last_row_stores_nothing(zsl, client, name, world, tmp_path):
    write_table(tmp_path / "s.csv", [*sample_rows(world), ["last", "class 3", "train", *[0] * 24]])
    assert "s.csv: row 802, column 'label', has the label 'class 3'" in zsl.failure("import", name, *BOTH)
    assert name not in [entry.name for entry in client.list_classifiers()]


@pytest.mark.parametrize(("choice", "count"), [("0.25", 6), ("50%", 12), ("0.001", 1), ('Class 00,"class 04"', 2)])
def test_held_out_classes_keep_no_training_row(tables, world, choice, count):
    whole = assembled(*tables)
    split = hold_out(whole, choice)
    trained, seen_tested, held = (
        set(split.labels[split.lists[key]]) for key in ("trainval", "test_seen", "test_unseen")
    )
    assert (len(held), trained & held, trained) == (8 + count, set(), seen_tested)
    assert sorted(np.concatenate(list(split.lists.values()))) == list(range(800))
    assert_holds(whole, world)


def test_the_order_of_rows_does_not_choose_the_classes(tables, world, tmp_path):
    def held(classes):
        dataset = hold_out(assembled(classes, tables[1]), "0.3")
        return {dataset.class_names[label] for label in dataset.labels[dataset.lists["test_unseen"]]}

    headings, *rows = class_rows(world)
    assert held(tables[0]) == held(write_table(tmp_path / "other.csv", [headings, *rows[::-1]]))


@pytest.mark.parametrize(
    ("choice", "words"), [("clas 00", "did you mean 'class 00'"), ("3", "0.25"), ("0.99", "fewer")]
)
def test_wrong_choices_to_hold_out(tables, choice, words):
    with refused("--hold-out", words):
        hold_out(assembled(*tables), choice)


def test_an_accent_matches_however_it_is_stored():
    composed, decomposed = "caf\u00e9", "cafe\u0301"
    assert NameMatcher(["cafe", composed]).position(decomposed) == 1
    assert distinct([decomposed, composed, composed]) == [composed]
