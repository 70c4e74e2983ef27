import pytest

from tests.client.files import CASES, refused
from zslclient.files.readers.samples import read_samples
from zslclient.files.tables.layout import Layout


@pytest.fixture
def read(tmp_path):
    def read(files, labelled=True):
        for file in files.split():
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / f"{file}.jpg").touch()
        return read_samples(tmp_path, Layout(), ["image"], labelled=labelled)

    return read


def test_top_folders_are_splits():
    found = read_samples(CASES / "split-folders", Layout(), ["image"], labelled=True)
    assert found.labels == ["bars", "bars", "disc", "disc", "wedge", "wedge"] * 2
    assert found.splits == ["train"] * 6 + ["test"] * 6
    assert found.ids[-1] == "split-folders/val/wedge/1.png"
    assert found.notes == ["Folders read as splits: train, val.", "Validation rows, which count as test rows: 6."]


@pytest.mark.parametrize(
    ("files", "labels", "splits"),
    [
        ("Test/a/1 Train/b/1 Valid/c/1", ["a", "b", "c"], ["test", "train", "test"]),
        ("test_set/a/1 training_set/a/deeper/1", ["a", "a"], ["test", "train"]),
        ("train2017/a/1 validation/b/1", ["a", "b"], ["train", "test"]),
        ("1 test/1 train/a/1 unlabeled/may/1", ["", "", "a", ""], ["unlabeled", "test", "train", "unlabeled"]),
        ("train/test/1 train/train/steam/1", ["test", "train"], ["train", "train"]),
        ("bus/red/1 test/1 train/1", ["bus", "test", "train"], []),
        ("train/1", ["train"], []),
    ],
)
def test_arrangements(read, files, labels, splits):
    found = read(files)
    assert (found.labels, found.splits) == (labels, splits)
    assert "Warning" not in str(found.notes)


@pytest.mark.parametrize(
    ("files", "labels", "doubted"),
    [
        ("test/1 train/1", ["test", "train"], "test"),
        ("bus/1 train/steam/1", ["bus", "train"], "train"),
        ("seg_test/a/1 seg_train/a/1", ["seg_test", "seg_train"], "seg_test"),
    ],
)
def test_classes_that_may_be_splits_get_a_warning(read, files, labels, doubted):
    found = read(files)
    assert (found.labels, found.splits) == (labels, [])
    assert found.notes[0].startswith(f"Warning: the folder '{doubted}' is read as a class")


def test_a_stray_folder_among_splits_matters_only_for_labels(read):
    with refused("'train' and 'val' are named as splits, but 'extra' is not", "one folder named train"):
        read("extra/1 train/a/1 val/a/1")
    assert len(read("", labelled=False).content) == 3


def test_images_to_classify_have_no_splits(read):
    assert read("train/a/1 val/a/1", labelled=False).splits == []


def test_a_split_and_a_class_in_it_may_be_links(tmp_path):
    for folder in ("data", "held", "owls"):
        (tmp_path / folder).mkdir()
    (tmp_path / "owls" / "1.jpg").touch()
    (tmp_path / "held" / "owl").symlink_to(tmp_path / "owls")
    (tmp_path / "data" / "val").symlink_to(tmp_path / "held")
    found = read_samples(tmp_path / "data", Layout(), ["image"], labelled=True)
    assert (found.ids, found.labels, found.splits) == (["data/val/owl/1.jpg"], ["owl"], ["test"])
