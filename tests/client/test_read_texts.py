"""Cells that hold a text or a name: lists, coded labels, quote marks and size."""

import csv
import json

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.client.files import CASES, refused
from tests.client.tables import write_table
from zslapi.limits import LONGEST_TEXT
from zslclient.files.readers.labels import read_labels
from zslclient.files.readers.samples import read_samples
from zslclient.files.tables.layout import Layout

LABELS = [label for label in ("plumbing", "electrics", "pests", "rent") for _ in range(5)]
BIRDS = {"_type": "ClassLabel", "names": ["owl", "wren"]}


def read(path, content=None):
    if content is not None:
        path.write_bytes(content.encode())
    return read_samples(path, Layout(), ["text"])


def write_parquet(path, features, **columns):
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), path)
    return path


def test_a_list_of_one_label_is_that_label_and_a_longer_one_is_refused(tmp_path):
    with refused("row 21, column 'label' is a list of 2 values, ['plumbing', 'electrics']", "give one"):
        read(CASES / "list-labels.jsonl")
    single = "".join((CASES / "list-labels.jsonl").read_text().splitlines(True)[:20])
    assert read(tmp_path / "s.jsonl", single).labels == LABELS


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_a_list_of_one_in_any_role(tmp_path, suffix):
    rows = [["text", "label", "id", "split"], [["hoot"], ["owl"], [7], ["test"]], [["trill"], [], [8], []]]
    found = read(write_table(tmp_path / f"s{suffix}", rows))
    assert (found.content, found.labels) == (["hoot", "trill"], ["owl", ""])
    assert (found.ids, found.splits) == (["7", "8"], ["test", ""])


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
@pytest.mark.parametrize("role", ["text", "label", "id", "split"])
@pytest.mark.parametrize(
    ("value", "fault"), [([0, 1, 0], "a list of 3"), ({"en": "owl"}, "a nested value"), ([["owl"]], "a nested value")]
)
def test_several_or_nested_values_in_any_role(tmp_path, suffix, role, value, fault):
    row = {"text": "hoot", "label": "owl", "id": "a", "split": "test", role: value}
    with refused(f"row 1, column '{role}' is {fault}", "give one"):
        read(write_table(tmp_path / f"s{suffix}", [list(row), list(row.values())]))


def test_lists_of_labels_that_were_saved_as_text(tmp_path):
    cells = ["['owl']", '["Cetti\'s warbler"]', "[]", "[other]", "[0, 10]", "'['owl']"]
    path = write_table(tmp_path / "s.csv", [["text", "label"], *(["['a']", cell] for cell in cells)])
    assert read(path).labels == ["owl", "Cetti's warbler", "", "[other]", "[0, 10]", "['owl']"]
    assert read(path).content == ["['a']"] * 6
    for cell in ("['owl', 'wren']", "['owl' 'wren']"):
        with refused("row 2, column 'label' is a list of 2"):
            read(write_table(path, [["text", "label"], ["hoot", cell]]))


def test_bytes_are_read_as_text(tmp_path):
    found = read(write_table(tmp_path / "s.parquet", [["text", "label"], ["ух".encode(), b"owl"]]))
    assert (found.content, found.labels) == (["ух"], ["owl"])
    with refused("row 1, column 'text' holds bytes"):
        read(write_table(tmp_path / "s.parquet", [["text", "label"], [b"\xff\xd8", b"owl"]]))


def test_class_labels_of_hugging_face():
    assert read(CASES / "class-label.parquet").labels == [*LABELS, "", ""]


@pytest.mark.parametrize(
    "feature", [[BIRDS], *({"_type": kind, "feature": BIRDS} for kind in ("Sequence", "List", "LargeList"))]
)
def test_sequences_of_class_labels(tmp_path, feature):
    path = write_parquet(tmp_path / "s.parquet", {"label": feature}, text=list("abcd"), label=[[1], [], [-1], None])
    assert read(path).labels == ["wren", "", "", ""]
    with refused("row 2, column 'label' is a list of 2 values, ['owl', 'wren']"):
        read(write_parquet(path, {"label": feature}, text=["a", "b"], label=[[0], [0, 1]]))


@pytest.mark.parametrize("code", [2, -2])
def test_a_class_label_without_a_name(tmp_path, code):
    with refused(f"row 2, column 'label' is {code}", "no name"):
        read(write_parquet(tmp_path / "s.parquet", {"label": BIRDS}, text=["a", "b"], label=[0, code]))


def test_a_class_label_among_features_stays_a_number(tmp_path):
    path = write_parquet(tmp_path / "s.parquet", {"label": BIRDS, "prey": BIRDS}, label=[0, 1], prey=[1, -1])
    found = read_samples(path, Layout(), ["features"])
    assert (found.labels, found.content.tolist()) == (["owl", "wren"], [[1], [-1]])


def test_a_file_of_labels_follows_the_same_rules(tmp_path):
    path = write_parquet(tmp_path / "l.parquet", {"label": [BIRDS]}, id=["a", "b"], label=[[1], [-1]])
    assert [(row.id, row.label) for row in read_labels(path)[0]] == [("a", "wren")]
    with refused("row 1, column 'label' is a list of 2"):
        read_labels(write_parquet(path, {}, id=["a"], label=[["owl", "wren"]]))


def test_validation_rows_are_test_rows(tmp_path):
    found = read(tmp_path / "s.csv", "text,split\na,train\nb,val\nc,Validation\nd,dev\ne,test\n")
    assert found.splits == ["train", "test", "test", "test", "test"]
    assert found.notes[-1] == "Validation rows, which count as test rows: 3."


def test_a_text_may_start_with_a_quotation():
    found = read(CASES / "leading-quote.tsv")
    assert (found.content[1], found.labels) == ('"Urgent" our toilet will not flush', LABELS)


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_only_quotes_round_a_whole_cell_are_dropped(tmp_path, delimiter):
    content = 'text~label\r\n"No" and "never"~"a~""b"""\r\n"one~two"  ~b\r\n"two\nlines"~c\n"Last" one~d'
    found = read(tmp_path / "s.csv", content.replace('"a~', '"a ').replace("~", delimiter))
    assert found.content == ['"No" and "never"', f"one{delimiter}two", "two\nlines", '"Last" one']
    assert (found.labels, found.row_numbers) == (['a "b"', "b", "c", "d"], [2, 3, 4, 5])


QUOTATIONS = st.just("") | st.text("ab ,", min_size=1, max_size=4).map('"{}"'.format)


@given(st.lists(st.builds("{} a{}".format, QUOTATIONS, st.text('ab ,"', max_size=6)), min_size=1, max_size=5))
def test_texts_survive_a_writer_that_never_quotes(tmp_path_factory, texts):
    content = "text\tlabel\n" + "".join(f"{text}\tx\n" for text in texts)
    assert read(tmp_path_factory.getbasetemp() / "s.tsv", content).content == [text.strip() for text in texts]


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize(
    "rest", ["", "b~x\n" * 3, 'say "b" now~x\n', ("b" * 999 + "~x\n") * 11_000], ids=["end", "rows", "quote", "long"]
)
@pytest.mark.parametrize("row", ['"open~x\n', '"open~"x"\n'])
def test_an_unclosed_quote_is_reported_as_such(tmp_path, delimiter, row, rest):
    with refused("row 3", "close its double quote"):
        read(tmp_path / "s.csv", f"text~label\na~x\n{row}{rest}".replace("~", delimiter))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet"])
def test_a_long_text_is_read_up_to_the_limit(tmp_path, suffix):
    text = ('a "long",\nlong text' * LONGEST_TEXT)[: LONGEST_TEXT - 1] + "."
    rows = [["text", "label"], [text[:149_999] + ".", "x"], [text, "y"]]
    assert read(write_table(tmp_path / f"s{suffix}", rows)).content == [row[0] for row in rows[1:]]
    row = 4 if suffix in (".csv", ".tsv") else 3
    with refused(f"row {row}, column 'text' has 200,001 characters; shorten it to at most 200,000"):
        read(write_table(tmp_path / f"s{suffix}", [*rows, [f"{text}.", "z"]]))


def test_an_endless_cell_is_refused_for_its_size(tmp_path):
    csv.field_size_limit(131_072)  # another library may have raised it
    with refused("row 2 has a cell of over 10,000,000 characters; shorten it"):
        read(tmp_path / "s.csv", f"text,label\n{'a' * 10_000_001},x\n")
