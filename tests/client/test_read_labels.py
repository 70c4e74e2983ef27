import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.client.files import refused
from tests.client.tables import SUFFIXES, write_table, write_workbook
from zslclient import Suggestion
from zslclient.files.readers.labels import read_labels
from zslclient.files.tables.escaping import escaped, unescaped
from zslclient.files.writers.label_sheet import write_sheet


def read(folder, content):
    (folder / "labels.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    rows, blank = read_labels(folder / "labels.csv")
    return {row.id: row.label for row in rows}, blank


@pytest.mark.parametrize(
    "text",
    [
        'id,label\n007,"Ж, wood"\n8,\n',
        "\ufeffID;Guess;Probability;LABEL\r\n007;x;0,5;Ж, wood\r\n8;x;0,25;\r\n;;;\r\n",
        "label\tid\rЖ, wood\t007\r\t8",
        ' Id , Label \n 007 , "Ж, wood" \n\n8\n',
        "sep=;\nMy labels, March\n\nid;label;\n'007;\u00a0Ж, wood;\nid;label;\n007;Ж, wood;\n8; ;\n",
        "id;label\n007;Ж, wood\n" + "\n" * 20 + "id,label\n",  # headings count only in the first 20 rows
        'id,label,note\n007,"Ж, wood",a;id;label\n8,,\n',
        'id,label,note\n007,"Ж, wood","two\nlines"\n8,,unsure\n',
    ],
)
def test_the_ways_that_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == ({"007": "Ж, wood"}, 1)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".dat"])
def test_every_format_of_table(tmp_path, suffix):
    table = [["ID", "note", "Label"], ["'007", "two\nlines", " Ж, wood"], ["8", "unsure", None], ["9", None, "NA"]]
    rows, blank = read_labels(write_table(tmp_path / f"labels{suffix}", table))
    assert ([(row.id, row.label) for row in rows], blank) == ([("007", "Ж, wood"), ("9", "NA")], 1)


def test_a_workbook_with_a_title_numbers_and_a_second_sheet(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", March=[["My labels"], [], ["id", "label"], [17, 3]], Notes=[["none"]])
    assert [(row.number, row.id, row.label) for row in read_labels(path, "march")[0]] == [(4, "17", "3")]
    with refused("a.xlsx", "--sheet"):
        read_labels(path)
    with refused("a.xlsx", "no row has the headings"):
        read_labels(path, "Notes")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no row has the headings"),
        ("id,class\n1,owl", "no row has the headings"),
        ("id,label,Label\n1,owl,wren", "the heading `id` or `label` is there twice"),
        ("id,guess,label\n1,owl,\n", "no row has an answer"),
        ("id,label\n\n,owl", "row 3 has the label 'owl' but no id"),
        ("id,label\n1,owl\n1,wren", "row 3 labels '1' as 'wren', but row 2 as 'owl'"),
        ("id,label\n1,duck, wood", "row 2 has more cells"),
        ('id,label,note\n1,owl,"unsure\n2,wren,\n', "row 2 has a cell that runs into the next rows"),
        pytest.param('id,label\n1,"' + "x" * 200_001, "row 2, column 'label' has 200,001", id="endless"),
        ("id,label\n1,café".encode("cp1252"), 'save it as "CSV UTF-8"'),
        ("id,label\n1,owl".encode("utf-16"), 'save it as "CSV UTF-8"'),
    ],
)
def test_a_fault_is_named(tmp_path, content, message):
    with refused("labels.csv", message):
        read(tmp_path, content)


def test_text_stays_text_in_a_spreadsheet_and_comes_back(tmp_path):
    risky = ["=1+1", "+1", "-1", "@x", "＝1", "007", "1e3", "TRUE", "MAR1", "'=x", "'t Hooft"]
    plain = ["owl", "Mayfly", "a;=1", 'say "hi", twice', "Ж 鳥"]
    write_sheet(tmp_path / "out.csv", [Suggestion(id=text, guess=text, probability=0.5) for text in risky + plain])
    header, *rows = csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert rows == [[cell, cell, "0.5", ""] for cell in [*(f"'{text}" for text in risky), *plain]]
    with (tmp_path / "filled.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows([header, *([*row[:3], row[1]] for row in rows)])
    assert [(row.id, row.label) for row in read_labels(tmp_path / "filled.csv")[0]] == [(x, x) for x in risky + plain]
    assert read(tmp_path, "id,label\n1,'t Hooft")[0] == {"1": "'t Hooft"}


@given(st.text("'=a0 ", max_size=5) | st.text())
def test_any_text_survives_escaping(text):
    assert unescaped(escaped(text)) == text


def test_an_answer_beside_a_current_label_is_marked(tmp_path):
    (tmp_path / "labels.csv").write_text("id,label,Current Label\n1,owl,wren\n2,owl,\n3,owl")
    assert [row.was_labelled for row in read_labels(tmp_path / "labels.csv")[0]] == [True, False, False]
