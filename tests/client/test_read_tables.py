import re
import tracemalloc

import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.client.files import assert_holds, refused
from tests.client.tables import SUFFIXES, assembled, class_rows, sample_rows, write_table, write_workbook
from tests.worlds import make_world
from zslclient import ZslError
from zslclient.files.readers.classes import read_class_file
from zslclient.files.readers.samples import read_samples
from zslclient.files.tables.layout import Layout, folded

WORLD = make_world(classes=4, rows_a_class=5, feature_width=3, prototype_width=2)
CLASSES = "name,wings,size\nSnowy Owl,1,0.5\n007,0,0.25\nNA,1,2.5\nСова,0.5,1\n"
SAMPLES = "id,label,x,y\na,Snowy Owl,0.5,1\nb,007,1.5,2\nc,NA,2.5,-3\nd,,3.5,4\ne,Сова,4.5,5\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@pytest.fixture(scope="module")
def read(folder):
    def read(classes=CLASSES, samples=SAMPLES, **layout):
        for name, content in (("c.csv", classes), ("s.csv", samples)):
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return assembled(folder / "c.csv", folder / "s.csv", **layout)

    return read


def assert_is_the_example(dataset):
    classes = {name: prototype.tolist() for name, prototype in dataset.classes.items()}
    assert classes == {"Snowy Owl": [1, 0.5], "007": [0, 0.25], "NA": [1, 2.5], "Сова": [0.5, 1]}
    assert dataset.features.tolist() == [[0.5, 1], [1.5, 2], [2.5, -3], [3.5, 4], [4.5, 5]]
    assert (dataset.ids, dataset.labels.tolist()) == (list("abcde"), [0, 1, 2, -1, 3])
    assert dataset.lists["unlabeled"].tolist() == [3]


def with_index(text, heading=""):
    return "".join(f"{row - 1 if row else heading},{line}\n" for row, line in enumerate(text.splitlines()))


def with_headings(text, change):
    header, rest = text.split("\n", 1)
    return f"{change(header)}\n{rest}"


# In an order in which any of them can be combined.
SAVING_STYLES = {
    "other case in headings": lambda text: with_headings(text, str.title),
    "pandas' index": with_index,
    "stray spaces": lambda text: text.replace(",", " , "),
    "a trailing delimiter": lambda text: text.replace("\n", ",\n"),
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "a title": lambda text: f"Birds of 2026\n\n{text}",
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "no last line break": str.rstrip,
    "a byte-order mark": lambda text: f"\ufeff{text}",
}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format(tmp_path, suffix):
    classes = write_table(tmp_path / f"c{suffix}", class_rows(WORLD))
    dataset = assembled(classes, write_table(tmp_path / f"s{suffix}", sample_rows(WORLD)))
    assert_holds(dataset, WORLD, tolerance=1e-7)
    assert (dataset.feature_names, dataset.attribute_names) == (["f0", "f1", "f2"], ["a0", "a1"])


@settings(max_examples=150)
@given(st.sets(st.sampled_from(list(SAVING_STYLES))))
def test_styles_of_saving_change_nothing(read, styles):
    texts = CLASSES, SAMPLES
    for name, style in SAVING_STYLES.items():
        texts = [style(text) if name in styles else text for text in texts]
    assert_is_the_example(read(*texts))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: with_index(text, "Unnamed: 0"),
        lambda text: f"Birds, as counted,,\n{text}",
        lambda text: f"sep=;\n{text.replace(',', ';')}",
        lambda text: re.sub(r"(\d)\.(\d+)", r'"\1,\2"', text),
        lambda text: text.replace("\n", "\r"),
        lambda text: "".join(
            f"{at}\t" * bool(at) + line.replace(",", "\t") for at, line in enumerate(text.splitlines(True))
        ),
        lambda text: text.replace("\nNA,", f"\n{text.splitlines()[0]}\nNA,"),
    ],
)
def test_other_styles_of_saving(read, change):
    assert_is_the_example(read(change(CLASSES), change(SAMPLES)))


def test_labels_match_in_any_case_unless_classes_differ_by_it(read):
    assert_is_the_example(read(samples=SAMPLES.replace("Snowy Owl", " snowy  OWL").replace("Сова", "СОВА")))
    assert read("name,a\nowl,1\nOwl,2", "label,x\nOwl,1\nowl,1").labels.tolist() == [1, 0]
    with refused("row 2", "'OWL'", "not a class"):
        read("name,a\nowl,1\nOwl,2", "label,x\nOWL,1")


def test_flags_name_what_cannot_be_guessed(read):
    classes = with_headings(CLASSES, lambda _: "bird,wings,size").replace(",", "~")
    samples = "".join(f"{line},note\n" for line in with_headings(SAMPLES, lambda _: "key,kind,x,y").splitlines())
    columns = {"name": "BIRD", "label": "kind", "id": "key"}
    assert_is_the_example(read(classes, samples.replace(",", "~"), columns=columns, ignored=["note"], delimiter="~"))


@pytest.mark.parametrize(("decimal", "value"), [(",", 1.25), (".", 1250)])
def test_a_comma_that_may_mark_thousands_needs_the_flag(read, decimal, value):
    classes, samples = "name;a\nowl;1", "label;x\nowl;1,250\nowl;7"
    with refused("s.csv", "row 2, column 'x'", "--decimal"):
        read(classes, samples)
    assert read(classes, samples, decimal=decimal).features.tolist() == [[value], [7]]


@pytest.mark.parametrize(
    ("samples", "parts"),
    [
        (SAMPLES.replace("Snowy Owl", "Snowy Olw"), ["row 2, column 'label'", "did you mean 'Snowy Owl'"]),
        (SAMPLES.replace("1.5,2", "1.5"), ["row 3 has 3 cells under 4 headings"]),
        (SAMPLES.replace("1.5,2", "1,5,2"), ["row 3 has 5 cells under 4 headings"]),
        (SAMPLES.replace("2.5", "n/a"), ["row 4, column 'x' is 'n/a'"]),
        (SAMPLES.replace("2.5", ""), ["row 4, column 'x' is empty"]),
        (SAMPLES.replace("2.5", "1e99"), ["row 4, column 'x'", "within"]),
        (SAMPLES.replace("2.5", '"2,5"'), ["row 4, column 'x'", "one mark"]),
        ("label;x\nNA;0,5\nNA;1.200,5", ["row 3, column 'x'", "--decimal"]),
        (SAMPLES.replace("b,007", 'b,"007'), ["row 3", "double quote"]),
        (SAMPLES.replace("b,007", "a,007"), ["row 3, column 'id'", "twice", "row 2"]),
        (SAMPLES.replace("label", "kind"), ["no column 'label'", "--label-column"]),
        (SAMPLES.replace("x,y", "x,X"), ["columns 3 and 4"]),
        ("id,label,split,x\na,NA,train,1\na,NA,Test,2", ["row 3", "both train and test", "row 2"]),
        ("label,split,x\nNA,fold 1,1", ["row 2, column 'split'", "train, validation, test or unlabeled"]),
        ("NA,0.5,1.5\nNA,1,2", ["row 1 holds numbers", "headings above"]),
        ('label,x,y\nNA,"[1, 2]",3', ["column 'x' is a list", "--ignore-column"]),
        ('label\tx\nNA\t"1\nNA\t2"', ["row 2", "runs into the next rows"]),
        ("label,x\nNA,[1 2]\nNA,[1 2", ["row 3, column 'x' is not a list"]),
        ("label,text\nNA,hello", ["--encoder text"]),
        ("label,x\n", ["no row under the headings"]),
        ("", ["there are no rows"]),
        (SAMPLES.encode("utf-16"), ["not UTF-8", "CSV UTF-8"]),
    ],
)
def test_faults_of_samples(read, samples, parts):
    with refused("s.csv", *parts):
        read(samples=samples)


@pytest.mark.parametrize(
    ("classes", "parts"),
    [
        ("name,Snowy Owl,007,NA,Сова\nwings,1,0,1,0.5\nsize,0.5,0.25,2.5,1", ["transpose"]),
        (f"{CLASSES}NA,1,1", ["c.csv", "row 6 repeats 'NA' from row 4"]),
        (f"{CLASSES},1,1", ["c.csv", "row 6, column 'name' is empty"]),
        (f"{CLASSES}bat,0,0", ["c.csv", "'bat' is all zeros"]),
        ("a,b\n1,2", ["c.csv", "--name-column"]),
        ("name,description\nNA,a bird", ["--encoder text"]),
    ],
)
def test_faults_of_classes(read, classes, parts):
    with refused(*parts):
        read(classes)


def test_a_row_of_totals_gets_a_warning(read):
    assert "Warning" not in str(read().notes)
    notes = read(f"{CLASSES}Total,2.5,4.25", f"{SAMPLES}Total,,12.5,9").notes
    assert [note[:14] for note in notes if "total" in note] == ["Warning: row 6", "Warning: row 7"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("my card\nmy rate", "put that word on a first line"),
        ('text\na\n""\nb', "row 3"),
        ("text\na, b\nc", "row 2 has 2"),
    ],
)
def test_no_text_of_a_single_column_is_lost_in_silence(tmp_path, content, words):
    (tmp_path / "t.txt").write_text(content)
    with refused(words):
        read_samples(tmp_path / "t.txt", Layout(), ["text"])


def test_what_pandas_and_numpy_write(read):
    dataset = read("name,0,1\n1,1,0\n2,0,1", ",label,x\nfirst,2.0,[1.  2.5]\nsecond,1.000e+00,[3. 4.]")
    assert (dataset.ids, dataset.labels.tolist()) == (["first", "second"], [1, 0])
    assert dataset.features.tolist() == [[1, 2.5], [3, 4]]


def test_no_column_is_taken_or_left_in_silence(read, folder):
    assert read(samples=SAMPLES.replace("x,y", "path,y")).feature_names == ["path", "y"]
    with refused("--ignore-column is 'wigs'", "did you mean 'wings'"):
        read(ignored=["wigs"])
    assert "1 unused, from 'description'" in read("name,description,count\nNA,a bird,3", "label,x\nNA,1").notes[0]
    with refused("'count'", "--description-column"):
        read_class_file(folder / "c.csv", Layout(), (), None)


def test_what_only_looks_like_another_style(read, tmp_path):
    assert read(samples="id,label,x\n1,NA,5,\n2,NA,6,").features.tolist() == [[5], [6]]
    with refused("'1.10', which is not a class"):
        read("name,a\n1.1,1", "label,x\n1.10,1")
    for content, kind, expected in [
        ('text\tlabel\n"a\n\tb"\tx', "text", ["a\n\tb"]),
        ("text\na\n \nb", "text", ["a", "b"]),
        ("450,550\n1,2", "features", [[1, 2]]),
    ]:
        (tmp_path / "t.txt").write_text(content)
        found = read_samples(tmp_path / "t.txt", Layout(), [kind], ["450", "550"] if kind == "features" else [])
        assert np.array(found.content).tolist() == expected


def test_a_folder_of_images_may_hold_links(tmp_path):
    for folder in ("train/owl", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "1.jpg").touch()
    (tmp_path / "train" / "wren").symlink_to(tmp_path / "elsewhere")
    found = read_samples(tmp_path / "train", Layout(), ["image"])
    assert (found.ids, found.labels) == (["train/owl/1.jpg", "train/wren/1.jpg"], ["owl", "wren"])


def test_equal_rows_in_train_and_test_get_a_warning(read):
    assert "row 2 and row 4" in read(samples="label,split,x\nNA,train,1\nNA,train,2\nNA,test,1").notes[-1]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_features_in_one_column_of_lists(tmp_path, suffix):
    path = write_table(tmp_path / f"s{suffix}", [["embedding", "label"], [[0.5, 1], "a"], [[2, 3], "b"]])
    assert read_samples(path, Layout(), ["features"]).content.tolist() == [[0.5, 1], [2, 3]]


def test_a_workbook_may_hold_both_tables(tmp_path):
    book = write_workbook(
        tmp_path / "b.xlsx", Samples=[["A title"], [], *sample_rows(WORLD)], Classes=class_rows(WORLD)
    )
    assert_holds(assembled(book, book), WORLD, tolerance=1e-7)
    book = write_workbook(tmp_path / "b.xlsx", one=[["name", "a"], [7, 1]], two=[["name", "a"], [8, 1]])
    with refused("['one', 'two']", "--sheet"):
        read_class_file(book, Layout(), (), False)
    assert read_class_file(book, Layout(sheet="Two"), (), False).names == ["8"]


@pytest.mark.parametrize("features", ["f.npy", "f.mat"])
@pytest.mark.parametrize("labels", ["l.txt", "l.csv", "l.npy", "l.mat"])
def test_an_array_with_a_file_of_labels(tmp_path, features, labels):
    names, classes = WORLD.names(slice(None)), write_table(tmp_path / "c.csv", class_rows(WORLD))
    (tmp_path / "l.txt").write_text("\r\n".join([*names, ""]))
    write_table(tmp_path / "l.csv", [["label"], *zip(names)])
    for stem, key, array in (("f", "features", WORLD.features), ("l", "labels", np.array(names))):
        np.save(tmp_path / stem, array)
        scipy.io.savemat(tmp_path / f"{stem}.mat", {key: array})
    dataset = assembled(classes, tmp_path / labels, tmp_path / features)
    assert (dataset.features.tolist(), dataset.labels.tolist()) == (WORLD.features.tolist(), WORLD.labels.tolist())
    np.save(tmp_path / "f.npy", WORLD.features.T)
    with refused("f.npy", "(3, 20)", "transpose"):
        assembled(classes, tmp_path / labels, tmp_path / "f.npy")


def test_an_empty_label_keeps_its_place_beside_an_array(tmp_path):
    np.save(tmp_path / "f.npy", WORLD.features[:3])
    labels = write_table(tmp_path / "l.csv", [["label"], ["class 02"], [""], ["class 01"]])
    dataset = assembled(write_table(tmp_path / "c.csv", class_rows(WORLD)), labels, tmp_path / "f.npy")
    assert dataset.labels.tolist() == [2, -1, 1]


NAMES = st.text(st.characters(categories="LNPS") | st.sampled_from(',;"|'), min_size=1, max_size=10).filter(
    lambda name: name[0] not in "'=#" and "_x" not in name  # a spreadsheet's own escapes
)


@settings(max_examples=100)
@given(st.sampled_from(SUFFIXES), st.lists(NAMES, min_size=1, max_size=5, unique_by=folded), st.integers(0, 99))
def test_any_names_and_numbers_survive(folder, suffix, names, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(len(names), 2)) * 10.0 ** random.integers(-6, 6, (len(names), 2))
    rows = [["name", "a", "b"], *([name, *vector] for name, vector in zip(names, values.tolist(), strict=True))]
    found = read_class_file(write_table(folder / f"c{suffix}", rows), Layout(), (), False)
    assert found.names == names
    np.testing.assert_allclose(found.content, values, rtol=1e-12)


@given(st.sampled_from(",;\t|"), st.lists(st.text('ab ,;|"\n', max_size=8), min_size=1, max_size=5))
def test_any_texts_survive(folder, delimiter, middles):
    texts = [f"a{middle}b" for middle in middles]
    path = write_table(folder / "t.csv", [["text", "label"], *([text, "x"] for text in texts)], delimiter=delimiter)
    assert read_samples(path, Layout(), ["text"]).content == texts


@settings(max_examples=200)
@given(st.sampled_from(SUFFIXES), st.integers(0, 2**32), st.binary(max_size=3), st.integers(0, 9))
def test_a_damaged_table_is_read_or_gets_one_line(folder, suffix, seed, inserted, dropped):
    path = write_table(folder / f"d{suffix}", sample_rows(WORLD))
    content = path.read_bytes()
    at = np.random.default_rng(seed).integers(len(content))
    path.write_bytes(content[:at] + inserted + content[at + dropped :])
    try:
        found = read_samples(path, Layout(), ["features"], labelled=True)
    except ZslError as error:
        assert re.fullmatch(rf".*d{suffix}: .+", str(error))
    else:
        assert len(found.content) == len(found.labels)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_features_are_not_held_in_memory(tmp_path, suffix):
    def peak(rows):
        path = write_table(tmp_path / f"s{suffix}", [[f"f{column}" for column in range(200)], *[[1] * 200] * rows])
        tracemalloc.start()
        assert read_samples(path, Layout(), ["features"]).content.shape == (rows, 200)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(1500) - peak(500) < 1000 * 200 * 4 / 5
