import json

import numpy as np
import pytest

from tests.client.files import read_classes, refused
from zslclient.files.readers.classes import read_class_file
from zslclient.files.tables.layout import Layout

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
        (b'[{"name": "a"}]', "entry 0 is not a name", "write it as"),
        (b'"a"', "not a JSON list or object", "write it as"),
        (b'["a", 7]', "entry 1 is not a name", "write it as"),
        (b'["a", "b", "a"]', "entry 2 repeats 'a'", "a name of its own"),
        (b"[]", "empty", "at least one class"),
        (b'{"a": "a bird", "b": [1]}', "description of class 'b' is not a text", "write it as"),
        (b'{"a": ["0.5", "1e-3"]}', "'a' is not a list of numbers", "its description"),
        (json.dumps({"a": ["a bird"] * 33}).encode(), "'a' has 33 descriptions", "at most 32"),
        pytest.param(b'{"a": "' + b"x" * 200_001 + b'"}', "'a' has 200,001 characters", "200,000", id="long text"),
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


def described(path, content, described=True):
    path.write_bytes(content.encode())
    return read_class_file(path, Layout(), (), described)


@pytest.mark.parametrize("only_descriptions", [True, None])
@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("c.txt", "text\nParis, France\nlabel\n007"),
        ("c.txt", "\ufeff\r\n text \r\nParis, France\r\n\r\nlabel\r\n007\r\n"),
        ("c.csv", 'Class\ntext\n"Paris, France"\nlabel\n007\n'),
        ("c.txt", 'name\ntext\n"Paris, France"\nlabel\n007\n'),
        ("c.json", '["text", "Paris, France", "label", "007"]'),
    ],
)
def test_names_alone(tmp_path, file, content, only_descriptions):
    found = described(tmp_path / file, content, only_descriptions)
    assert (found.names, found.content) == (["text", "Paris, France", "label", "007"], [[]] * 4)
    assert "Warning" not in str(found.notes)


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("c.json", '{"owl": " hunts, at night ", "wren": null}'),
        ("c.txt", 'Our birds\n\nbird,description\nowl,"hunts, at night"\nwren,\n'),
        ("c.txt", "name\tdescription\nowl\thunts, at night\nwren\t\n"),
        ("c.jsonl", '{"name": ["owl"], "description": ["hunts, at night"]}\n{"name": "wren", "description": []}'),
    ],
)
def test_names_with_descriptions(tmp_path, file, content):
    found = described(tmp_path / file, content)
    assert (found.names, found.content) == (["owl", "wren"], [["hunts, at night"], []])


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("c.json", '{"duck": [], "owl": ["hunts", " hoots ", ""], "wren": "sings"}'),
        ("c.csv", "name,description\nduck,\nowl,hunts\nwren,sings\nowl,hoots\n"),
        (
            "c.jsonl",
            '{"name": "duck", "description": null}\n{"name": "owl", "description": ["hunts", "hoots"]}\n'
            '{"name": "wren", "description": "sings"}',
        ),
    ],
)
def test_several_descriptions(tmp_path, file, content):
    found = described(tmp_path / file, content)
    assert (found.names, found.content) == (["duck", "owl", "wren"], [[], ["hunts", "hoots"], ["sings"]])


@pytest.mark.parametrize("rows", ["owl,hunts\nowl,", "owl,\nowl,hunts"])
def test_a_name_is_repeated_only_to_give_another_description(tmp_path, rows):
    with refused("row 3 repeats 'owl' from row 2"):
        described(tmp_path / "c.csv", f"name,description\n{rows}")


def test_commas_on_every_line_are_in_names_unless_attributes_are_wanted(tmp_path):
    assert described(tmp_path / "c.txt", "Paris, France\nRome, Italy").names == ["Paris, France", "Rome, Italy"]
    assert described(tmp_path / "c.txt", "bird,size\nowl,2", None).content.tolist() == [[2]]


@pytest.mark.parametrize("content", ["owl\nwren\n", "owl,hunts at night\nwren,sings\n"])
def test_a_first_name_is_never_lost_in_silence(tmp_path, content):
    found = described(tmp_path / "c.csv", content)
    assert found.names == ["wren"]
    assert found.notes[-1].startswith("Warning: 'owl' in row 1 is read as a heading")


@pytest.mark.parametrize(
    ("content", "words"),
    [("owl\n\nwren\nowl", "row 4 repeats 'owl' from row 1"), (" \n", "the file is empty"), ("a\nb\x00", "row 2 is")],
)
def test_faults_of_a_list_of_names(tmp_path, content, words):
    with refused("c.txt", words):
        described(tmp_path / "c.txt", content)
