from dataclasses import replace

import numpy as np
import pytest
import scipy.io

from tests.client.files import LISTS, assert_holds, write_res101
from tests.worlds import World
from zslclient.files.readers.packs import read_pack
from zslclient.files.readers.xlsa17 import read_xlsa17

AWA2_RANKING = {
    "walrus": -0.0715,
    "dolphin": -0.0633,
    "seal": -0.0311,
    "bat": -0.0289,
    "giraffe": -0.0112,
    "blue+whale": 0.0247,
    "horse": 0.0547,
    "sheep": 0.0851,
    "rat": 0.1053,
    "bobcat": 0.1418,
}


def with_made_up_rows(splits_file, folder, unseen):
    """The published splits, beside a res101.mat in which the classes at the positions `unseen` are the unseen ones."""
    (folder / "att_splits.mat").symlink_to(splits_file)
    splits = scipy.io.loadmat(splits_file)
    seen = np.setdiff1d(np.arange(splits["att"].shape[1]), unseen)
    labels = np.resize(seen, sum(splits[f"{key}_loc"].size for key in LISTS))
    labels[splits["test_unseen_loc"].ravel() - 1] = np.resize(unseen, splits["test_unseen_loc"].size)
    write_res101(folder, np.ones((len(labels), 2)), labels)
    return folder


@pytest.mark.parametrize("source", ["CUB", "FLO"])
def test_a_published_folder_reads_as_its_pack(real_data, tmp_path, source):
    path = real_data / f"{source.lower()}.npz"
    with np.load(path) as arrays:
        expected = World(**{key: arrays[key] for key in World.__annotations__})
    assert_holds(read_pack(path), expected)
    (tmp_path / "att_splits.mat").symlink_to(real_data / "xlsa17" / source / "att_splits.mat")
    write_res101(tmp_path, expected.features, expected.labels)
    if source == "FLO":
        expected = replace(expected, class_names=[f"class_{number}" for number in range(1, 103)])
    assert_holds(read_xlsa17(tmp_path), expected, tolerance=1e-7)


@pytest.mark.parametrize(
    ("source", "first", "shape", "sizes"),
    [
        ("APY", "aeroplane", (32, 64), [5932, 1483, 7924]),
        ("AWA2", "antelope", (50, 85), [23527, 5882, 7913]),
        ("SUN", "abbey", (717, 102), [10320, 2580, 1440]),
    ],
)
def test_the_other_published_splits(real_data, tmp_path, source, first, shape, sizes):
    dataset = read_xlsa17(with_made_up_rows(real_data / "xlsa17" / source / "att_splits.mat", tmp_path, [3, 4]))
    assert (dataset.class_names[0], dataset.prototypes.shape) == (first, shape)
    assert [len(dataset.lists[key]) for key in LISTS] == sizes


@pytest.mark.parametrize(("source", "shape"), [("clinc150", (19_500, 384)), ("banking77", (13_083, 384))])
def test_the_text_packs_share_their_space(real_data, source, shape):
    dataset = read_pack(real_data / f"{source}.npz")
    assert (dataset.features.shape, dataset.shared_space) == (shape, True)


def test_the_hardness_of_awa2(real_data, zsl, name, tmp_path):
    splits_file = real_data / "xlsa17" / "AWA2" / "att_splits.mat"
    names = scipy.io.loadmat(splits_file, squeeze_me=True)["allclasses_names"].tolist()
    zsl.text("import", name, with_made_up_rows(splits_file, tmp_path, [names.index(label) for label in AWA2_RANKING]))
    ranking = {entry["class"]: entry["score"] for entry in zsl.json("hardness", name)}
    assert list(ranking) == list(AWA2_RANKING)
    assert ranking == pytest.approx(AWA2_RANKING, abs=1e-4)
