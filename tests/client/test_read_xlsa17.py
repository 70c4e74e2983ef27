import os
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse

from tests.client.files import assert_holds, changed, refused, write_xlsa17
from tests.worlds import make_world
from zslclient.files.formats.matlab import read_matlab
from zslclient.files.readers.xlsa17 import read_xlsa17

W = make_world()

SAME = {
    "as published": {},
    "compressed": {"compressed": True},
    "single precision": {"features": W.features.T, "att": W.prototypes.T},
    "sparse": {"features": scipy.sparse.csc_array(W.features.T.astype(float))},
    "rows of doubles": {"labels": W.labels + 1.0, "trainval_loc": W.trainval + 1.0},
    "names in a row": {"allclasses_names": np.array(W.class_names, object)},
    "names as a padded matrix": {"allclasses_names": ["class 00   ", *W.class_names[1:]]},
}

REFUSED = {
    "transposed features": ({"features": W.features}, "res101.mat: features has shape (800, 24)", "transpose it"),
    "transposed att": ({"att": W.prototypes}, "att_splits.mat: att has shape (32, 6)", "transpose it"),
    "a column short": ({"features": W.features[1:].T}, "(24, 799)", "one column for each label"),
    "NaN": ({"features": changed(W.features.T, (3, 7), np.nan)}, "features row 4, column 8 is NaN", "finite"),
    "labels from 0": ({"labels": W.labels}, "res101.mat: labels entry 1 is 0", "counts from 1"),
    "rows from 0": ({"trainval_loc": W.trainval}, "att_splits.mat: trainval_loc entry 1 is 0", "counts from 1"),
    "row in two lists": ({"test_seen_loc": [1]}, "row 1 is in both trainval_loc and test_seen_loc", "keep it in one"),
    "no list": ({"test_unseen_loc": None}, "att_splits.mat: there is no array named 'test_unseen_loc'", "add it"),
    "text for numbers": ({"att": "see the paper"}, "att holds values of type", "real numbers"),
    "zero prototype": ({"att": changed(W.prototypes, 2, 0).T}, "'class 02' is all zeros", "non-zero"),
}


@pytest.mark.parametrize("form", SAME)
def test_other_forms_read_the_same(tmp_path, form):
    assert_holds(read_xlsa17(write_xlsa17(tmp_path, W, **SAME[form])), W)


@pytest.mark.parametrize("fault", REFUSED)
def test_a_fault_is_named_with_its_file_and_advice(tmp_path, fault):
    changes, *message = REFUSED[fault]
    with refused(*message):
        read_xlsa17(write_xlsa17(tmp_path, W, **changes))


def test_nameless_classes_are_numbered_as_the_labels_are(tmp_path):
    dataset = read_xlsa17(write_xlsa17(tmp_path, W, allclasses_names=None))
    assert dataset.class_names == [f"class_{number}" for number in range(1, 33)]


def test_transposed_attributes_are_noticed_without_names(tmp_path):
    wide = make_world(classes=8, prototype_width=20)
    with refused("att has shape (8, 20)", "transpose it"):
        read_xlsa17(write_xlsa17(tmp_path, wide, allclasses_names=None, att=wide.prototypes))


@pytest.mark.parametrize("file", ["res101.mat", "att_splits.mat"])
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("share", [0, 0.001, 0.5])
def test_a_truncated_file(tmp_path, file, compressed, share):
    path = write_xlsa17(tmp_path, W, compressed) / file
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with refused(file, "not a whole MATLAB file", "again"):
        read_xlsa17(tmp_path)


def rewrite_as_7_3(path):
    """As MATLAB lays it out: matrices transposed, and a cell array as references to rows of UTF-16."""
    arrays = {key: value for key, value in scipy.io.loadmat(path).items() if not key.startswith("__")}
    with h5py.File(path, "w", userblock_size=512) as file:
        for key, value in arrays.items():
            if value.dtype != object:
                file[key] = value.T
                continue
            cells = file.create_dataset(key, value.T.shape, h5py.ref_dtype)
            cells.attrs["MATLAB_class"] = np.bytes_("cell")
            for at, (name,) in enumerate(value.ravel()):
                text = file.create_dataset(f"#refs#/{at}", data=np.frombuffer(name.encode("utf-16-le"), "<u2")[:, None])
                text.attrs["MATLAB_class"], cells[0, at] = np.bytes_("char"), text.ref
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def test_version_7_3(tmp_path):
    world = replace(W, class_names=["Сова", *W.class_names[1:]])
    for path in write_xlsa17(tmp_path, world).iterdir():
        rewrite_as_7_3(path)
    assert_holds(read_xlsa17(tmp_path), world)
    os.truncate(tmp_path / "res101.mat", 1000)
    with refused("res101.mat", "not a whole MATLAB file"):
        read_xlsa17(tmp_path)


def test_both_versions_as_matlab_itself_wrote_them():
    folder = Path(scipy.io.matlab.__file__).parent / "tests" / "data"
    if not folder.is_dir():
        pytest.skip("needs SciPy's own test files")
    for file in ("testdouble_7.4_GLNX86.mat", "testhdf5_7.4_GLNX86.mat"):
        np.testing.assert_allclose(read_matlab(folder / file)["testdouble"], [np.arange(9) * np.pi / 4])


def test_a_missing_file(tmp_path):
    (write_xlsa17(tmp_path, W) / "res101.mat").unlink()
    with refused("has no res101.mat", "both"):
        read_xlsa17(tmp_path)
