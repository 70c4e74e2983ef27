"""The SDK's `import_files`. The tests of `zsl import` cover the steps that the two share."""

import numpy as np
import pytest

from tests.client.files import refused
from tests.client.tables import class_rows, sample_rows, write_table, write_workbook
from zslclient import encode_samples, import_files


@pytest.fixture
def tables(tmp_path, world):
    classes, samples = (tmp_path / "c.csv", class_rows(world)), (tmp_path / "s.csv", sample_rows(world))
    return {"classes": str(write_table(*classes)), "samples": write_table(*samples)}


def test_tables_arrive_as_they_do_by_command(zsl, client, name, tables):
    progress = []
    summary = import_files(client, name, **tables, on_progress=lambda *counts: progress.append(counts))
    assert (summary.train_rows, summary.test_seen_rows, summary.test_unseen_rows) == (480, 120, 200)
    assert progress[-1] == (800, 800)
    by_command = zsl.json("import", f"{name} by command", "--classes=c.csv", "--samples=s.csv")
    assert vars(summary) == by_command | {"classifier": name}
    assert client.list_samples(name) == client.list_samples(f"{name} by command")


def test_options_say_how_to_read_a_table(client, name, tmp_path):
    (tmp_path / "c.csv").write_text("name~label\nbird~size~note\nowl~1,250~big\n")
    samples = write_workbook(tmp_path / "s.xlsx", April=[["x"]], May=[["id", "label"], ["kind", "x"], ["owl", 3]])
    layout = {"delimiter": "~", "decimal": ",", "header_row": 2, "sheet": "May", "ignore_columns": ["note"]}
    columns = {"name": "bird", "label": "kind"}
    import_files(client, name, classes=tmp_path / "c.csv", samples=samples, split="test", columns=columns, **layout)
    assert [(entry.name, entry.prototype) for entry in client.list_classes(name, with_prototypes=True)] == [
        ("owl", [1.25])
    ]
    assert [(sample.label, sample.split) for sample in client.list_samples(name)] == [("owl", "test")]


def test_an_array_takes_its_labels_from_another_file(client, name, world, tables, tmp_path):
    np.save(tmp_path / "rows.npy", world.features[:3])
    (tmp_path / "labels.txt").write_text("class 02\nclass 00\nclass 02\n")
    import_files(client, name, classes=tables["classes"], samples=tmp_path / "rows.npy", labels=tmp_path / "labels.txt")
    assert [sample.label for sample in client.list_samples(name)] == ["class 02", "class 00", "class 02"]


@pytest.mark.parametrize(("hold_out", "unseen"), [(0.25, 14), (("class 00", "CLASS 02"), 10), ([], 8)])
def test_classes_are_held_out_by_share_or_by_name(client, name, tables, hold_out, unseen):
    import_files(client, name, **tables, hold_out=hold_out)
    assert sum(not entry.seen for entry in client.list_classes(name)) == unseen


def test_texts_are_encoded_and_their_labels_become_classes(client, name, text_model, tmp_path):
    rows = [["text", "label"], ["my card is lost", "cards"], ["what is the rate?", "interest"]]
    progress, samples = [], write_table(tmp_path / "s.csv", rows)
    import_files(client, name, samples=samples, encoder="text", on_progress=lambda *counts: progress.append(counts))
    classifier, classes = client.get_classifier(name), client.list_classes(name, with_prototypes=True)
    assert (classifier.encoder, classifier.train_count, progress) == (f"text:{text_model}", 2, [(2, 2)])
    similarity = np.array([entry.prototype for entry in classes]) @ encode_samples(classifier, ["a new card"])[0]
    assert classes[similarity.argmax()].name == "cards"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": None, "classes": None}, "nothing to import"),
        ({"samples": None, "labels": "labels.txt"}, "labels only beside samples"),
        ({"samples": "absent.csv"}, "absent.csv: No such file"),
        ({"split": "validation"}, "train, test, unlabeled"),
        ({"encoder": ["text", "text"]}, "each kind once"),
        ({"hold_out": 3}, "hold_out is 3"),
        ({"hold_out": "class 00"}, "hold_out is one string"),
        ({"columns": {"category": "label"}}, "columns has the key 'category'"),
        ({"ignore_columns": "id"}, "ignore_columns is one string"),
        ({"delimiter": "tab"}, "delimiter is 'tab'"),
        ({"decimal": "comma"}, "decimal is 'comma'"),
        ({"header_row": 0}, "header_row is 0"),
    ],
)
def test_a_wrong_argument_is_named_and_creates_nothing(client, name, tables, options, message):
    with refused(message):
        import_files(client, name, **tables | options)
    assert name not in [classifier.name for classifier in client.list_classifiers()]
