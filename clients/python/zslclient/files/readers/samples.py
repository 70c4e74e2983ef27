"""Samples, from a table, from arrays, or from images in folders."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from zslclient.errors import ZslError
from zslclient.files.errors import reading
from zslclient.files.formats import is_table, open_table
from zslclient.files.names import check_name
from zslclient.files.readers.dataset import checked_matrix
from zslclient.files.readers.image_folders import IMAGE_SUFFIXES, read_image_folder
from zslclient.files.readers.rows import digest, read_label_array, read_rows_and_ids
from zslclient.files.readers.splits import SPLITS, validation_notes
from zslclient.files.spooling import spooled
from zslclient.files.tables.cells import Row
from zslclient.files.tables.layout import USUAL_HEADINGS, Layout
from zslclient.files.tables.numbers import VectorReader, total_warnings
from zslclient.files.tables.table import Table

_ARRAYS = (".npy", ".npz", ".mat")


@dataclass(frozen=True, eq=False)
class SampleFile:
    """Each list has an entry for every sample, or is empty if the file has no such thing."""

    path: Path
    content: np.ndarray | list[str]  # features, or else texts or images' paths that are not encoded yet
    labels: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    row_numbers: list[int] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)  # the heading of each role's column
    feature_names: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def place(self, sample: int) -> str:
        if self.row_numbers:
            return f"row {self.row_numbers[sample]}"
        return f"{self.ids[sample]!r}" if self.path.is_dir() else f"entry {sample}"


def is_array_file(path: Path) -> bool:
    if path.suffix.lower() in _ARRAYS:
        return True
    with reading(path):
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(6)
    return start == b"\x93NUMPY" or (start.startswith(b"PK\x03\x04") and not is_table(path))


def read_samples(
    path: Path, layout: Layout, kinds: Sequence[str], feature_names: Sequence[str] = (), labelled: bool = False
) -> SampleFile:
    """Read samples as the first of `kinds` (`text`, `image` or `features`) that the file holds."""
    if is_array_file(path):
        rows, ids = read_rows_and_ids(path)
        return SampleFile(path, rows, ids=ids)
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        with reading(path):
            return _images(path, kinds, labelled)
    with open_table(path, replace(layout, classifier_headings=feature_names), "samples") as table:
        return _from_table(path, table, kinds, feature_names, labelled)


def read_labelled_features(features: Path, labels: Path | None, layout: Layout) -> SampleFile:
    """Read an array of features, and a file with a label for each of its rows, in the same order."""
    rows, ids = read_rows_and_ids(features)
    found = SampleFile(features, rows)
    if labels is not None and labels.suffix.lower() in _ARRAYS:
        found = SampleFile(labels, rows, read_label_array(labels))
    elif labels is not None and labels.suffix.lower() == ".txt":
        found = _label_lines(labels, rows)
    elif labels is not None:
        for keep_blank in (0, len(rows)):  # if labels are too few, blank rows are read as unlabelled samples
            with open_table(labels, layout, "samples") as table:
                found = _from_table(labels, table, [], [], True, keep_blank)
            if len(found.labels) >= len(rows) or found.ids:
                break
    with reading(features):
        checked_matrix(rows, "features", len(found.labels or rows), "label")
    return replace(found, content=rows, ids=found.ids or ids)


def _label_lines(path: Path, rows: np.ndarray) -> SampleFile:
    with reading(path):
        labels = [line.strip() for line in path.read_text("utf-8-sig").split("\n")]
        while len(labels) > len(rows) and not labels[-1]:
            labels.pop()
        has_heading = len(labels) == len(rows) + 1 and labels[0].lower() in USUAL_HEADINGS["label"]
        start = 1 if has_heading else 0
        return SampleFile(path, rows, labels[start:], row_numbers=list(range(1 + start, len(labels) + 1)))


def _from_table(
    path: Path, table: Table, kinds: Sequence[str], feature_names: Sequence[str], labelled: bool, keep_blank: int = 0
) -> SampleFile:
    columns = table.take_named(feature_names)
    label_column, id_column, split_column = map(table.take, ("label", "id", "split"))
    if labelled and label_column is None:
        raise table.missing("label", "name the column of labels with --label-column, or add --split unlabeled")
    raw_column = None if columns else _raw_column(table, kinds)
    if raw_column is None and kinds and not (columns := columns or table.free_columns):
        raise table.missing("text", "add columns of features")
    found, first_use, index, split_words = SampleFile(path, []), dict[str, int](), list[str](), list[str]()

    def recording(rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            found.row_numbers.append(row.number)
            if label_column is not None:
                found.labels.append(table.label(row, label_column))
            if split_column is not None:
                split_words.append(_split_word(table, row, split_column))
                found.splits.append(SPLITS.get(split_words[-1], ""))
            if id_column is not None:
                found.ids.append(_new_id(table, row, id_column, found, first_use))
            elif table.index_column is not None:
                index.append(table.name(row, table.index_column))
            yield row

    numbers, content = VectorReader(table, columns, "text" if "text" in kinds else ""), found.content
    if columns:
        content = spooled(map(numbers.read, recording(table.rows())))
        numbers.finish()
    elif raw_column is not None:
        content = [_raw(table, row, raw_column, path) for row in recording(table.rows())]
    else:
        list(recording(table.rows(keep_blank)))
    if not found.row_numbers:
        raise ZslError("there is no row under the headings; give one for each sample")
    if index and all(index) and len(set(index)) == len(index) and not all(map(str.isdecimal, index)):
        found.ids.extend(index)  # pandas' index serves as ids, unless it only numbers the rows
        table.roles["id"] = "the index"
    notes = [table.describe_columns(path, "features", columns), *validation_notes(split_words)]
    if not isinstance(content, list):
        notes += total_warnings(content, found.row_numbers[-1])
    return replace(found, content=content, roles=table.roles, feature_names=numbers.names, notes=notes)


def _raw_column(table: Table, kinds: Sequence[str]) -> int | None:
    raw_kinds = [kind for kind in kinds if kind != "features"]
    for kind in raw_kinds:
        if (column := table.take(kind)) is not None:
            return column
    if raw_kinds and "features" not in kinds:
        if len(table.headings) == 1:  # the first line may be a text rather than a heading
            raise table.missing(raw_kinds[0], f"put that word on a first line, name it with --{raw_kinds[0]}-column")
        if len(table.free_columns) != 1:
            raise table.missing(raw_kinds[0], f"name it with --{raw_kinds[0]}-column")
        return table.assign(raw_kinds[0], *table.free_columns)
    if not raw_kinds and kinds:
        for kind in ("text", "image"):
            if (column := table.take(kind)) is not None:
                if not table.free_columns:
                    raise ZslError(
                        f"the column {table.roles[kind]!r} holds no numbers; import it with --encoder {kind}"
                    )
                table.unassign(kind, column)
    return None


def _raw(table: Table, row: Row, column: int, path: Path) -> str:
    if not (text := table.text(row, column)):
        raise ZslError(f"{table.place(row, column)} is empty; fill it in, or delete the row")
    if "text" in table.roles:
        return text.replace("\r\n", "\n")
    if not (image := path.parent / text.replace("\\", "/")).is_file():
        raise ZslError(f"{table.place(row, column)} is {text!r:.200}; give an image's path, from the table's folder")
    return str(image)


def _split_word(table: Table, row: Row, column: int) -> str:
    if (text := table.text(row, column).lower()) and text not in SPLITS:
        raise ZslError(f"{table.place(row, column)} is {text!r:.80}; write train, validation, test or unlabeled")
    return text


def _new_id(table: Table, row: Row, column: int, found: SampleFile, first_use: dict[str, int]) -> str:
    if not (sample_id := table.name(row, column)):
        raise ZslError(f"{table.place(row, column)} is empty; give every row an id, or add --ignore-column")
    if (first := first_use.setdefault(sample_id, len(found.ids))) != len(found.ids):
        splits = {found.splits[first] or "train", found.splits[-1] or "train"} if found.splits else set()
        fault = "is in both train and test" if splits == {"train", "test"} else "is there twice"
        raise ZslError(
            f"{table.place(row, column)}: {sample_id!r} {fault}, as row {found.row_numbers[first]} shows; keep one"
        )
    return sample_id


def _images(path: Path, kinds: Sequence[str], labelled: bool) -> SampleFile:
    if "image" not in kinds:
        raise ZslError("images need an encoder; import them into a new classifier with --encoder image-text or image")
    if not path.is_dir():
        path.stat()
        return SampleFile(path, [str(path)], ids=[path.name], roles={"image": ""})
    images, labels, splits, notes = read_image_folder(path, labelled)
    ids = [Path(path.resolve().name, image).as_posix() for image in images]
    for sample_id in ids:
        check_name(sample_id, "a file's path")
    paths = [str(path / image) for image in images]
    return SampleFile(path, paths, labels, ids, splits, roles={"image": ""}, notes=notes)


def ids_of(samples: SampleFile) -> list[str]:
    """Return the file's ids, or make them from a digest and the row numbers, so that a second import replaces them."""
    if samples.ids:
        return samples.ids
    if not isinstance(content := samples.content, list):
        prefix = digest(content)
    else:
        items = [str(Path(image).resolve()) for image in content] if "image" in samples.roles else content
        prefix = hashlib.sha256("\0".join(items).encode(errors="replace")).hexdigest()[:16]
    return [f"{prefix}:{row}" for row in range(len(samples.content))]
