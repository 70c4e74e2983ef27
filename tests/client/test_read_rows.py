import os
import pickle

import numpy as np
import pytest

from tests.client.files import refused
from zslclient.files.readers.rows import read_rows_and_ids

ROWS = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4", "u1", "i8"])
@pytest.mark.parametrize("order", "CF")
def test_any_real_type_and_order(tmp_path, dtype, order):
    np.save(tmp_path / "r.npy", ROWS.astype(dtype, order))
    assert read_rows_and_ids(tmp_path / "r.npy")[0].tolist() == ROWS.tolist()


@pytest.mark.parametrize("arrays", [{"arr_0": ROWS}, {"embeddings": ROWS}, {"ids": [7, 8, 9], "features": ROWS}])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_its_features_or_its_only_array(tmp_path, arrays, save):
    save(tmp_path / "r.npz", **arrays)
    assert read_rows_and_ids(tmp_path / "r.npz")[0].tolist() == ROWS.tolist()


def test_an_archive_of_several_arrays_is_not_guessed_at(tmp_path):
    np.savez(tmp_path / "r.npz", X=ROWS, y=[0, 1, 2])
    with refused("no array named 'features' among ['X', 'y']", "rename"):
        read_rows_and_ids(tmp_path / "r.npz")


@pytest.mark.parametrize(("array", "shape"), [(ROWS[0], (1, 4)), (ROWS[:0], (0, 4))])
def test_one_row_or_none(tmp_path, array, shape):
    np.save(tmp_path / "r.npy", array)
    assert read_rows_and_ids(tmp_path / "r.npy")[0].shape == shape


@pytest.mark.parametrize(
    ("array", "cause", "advice"),
    [
        (ROWS.reshape(3, 2, 2), "shape (3, 2, 2)", "give a matrix"),
        (np.float32(1), "shape ()", "give a matrix"),
        (ROWS.astype(str), "values of type <U", "real numbers"),
        (np.zeros(3, [("a", "f4"), ("b", "f4")]), "values of type [('a'", "real numbers"),
        (ROWS.astype(object), "Python objects", "astype(float)"),
    ],
)
def test_arrays_that_are_not_rows(tmp_path, array, cause, advice):
    np.save(tmp_path / "r.npy", array)
    with refused("r.npy: ", cause, advice):
        read_rows_and_ids(tmp_path / "r.npy")


@pytest.mark.parametrize("content", [b"", b"1,2,3\n4,5,6\n", b"PK\x03\x04", b"\x93NUMPY\x01\x00\x04\x00{[]:"])
def test_files_that_are_not_numpy(tmp_path, content):
    (tmp_path / "r.npy").write_bytes(content)
    with refused("r.npy: this is not a whole NumPy file", "numpy.save"):
        read_rows_and_ids(tmp_path / "r.npy")


def test_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "r.npy")
    with refused("r.npy: this is a pipe", "save it to a file"):
        read_rows_and_ids(tmp_path / "r.npy")


def test_a_pickle_is_never_run(tmp_path):
    class Telltale:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "bare.npy").write_bytes(pickle.dumps(Telltale()))
    np.save(tmp_path / "array.npy", np.array([Telltale()]))
    np.savez(tmp_path / "archive.npz", features=np.array([Telltale()]))
    for file in ("bare.npy", "array.npy", "archive.npz"):
        with refused(file):
            read_rows_and_ids(tmp_path / file)
    assert not (tmp_path / "ran").exists()
