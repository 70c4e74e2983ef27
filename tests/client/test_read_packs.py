import numpy as np
import pytest

from tests.client.files import assert_holds, changed, refused, write_pack
from tests.worlds import make_world
from zslclient.files.readers.packs import read_pack

W = make_world()
ROWS = np.arange(len(W.labels))

SAME = {
    "as documented": {},
    "float64": {"features": W.features.astype(float), "prototypes": W.prototypes.astype(float)},
    "big-endian": {"features": W.features.astype(">f4"), "labels": W.labels.astype(">i2")},
    "Fortran order": {"features": np.asfortranarray(W.features), "prototypes": np.asfortranarray(W.prototypes)},
    "byte names": {"class_names": np.array(W.class_names, "S")},
    "padded names": {"class_names": [f" {name}\r\n" for name in W.class_names]},
    "byte names with a BOM": {"class_names": np.strings.encode(["\ufeffclass 00", *W.class_names[1:]], "utf-8")},
    "columns": {key: np.array(vars(W)[key])[:, None] for key in ("labels", "class_names", "trainval", "test_seen")},
    "float indexes": {"labels": W.labels.astype(float), "trainval": W.trainval.astype(float)},
    "text labels": {"labels": W.names(ROWS)},
    "byte labels": {"labels": np.array(W.names(ROWS), "S")},
    "masks": {"trainval": np.isin(ROWS, W.trainval), "test_unseen": np.isin(ROWS, W.test_unseen)},
    "an ignored pickle": {"remarks": np.array([{"by": "me"}])},
}

REFUSED = {
    "transposed features": ({"features": W.features.T}, "features has shape (24, 800)", "transpose it"),
    "transposed prototypes": ({"prototypes": W.prototypes.T}, "prototypes has shape (6, 32)", "transpose it"),
    "a row short": ({"features": W.features[1:]}, "the label count is 800", "one row for each label"),
    "images": ({"features": W.features.reshape(800, 4, 6)}, "(800, 4, 6)", "give a matrix"),
    "complex": ({"features": W.features + 0j}, "features holds values of type complex", "real numbers"),
    "NaN": ({"features": changed(W.features, (7, 3), np.nan)}, "features row 7, column 3 is NaN", "finite"),
    "beyond float32": ({"features": changed(W.features.astype(float), (1, 2), 1e300)}, "column 2 is 1e+300", "within"),
    "zero prototype": ({"prototypes": changed(W.prototypes, 5, 0)}, "'class 05' is all zeros", "non-zero"),
    "labels from 1": ({"labels": W.labels + 1}, "labels entry 31 is 32", "counts from 0"),
    "negative label": ({"labels": changed(W.labels, 4, -1)}, "labels entry 4 is -1", "from 0 to 31"),
    "fractional label": ({"labels": W.labels + 0.5}, "labels entry 0 is 0.5", "whole numbers"),
    "one-hot labels": ({"labels": np.eye(32)[W.labels]}, "labels has shape (800, 32)", "plain list"),
    "unknown label": ({"labels": changed(W.names(ROWS), 9, "owl")}, "labels entry 9 is 'owl'", "add it"),
    "rows from 1": ({"test_seen": W.test_seen + 1}, "test_seen entry", "is 800", "counts from 0"),
    "row in two lists": ({"test_seen": [0]}, "row 0 is in both trainval and test_seen", "keep it in one"),
    "mask of integers": ({"trainval": np.isin(ROWS, W.trainval) * 1}, "trainval lists row 0 twice", "booleans"),
    "short mask": ({"trainval": [True, False]}, "a mask of 2 values", "each of the 800 rows"),
    "repeated name": ({"class_names": changed(W.class_names, 3, "class 01")}, "entry 3 repeats 'class 01'", "own"),
    "empty name": ({"class_names": changed(W.class_names, 3, " ")}, "entry 3 has an empty name", "give"),
    "tab in a name": ({"class_names": changed(W.class_names, 3, "a\tb")}, r"entry 3 is 'a\tb'", "remove"),
    "long name": ({"class_names": ["x" * 257, *W.class_names[1:]]}, "257 characters", "shorten"),
    "Latin-1 names": ({"class_names": np.array([b"caf\xe9"] * 32)}, "not UTF-8", "save it as text"),
    "pickled names": ({"class_names": np.array(W.class_names, object)}, "class_names holds Python objects", "astype"),
    "misnamed": ({"features": None, "X": W.features}, "no array named 'features'", "'X'", "rename"),
    "no training list": ({"trainval": None}, "no array named 'trainval'", "add it"),
    "flag as text": ({"shared_space": "False"}, "shared_space is not a boolean", "True or False"),
}


@pytest.mark.parametrize("form", SAME)
def test_other_forms_read_the_same(tmp_path, form):
    assert_holds(read_pack(write_pack(tmp_path / "p.npz", W, **SAME[form])), W)


@pytest.mark.parametrize("fault", REFUSED)
def test_a_fault_is_named_with_its_file_and_advice(tmp_path, fault):
    changes, *message = REFUSED[fault]
    with refused("p.npz: ", *message):
        read_pack(write_pack(tmp_path / "p.npz", W, **changes))


def test_float16(tmp_path):
    assert_holds(read_pack(W.save(tmp_path / "p.npz", features=W.features.astype(np.float16))), W, tolerance=1e-3)


def test_the_test_lists_are_optional(tmp_path):
    lists = read_pack(write_pack(tmp_path / "p.npz", W, test_seen=None, test_unseen=[])).lists
    assert [len(rows) for rows in lists.values()] == [480, 0, 0]


@pytest.mark.parametrize(("flag", "expected"), [(None, False), (False, False), (True, True), ([1], True)])
def test_shared_space_is_declared_not_guessed(tmp_path, flag, expected):
    pack = write_pack(tmp_path / "p.npz", make_world(feature_width=6), shared_space=flag)
    assert read_pack(pack).shared_space is expected


def test_files_of_another_kind(tmp_path):
    np.save(tmp_path / "rows.npy", W.features)
    with refused("one array", "give an .npz pack"):
        read_pack(tmp_path / "rows.npy")
    with refused("one MATLAB file", "give the folder"):
        read_pack(tmp_path / "res101.mat")
    with refused("absent.npz: No such file", "check the path"):
        read_pack(tmp_path / "absent.npz")
