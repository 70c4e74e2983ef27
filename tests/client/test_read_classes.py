import json

import numpy as np
import pytest

from tests.client.files import refused
from zslclient.files.readers.classes import read_classes

CLASSES = {"Snowy Owl": [1, 0.5, 0], "Ж, é": [-2, 0.25, 100]}


def read(path):
    return {name: vector.tolist() for name, vector in read_classes(path).items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("escaped", [False, True])
def test_json_as_editors_save_it(tmp_path, encoding, escaped):
    (tmp_path / "C.JSON").write_text(json.dumps(CLASSES, indent=2, ensure_ascii=escaped), encoding, newline="\r\n")
    assert read(tmp_path / "C.JSON") == CLASSES


def test_json_booleans_are_attributes(tmp_path):
    (tmp_path / "c.json").write_text('{" owl ": [true, false]}')
    assert read(tmp_path / "c.json") == {"owl": [1, 0]}


@pytest.mark.parametrize(
    ("content", "cause", "advice"),
    [
        (b"\r\n", "the file is empty", "write it as"),
        (b'{"a": [1, 2],\n "b": [1, 2', "ends too soon, at line 2", "close its brackets"),
        (b'```json\n{"a": [1]}\n```', "line 1, column 1, before '```json", "code fence"),
        (b'{"a": [1],\n// birds\n"b": [2]}', "line 2, column 1, before '// birds", "comment"),
        (b'{"a": [1],}', "not JSON at line 1", "trailing comma"),
        (b"{'a': [1]}", "column 2, before \"'a'", "double quotes"),
        ("{“a”: [1]}".encode(), "before '“a”", "straight"),
        (b'{"a": [.5]}', "before '.5", "like 0.5"),
        (b'[{"name": "a"}]', "not a JSON object", "write it as"),
        (b"{}", "empty", "at least one class"),
        (b'{"a": [1], "a ": [2]}', "repeats 'a'", "a name of its own"),
        (b'{"a": {"wings": 1}}', "'a' is not a list of numbers", "write it as"),
        (b'{"a": []}', "'a' is not a list of numbers", "write it as"),
        (b'{"a": [1, "2"]}', "'a', column 1, is \"2\"", "plain number"),
        (b'{"a": [1, null]}', "'a', column 1, is null", "plain number"),
        (b'{"a": [1, NaN]}', "'a', column 1, is NaN", "within"),
        pytest.param(b'{"a": [' + b"9" * 5000 + b"]}", "column 0, is Infinity", "within", id="endless integer"),
        pytest.param(b"[" * 1_000_000, "nested too deeply", "write it as", id="endless nesting"),
        (b'{"a": [1, 2], "b": [1]}', "'b' has 1 values, but 'a' has 2", "same length"),
        (b'{"a": [0, 0]}', "'a' is all zeros", "non-zero"),
        (b'{"caf\xe9": [1]}', "not UTF-8", "save it as UTF-8"),
        (b'{"\\ud800": [1]}', r"'\ud800'", "remove"),
    ],
)
def test_json_faults(tmp_path, content, cause, advice):
    (tmp_path / "c.json").write_bytes(content)
    with refused("c.json: ", cause, advice):
        read_classes(tmp_path / "c.json")


@pytest.mark.parametrize("names", [list(CLASSES), [name.encode() for name in CLASSES]])
def test_npz(tmp_path, names):
    np.savez(tmp_path / "c.npz", class_names=names, prototypes=np.array(list(CLASSES.values()), np.float16))
    assert read(tmp_path / "c.npz") == CLASSES


@pytest.mark.parametrize("shape", [(3,), (1, 3), (3, 1)])
def test_one_class_may_be_a_row_or_a_column(tmp_path, shape):
    np.savez(tmp_path / "c.npz", class_names="owl", prototypes=np.reshape([1, 2, 3], shape))
    assert read(tmp_path / "c.npz") == {"owl": [1, 2, 3]}


def test_other_files(tmp_path):
    with refused("c.doc: this is not a kind of file", "a .json file"):
        read_classes(tmp_path / "c.doc")
    with refused("c.json: No such file", "check the path"):
        read_classes(tmp_path / "c.json")
