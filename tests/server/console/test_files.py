"""CSV files as people save them, read by the console's own modules in the browser."""

import csv
import io
import random

import pytest

from tests.fuzzing import damaged, scaled
from tests.server.http.web import Web

ROWS = [["Café, très cher", "billing"], ['He said "no"; twice', "login"], ["one\ntwo", "a|b"]]
_READ = """async (files) => {
  const { contentsOf } = await import("./console/files/contents.js");
  return files.map((bytes) => {
    try {
      const { samples, classes } = contentsOf(new Uint8Array(bytes));
      return samples?.map((row) => [row.text, row.label]) ?? classes.map((row) => [row.name, ...row.descriptions]);
    } catch (error) {
      return error.message;
    }
  });
}"""


@pytest.fixture(scope="module")
def read(tab, shared_server):
    page, _ = tab
    page.goto(f"{Web.of(shared_server).url}/#/new")
    return lambda *files: page.evaluate(
        _READ, [list(file.encode() if isinstance(file, str) else file) for file in files]
    )


def saved(rows=ROWS, headings=("text", "label"), **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows([headings, *rows])
    return file.getvalue()


def test_the_ways_of_saving_one_table_make_no_difference(read):
    files = [
        *(saved(delimiter=delimiter) for delimiter in ",;\t|"),
        *(saved().encode(encoding) for encoding in ("utf-8-sig", "utf-16")),
        ("\ufeff" + saved(delimiter="\t")).encode("utf-16-be"),
        saved(quoting=csv.QUOTE_ALL, lineterminator="\r"),
        saved(lineterminator="\n").strip(),
        "sep=;\r\nTickets of May\r\n\r\n" + saved(delimiter=";") + ";\r\n\r\n",
        saved([[at, label, text, ""] for at, (text, label) in enumerate(ROWS)], ["", " Class ", "TEXT", ""]),
        saved(ROWS[:1]) + saved(ROWS[1:]),
    ]
    assert read(*files) == [ROWS] * len(files)


def test_the_servers_words_for_a_field_become_the_users(tab, read):
    said = {
        "samples.ids row 3 is 'ids[1]', but": "the id in row 5 is 'ids[1]', but",
        'changes[0].new_name is "it\'s"': 'the new name in row 2 is "it\'s"',
        "classes[1] repeats 'a' from classes[0]; keep": "the name in row 3 repeats 'a' from the name in row 2; keep",
        "of 1 of 2 samples.texts (samples.texts[1]), so": "of 1 of 2 texts (the text in row 3), so",
        "classifier.name is empty; list the samples.": "the name is empty; list the samples.",
    }
    script = """async (messages) => {
      const { reworded } = await import("./console/api.js");
      return messages.map((message) => reworded(message, (at) => ` in row ${at + 2}`));
    }"""
    assert tab[0].evaluate(script, list(said)) == list(said.values())


def test_damaged_files_are_read_or_refused_in_the_consoles_own_words(read):
    chance, whole = (
        random.Random(0),
        [saved().encode(), saved(delimiter="\t").encode("utf-16"), b"name;description\na;b"],
    )
    results = read(*(damaged(chance, chance.choice(whole)) for _ in range(scaled(300))))
    refusals = [result for result in results if isinstance(result, str)]
    assert [message for message in refusals if not message.endswith(".")] == []  # as JavaScript's own do not
    assert 30 < len(refusals) < len(results) - 30


def test_any_text_survives(read):
    chance = random.Random(0)
    tables = [
        [["x" + "".join(chance.choices(',;"\t\n |é鳥', k=6)) + "x" for _ in "ab"] for _ in range(4)] for _ in range(80)
    ]
    assert read(*(saved(rows, delimiter=chance.choice(",;\t|")) for rows in tables)) == tables


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("name;description\nbilling;fees, and bills\nlogin;\n", [["billing", "fees, and bills"], ["login"]]),
        ('text,label\n"Urgent" call me,login\n', [['"Urgent" call me', "login"]]),
        ("text\nhello; world\n", [["hello; world", ""]]),
    ],
)
def test_other_shapes(read, file, expected):
    assert read(file) == [expected]


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (saved().encode("cp1252"), '"CSV UTF-8"'),
        (b"PK\x03\x04", "spreadsheet"),
        (" \n", "empty"),
        ("text,label\n", "no rows"),
        ("message,team\nhello,login\n", 'The headings are "message", "team"'),
        ("label,message\nlogin,hello\nbilling,too dear\n", '"message"'),
        ("text,category\nhello,login\n", '"category"'),
        ('text,label\nhello,login\n"open,billing\nnext,login\n', "Row 3 has a cell that opens"),
        ("text,label\nhello, world,login\n", "Row 2 has more cells"),
        ("text,label,text\na,b,c\n", 'Two columns are headed "text"'),
        ("text,label\n,login\n", "Row 2 has no text"),
        ("id,text\n7,a\n7,b\n", 'Rows 2 and 3 both have the id "7"'),
        ("text,label,split\na,b,later\n", 'Row 2 has the split "later"'),
        ("text,label\nhello,\"['login', 'billing']\"\n", "one label"),
    ],
)
def test_a_refusal_names_the_cause(read, file, words):
    (message,) = read(file)
    assert words in message
