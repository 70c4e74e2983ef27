"""A file of classes: a table, a list of names, JSON, an `.npz` with a pack's class arrays, or an `att_splits.mat`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from zslapi.limits import MOST_CLASSES, MOST_DESCRIPTIONS_A_CLASS
from zslclient.errors import ZslError
from zslclient.files.errors import reading
from zslclient.files.formats import is_table, open_table
from zslclient.files.formats.npy import Arrays, open_numpy, required, texts_of
from zslclient.files.names import check_new_name, checked_names
from zslclient.files.readers.class_json import read_class_json
from zslclient.files.readers.dataset import check_prototypes, checked_matrix
from zslclient.files.readers.xlsa17 import read_attributes
from zslclient.files.tables.cells import Row, text_of
from zslclient.files.tables.headers import FIRST_ROWS
from zslclient.files.tables.layout import USUAL_HEADINGS, Layout, folded
from zslclient.files.tables.numbers import VectorReader, total_warnings
from zslclient.files.tables.table import Table

_FORMS = "give a table, a .txt of names, a .json file, or an .npz with class_names and prototypes"
_CLASS_HEADINGS = {*USUAL_HEADINGS["name"], *USUAL_HEADINGS["description"]}


@dataclass(frozen=True, eq=False)
class ClassFile:
    names: list[str]
    content: np.ndarray | list[list[str]]  # prototypes, or each class's descriptions, of which it may have none
    attribute_names: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        for name, words in zip(self.names, self.content, strict=True) if isinstance(self.content, list) else ():
            if len(words) > MOST_DESCRIPTIONS_A_CLASS:
                raise ZslError(
                    f"class {name!r} has {len(words)} descriptions; "
                    f"give at most {MOST_DESCRIPTIONS_A_CLASS}, and the rest as samples"
                )


def class_arrays(arrays: Arrays) -> tuple[list[str], np.ndarray]:
    names = checked_names(texts_of(required(arrays, "class_names"), "class_names"), "class_names")
    prototypes = required(arrays, "prototypes")
    if len(names) == 1 and prototypes.size in prototypes.shape:  # a lone vector may be a row or a column
        prototypes = prototypes.reshape(1, prototypes.size)
    check_prototypes(names, checked_matrix(prototypes, "prototypes", len(names), "class"))
    return names, prototypes


def read_class_file(path: Path, layout: Layout, attribute_names: Sequence[str], described: bool | None) -> ClassFile:
    """Read classes with descriptions if `described`, with attributes if not, or with either if it is None."""
    with reading(path):
        if path.suffix.lower() == ".json":
            return ClassFile(*read_class_json(path))
        if path.suffix.lower() == ".txt" and (listed := _from_lines(path, layout, described)):
            return listed
    if is_table(path):
        return _from_table(path, layout, attribute_names, described)
    if path.suffix.lower() == ".mat":
        return ClassFile(*read_attributes(path))
    if path.suffix.lower() != ".npz":
        raise ZslError(f"{path}: this is not a kind of file that holds classes; {_FORMS}")
    with open_numpy(path) as arrays:
        if isinstance(arrays, np.ndarray):
            raise ZslError(f"this is one array; {_FORMS}")
        return ClassFile(*class_arrays(arrays))


def _from_lines(path: Path, layout: Layout, described: bool | None) -> ClassFile | None:
    """Read a name from each line, commas and all. Return None if the file is a table."""
    if layout.delimiter or layout.header_row or layout.columns.keys() & {"name", "description"} or path.is_fifo():
        return None
    numbered = enumerate(path.read_text("utf-8-sig").split("\n"), 1)
    if not (lines := [(number, line.strip()) for number, line in numbered if line.strip()]):
        raise ZslError("the file is empty; give a class's name on each line")
    cells = [re.split("[,;|]", line) for _, line in lines[:FIRST_ROWS]]
    has_headings = any(len(row) > 1 and _CLASS_HEADINGS & {folded(cell).strip('"') for cell in row} for row in cells)
    if has_headings or any("\t" in line for _, line in lines) or (len(cells[0]) > 1 and not described):
        return None
    if folded(lines[0][1]).strip('"') in USUAL_HEADINGS["name"]:
        return None
    first_use = dict[str, int]()
    for number, name in lines:
        _add_name(first_use, name, number)
    note = f"Names in {path.name}: one a line, from {lines[0][1]!r}. If that is a heading, add --header-row 1."
    return ClassFile(list(first_use), [[] for _ in lines], notes=[note])


def _add_name(first_use: dict[str, int], name: str, row_number: int) -> None:
    check_new_name(name, f"row {row_number}")
    if first_use.setdefault(name, row_number) != row_number:
        raise ZslError(f"row {row_number} repeats {name!r} from row {first_use[name]}; keep one of them")
    if len(first_use) > MOST_CLASSES:
        raise ZslError(f"there are more than {MOST_CLASSES} classes, which no classifier holds; give fewer")


def _from_table(path: Path, layout: Layout, attribute_names: Sequence[str], described: bool | None) -> ClassFile:
    with open_table(path, replace(layout, classifier_headings=attribute_names), "classes") as table:
        rows = table.rows()
        if (first := next(rows, None)) is None:
            raise ZslError("there is no row under the headings; give one for each class")
        columns = table.take_named(attribute_names)
        name_column, description_column = table.take("name"), table.take("description")
        table.leave_out("id")
        is_headed = name_column is not None or description_column is not None or layout.header_row
        if name_column is None:
            name_column = table.assign("name", _unheaded_names(table, first))
        columns = columns or ([] if described else table.free_columns)
        if columns and description_column is not None:
            if described is None:
                raise ZslError(
                    f"there are descriptions, and other columns such as {table.headings[columns[0]]!r:.80}; choose the "
                    "descriptions with --description-column, or leave them out with --ignore-column"
                )
            table.unassign("description", description_column)
        numbers = VectorReader(table, columns, "description" if described is None else "")
        first_use, vectors, descriptions = dict[str, int](), list[Any](), dict[str, list[str]]()
        for row in chain([first], rows):
            if not (name := table.name(row, name_column)):
                raise ZslError(f"{table.place(row, name_column)} is empty; give each class a name")
            words = [] if columns or description_column is None else table.texts(row, description_column)
            if not (words and descriptions.get(name)):  # a class may have a row for each of its descriptions
                _add_name(first_use, name, row.number)
            descriptions.setdefault(name, []).extend(words)
            if columns:
                vectors.append(numbers.read(row))
        numbers.finish()
        names, notes = list(first_use), [table.describe_columns(path, "attributes", columns)]
        if not columns:
            if table.header_row and not is_headed:
                notes.append(
                    f"Warning: {table.headings[name_column]!r:.80} in row {table.header_row} is read as a heading; "
                    "if it is a class, put the heading `name` above it, and if it is a title, set --header-row."
                )
            if several := [name for name in names if len(descriptions[name]) > 1]:
                notes.append(f"Classes with several descriptions: {len(several)}, from {several[0]!r}.")
            return ClassFile(names, list(descriptions.values()), notes=notes)
        check_prototypes(names, prototypes := np.stack(vectors))
        return ClassFile(names, prototypes, numbers.names, [*notes, *total_warnings(prototypes, row.number)])


def _unheaded_names(table: Table, first: Row) -> int:
    """Find the names when no heading marks them: they are in the first column, if that holds words."""
    for column in (table.index_column, *table.free_columns[:1]):
        if column is not None and any(map(str.isalpha, text_of(first.cells[column]).replace("e", ""))):
            return column
    raise table.missing("name", "name the column of class names with --name-column")
