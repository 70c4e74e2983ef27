"""Whatever a file holds, it is read into something that can be sent, or refused in one line."""

import datetime
import decimal
import io
import json
import random
import struct
import zlib
from itertools import chain

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import scipy.io
import scipy.sparse

from tests.client.files import write_xlsa17
from tests.client.tables import SUFFIXES, class_rows, sample_rows, write_table
from tests.fuzzing import damaged, scaled, with_damaged_member
from tests.worlds import make_world
from zslclient import ZslError
from zslclient.files.formats.matlab import read_matlab
from zslclient.files.readers.classes import read_class_file
from zslclient.files.readers.labels import read_labels
from zslclient.files.readers.packs import read_pack
from zslclient.files.readers.rows import read_label_array, read_rows_to_upload
from zslclient.files.readers.samples import ids_of, read_samples
from zslclient.files.readers.xlsa17 import read_xlsa17
from zslclient.files.tables.layout import Layout
from zslclient.transport.raw_rows import RawRows
from zslclient.workflows.sample_files import rows_in

# A warning would be a second line for the user to read.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning", "error::SyntaxWarning")

TINY = make_world(classes=4, rows_a_class=5, feature_width=3, prototype_width=2)
TEXTS = [["id", "text", "label"], *([f"r{row}", f'Say "hi", {row}', f"café {row % 2}"] for row in range(4))]
TABLES = [class_rows(TINY), sample_rows(TINY)[:5], TEXTS, [["name", "description"], ["owl", "a bird"], ["bat", ""]]]
TEXT_CELLS = ["", " ", "\u200b", "1,5", "1.234,5", "1e999", "nan", "²", "٣", "1_0", "9" * 5000, "[", "[]", "[1, null]"]
TEXT_CELLS += ["['\\N{x}']", "['\\d']", "['\\ud800']", "[[1], 2]", "'=1", "label", "x" * 300, "a\nb", "train", "-"]
JSON_CELLS = [*TEXT_CELLS, "\ud800", "\0", None, True, 10**400, 1e308, float("nan"), [], [[]], ["a", 1], {}, {"a": 1}]
TYPED_CELLS = [b"\xff", b"1", decimal.Decimal("1.5"), datetime.date.max, datetime.timedelta(1), [1.0], [None], {"a": 1}]
TYPED_CELLS += [["a"], [b"\xff"], np.float16(1), float("inf"), True, None, 2**63 - 1]
ARRAYS = [np.empty((0, 0)), np.empty((2, 0)), np.array(1.0), np.array("a"), np.ones((2, 2, 2)), np.array([1j])]
ARRAYS += [np.zeros(2, "i4,i4"), np.zeros(2, "M8[s]"), np.array([b"\xff"] * 4), np.array([*"abc", "\ud800"])]
ARRAYS += [
    np.full(4, 0x110000, "<u4").view("<U1"),
    np.full((20, 3), np.nan),
    np.full(20, 1e300),
    np.full(20, 2**64 - 1),
    np.full((4, 2), 1e4, np.float16),
]


def classes(path, described=None):
    found = read_class_file(path, Layout(), (), described)
    assert len(found.names) == len(found.content) == len(set(found.names))
    is_described = isinstance(found.content, list)
    return found.names, RawRows.of_texts(chain(*found.content)) if is_described else found.content


def samples(path, kind="features"):
    found = read_samples(path, Layout(), [kind], labelled=True)
    assert len(found.labels) in (0, len(found.content))
    return found.labels, ids_of(found), rows_in(found)


def data_set(read):
    return lambda path: [getattr(found, key) for found in [read(path)] for key in ("class_names", "features")]


TABLE_READERS = [classes, lambda path: classes(path, True), samples, lambda path: samples(path, "text")]
TABLE_READERS += [lambda path: [[row.id, row.label] for row in read_labels(path)[0]]]
ARRAY_READERS = [classes, data_set(read_pack), read_rows_to_upload, read_label_array]


def check_can_be_sent(value):
    if isinstance(value, np.ndarray):
        assert np.isfinite(value.astype(np.float32)).all()
    elif isinstance(value, RawRows):
        value.check()
    elif isinstance(value, str):
        value.encode()
    else:
        for item in value:
            check_can_be_sent(item)


def outcomes(path, readers):
    """Return whether each reader took the file."""
    taken = []
    for read in readers:
        try:
            check_can_be_sent(read(path))
            taken.append(True)
        except ZslError as error:
            assert len(str(error).splitlines()) == 1 and len(str(error)) < 2000, ascii(error)[:300]
            taken.append(False)
    return taken


def fuzz(path, wholes, readers, count):
    chance, taken = random.Random(0), []
    for _ in range(scaled(count)):
        whole = chance.choice(wholes)
        damage = with_damaged_member if whole.startswith(b"PK") and chance.random() < 0.8 else damaged
        path.write_bytes(damage(chance, whole))
        taken += outcomes(path, readers)
    assert any(taken) and not all(taken)


def saved(save, *unnamed, **named):
    save(file := io.BytesIO(), *unnamed, **named)
    return file.getvalue()


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".txt"])
def test_damaged_tables(tmp_path, suffix):
    path = tmp_path / f"table{suffix}"
    fuzz(path, [write_table(path, rows).read_bytes() for rows in TABLES], TABLE_READERS, 40)


def test_damaged_json(tmp_path):
    wholes = [["owl", "bat"], {"owl": "a bird", "bat": ["no", "bird"]}, {"owl": [1, 0.5], "bat": [2, -1e3]}]
    fuzz(tmp_path / "classes.json", [json.dumps(whole).encode() for whole in wholes], [classes], 200)


def test_damaged_numpy_files(tmp_path):
    fuzz(tmp_path / "a.npy", [saved(np.save, TINY.features), saved(np.save, ["a", "b"])], ARRAY_READERS, 50)
    wholes = [saved(np.savez, **vars(TINY)), saved(np.savez, features=np.ones((2, 2)), ids=["a", "b"])]
    fuzz(tmp_path / "a.npz", wholes, ARRAY_READERS, 50)


@pytest.mark.parametrize("compressed", [True, False])
def test_damaged_matlab_files(tmp_path, compressed):
    whole = (write_xlsa17(tmp_path, TINY, compressed=compressed) / "att_splits.mat").read_bytes()
    readers = [classes, read_rows_to_upload, data_set(lambda path: read_xlsa17(path.parent))]
    fuzz(tmp_path / "att_splits.mat", [whole], readers, 50)


def test_a_damaged_type_in_a_large_compressed_matlab_variable(tmp_path):
    """SciPy would look the type up before it reached the checksum, and crash."""
    whole, doubles = saved(scipy.io.savemat, {"a": np.ones((300, 300))}), struct.pack("<II", 9, 8 * 300 * 300)
    stream = zlib.compress(whole[128:], level=0).replace(doubles, struct.pack("<II", 0, 8))
    (tmp_path / "a.mat").write_bytes(whole[:128] + struct.pack("<II", 15, len(stream)) + stream)
    assert outcomes(tmp_path / "a.mat", [read_rows_to_upload]) == [False]


@pytest.mark.parametrize(
    ("value", "old", "new"),
    [
        pytest.param(np.ones((2, 2)), (9, 32), (0, 32), id="type"),
        pytest.param(np.ones((2, 2)), (6, 0), (0x806, 0), id="complex flag"),
        pytest.param("hi", (5, 8), (0x10005, 8), id="shape of a text"),
        pytest.param(scipy.sparse.eye(2, format="csc"), (1, 2), (1 << 30, 0), id="sparse columns"),
    ],
)
def test_uncompressed_matlab_variables_that_would_crash_scipy(tmp_path, value, old, new):
    whole = saved(scipy.io.savemat, {"a": value, "b": value})
    (tmp_path / "a.mat").write_bytes(whole.replace(struct.pack("<II", *old), struct.pack("<II", *new), 1))
    with pytest.raises(ZslError, match="not a whole MATLAB file"):
        read_matlab(tmp_path / "a.mat")


def with_odd_cells(chance, cells):
    rows = [list(row) for row in chance.choice(TABLES)]
    for _ in range(chance.randint(1, 2)):
        row = chance.choice(rows)
        row[chance.randrange(len(row))] = chance.choice(TEXT_CELLS if row is rows[0] else cells)
    return rows


def test_odd_cells(tmp_path):
    chance = random.Random(0)
    for _ in range(scaled(60)):
        outcomes(write_table(tmp_path / "t.csv", with_odd_cells(chance, TEXT_CELLS)), TABLE_READERS)
        headings, *rows = with_odd_cells(chance, JSON_CELLS)
        lines = (json.dumps(dict(zip(headings, row, strict=True))) for row in rows)
        (tmp_path / "t.jsonl").write_text("\n".join(lines))
        outcomes(tmp_path / "t.jsonl", TABLE_READERS)
        headings, *rows = chance.choice(TABLES)
        columns = dict(zip(headings, map(list, zip(*rows, strict=True)), strict=True))
        columns[chance.choice(headings)] = [chance.choice(TYPED_CELLS)] * len(rows)
        pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "t.parquet")
        outcomes(tmp_path / "t.parquet", TABLE_READERS)


def test_odd_arrays(tmp_path):
    for array in ARRAYS:
        np.save(tmp_path / "a.npy", array)
        outcomes(tmp_path / "a.npy", ARRAY_READERS)
        for key in [*vars(TINY), "ids"]:
            outcomes(TINY.save(tmp_path / "a.npz", **{key: array}), ARRAY_READERS)
