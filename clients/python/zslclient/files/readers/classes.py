"""A file of classes: a table, JSON, an `.npz` with a pack's two class arrays, or an `att_splits.mat`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslapi.limits import LARGEST_VALUE, MOST_CLASSES
from zslclient.errors import ZslError
from zslclient.files.errors import reading
from zslclient.files.formats import is_table, open_table
from zslclient.files.formats.npy import Arrays, open_numpy, required, texts_of
from zslclient.files.names import checked_names
from zslclient.files.readers.dataset import check_prototypes, checked_matrix
from zslclient.files.readers.xlsa17 import read_attributes
from zslclient.files.tables.cells import Row, text_of
from zslclient.files.tables.layout import Layout
from zslclient.files.tables.numbers import VectorReader, total_warnings
from zslclient.files.tables.table import Table

_JSON_FORM = 'write it as {"a class": [0.1, 0.9], "another": [0.5, 0.2]}'
_JSON_RULES = "use straight double quotes and numbers like 0.5, with no comment, code fence or trailing comma"
_SHOWN_CHARACTERS = 20
_EITHER_FORM = "give a table, a .json file of names and prototypes, or an .npz with class_names and prototypes"


@dataclass(frozen=True, eq=False)
class ClassFile:
    names: list[str]
    content: np.ndarray | list[str]  # prototypes, or descriptions, of which any may be empty
    attribute_names: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_classes(path: Path) -> dict[str, np.ndarray]:
    if path.suffix.lower() == ".json":
        with reading(path):
            return _from_json(path)
    if path.suffix.lower() == ".mat":
        return dict(zip(*read_attributes(path), strict=True))
    if path.suffix.lower() != ".npz":
        raise ZslError(f"{path}: this is not a kind of file that holds classes; {_EITHER_FORM}")
    with open_numpy(path) as arrays:
        if isinstance(arrays, np.ndarray):
            raise ZslError(f"this is one array; {_EITHER_FORM}")
        return dict(zip(*class_arrays(arrays), strict=True))


def class_arrays(arrays: Arrays) -> tuple[list[str], np.ndarray]:
    names = checked_names(texts_of(required(arrays, "class_names"), "class_names"), "class_names")
    prototypes = required(arrays, "prototypes")
    if len(names) == 1 and prototypes.size in prototypes.shape:  # a lone vector may be a row or a column
        prototypes = prototypes.reshape(1, prototypes.size)
    check_prototypes(names, checked_matrix(prototypes, "prototypes", len(names), "class"))
    return names, prototypes


def _from_json(path: Path) -> dict[str, np.ndarray]:
    try:
        # It is read as pairs, since a dictionary would silently drop a repeated name.
        pairs = json.loads(path.read_bytes(), object_pairs_hook=tuple, parse_int=float)
    except json.JSONDecodeError as error:
        raise ZslError(_syntax_fault(error)) from None
    except RecursionError:
        raise ZslError(f"this is nested too deeply; {_JSON_FORM}") from None
    if not isinstance(pairs, tuple):
        raise ZslError(f"this is not a JSON object; {_JSON_FORM}")
    names = checked_names([name for name, _ in pairs], "the object")
    vectors = [_vector(name, values) for name, (_, values) in zip(names, pairs, strict=True)]
    for name, vector in zip(names, vectors, strict=True):
        if len(vector) != len(vectors[0]):
            advice = "give all prototypes the same length"
            raise ZslError(f"class {name!r} has {len(vector)} values, but {names[0]!r} has {len(vectors[0])}; {advice}")
    check_prototypes(names, np.stack(vectors))
    return dict(zip(names, vectors, strict=True))


def _syntax_fault(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return f"the file is empty; {_JSON_FORM}"
    place, rest = f"line {error.lineno}, column {error.colno}", error.doc[error.pos :].strip()
    if not rest:
        return f"the file ends too soon, at {place}; close its brackets, or copy it again"
    return f"this is not JSON at {place}, before {rest[:_SHOWN_CHARACTERS]!r}; {_JSON_RULES}"


def _vector(name: str, values: object) -> NDArray[np.float64]:
    if not (isinstance(values, list) and values):
        raise ZslError(f"the prototype of class {name!r} is not a list of numbers; {_JSON_FORM}")
    for column, value in enumerate(values):
        if not (isinstance(value, float | bool) and abs(value) <= LARGEST_VALUE):
            raise ZslError(
                f"the prototype of class {name!r}, column {column}, is {json.dumps(value, ensure_ascii=False):.40}; "
                f"give a plain number, without quotes, within ±{LARGEST_VALUE:g}"
            )
    return np.array(values, np.float64)


def read_class_file(path: Path, layout: Layout, attribute_names: Sequence[str], described: bool | None) -> ClassFile:
    """Read classes with descriptions if `described`, with attributes if not, or with either if it is None."""
    if not is_table(path):
        classes = read_classes(path)
        return ClassFile(list(classes), np.stack(list(classes.values())))
    with open_table(path, replace(layout, classifier_headings=attribute_names), "classes") as table:
        rows = table.rows()
        if (first := next(rows, None)) is None:
            raise ZslError("there is no row under the headings; give one for each class")
        columns = table.take_named(attribute_names)
        name_column, description_column = table.take("name"), table.take("description")
        table.leave_out("id")
        if name_column is None:
            name_column = table.assign("name", _unheaded_names(table, first))
        columns = columns or ([] if described else table.free_columns)
        if columns and description_column is not None:
            if described is None:
                raise ZslError(
                    f"there are descriptions, and other columns such as {table.headings[columns[0]]!r}; choose the "
                    "descriptions with --description-column, or leave them out with --ignore-column"
                )
            table.unassign("description", description_column)
        numbers = VectorReader(table, columns, "description" if described is None else "")
        first_use, content = dict[str, int](), list[Any]()
        for row in chain([first], rows):
            if not (name := table.name(row, name_column)):
                raise ZslError(f"{table.place(row, name_column)} is empty; give each class a name")
            if first_use.setdefault(name, row.number) != row.number:
                raise ZslError(f"row {row.number} repeats {name!r} from row {first_use[name]}; keep one of them")
            if len(first_use) > MOST_CLASSES:
                raise ZslError(f"there are more than {MOST_CLASSES} classes, which no classifier holds; give fewer")
            description = "" if description_column is None else text_of(row.cells[description_column])
            content.append(numbers.read(row) if columns else description)
        numbers.finish()
        names, notes = list(first_use), [table.describe_columns(path, "attributes", columns)]
        if not columns:
            return ClassFile(names, content, notes=notes)
        check_prototypes(names, prototypes := np.stack(content))
        return ClassFile(names, prototypes, numbers.names, [*notes, *total_warnings(prototypes, row.number)])


def _unheaded_names(table: Table, first: Row) -> int:
    """Find the names when no heading marks them: they are in the first column, if that holds words."""
    for column in (table.index_column, *table.free_columns[:1]):
        if column is not None and any(map(str.isalpha, text_of(first.cells[column]).replace("e", ""))):
            return column
    raise table.missing("name", "name the column of class names with --name-column")
