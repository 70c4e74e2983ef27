"""A table of classes: a name, and then attributes or a description."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslapi.limits import MOST_CLASSES
from zslclient.errors import ZslError
from zslclient.files.formats.delimited import is_table
from zslclient.files.readers.classes import read_classes
from zslclient.files.readers.dataset import check_prototypes
from zslclient.files.tables.cells import Row, text_of
from zslclient.files.tables.layout import Layout
from zslclient.files.tables.numbers import Numbers, total_warnings
from zslclient.files.tables.table import Table, open_table


@dataclass(frozen=True, eq=False)
class ClassFile:
    names: list[str]
    content: NDArray[Any] | list[str]  # prototypes, or descriptions, of which any may be empty
    attribute_names: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_class_file(path: Path, layout: Layout, attribute_names: Sequence[str], described: bool | None) -> ClassFile:
    """`attribute_names` are the classifier's, if it has any; `described` says that it takes descriptions.

    It is None where either would do.
    """
    if not is_table(path):
        classes = read_classes(path)
        return ClassFile(list(classes), np.stack(list(classes.values())))
    with open_table(path, replace(layout, recorded=attribute_names), "classes") as table:
        rows = table.rows()
        if (first := next(rows, None)) is None:
            raise ZslError("there is no row under the headings; give one for each class")
        columns = table.take_named(attribute_names)
        name_column, description_column = table.take("name"), table.take("description")
        table.leave_out("id")
        if name_column is None:
            name_column = table.give("name", _unheaded_names(table, first))
        columns = columns or ([] if described else table.free_columns)
        if columns and description_column is not None:
            if described is None:
                raise ZslError(
                    f"there are descriptions, and other columns such as {table.headings[columns[0]]!r}; choose the "
                    "descriptions with --description-column, or leave them out with --ignore-column"
                )
            table.give_back("description", description_column)
        numbers = Numbers(table, columns, "description" if described is None else "")
        first_use, content = dict[str, int](), list[Any]()
        for row in chain([first], rows):
            if not (name := table.name(row, name_column)):
                raise ZslError(f"{table.place(row, name_column)} is empty; give each class a name")
            if first_use.setdefault(name, row.number) != row.number:
                raise ZslError(f"row {row.number} repeats {name!r} from row {first_use[name]}; keep one of them")
            if len(first_use) > MOST_CLASSES:
                raise ZslError(f"there are more than {MOST_CLASSES} classes, which no classifier holds; give fewer")
            description = "" if description_column is None else text_of(row.cells[description_column])
            content.append(numbers.of(row) if columns else description)
        numbers.finish()
        names, notes = list(first_use), [table.account(path, "attributes", columns)]
        if not columns:
            return ClassFile(names, content, notes=notes)
        check_prototypes(names, prototypes := np.stack(content))
        return ClassFile(names, prototypes, numbers.names, [*notes, *total_warnings(prototypes, row.number)])


def _unheaded_names(table: Table, first: Row) -> int:
    """With no heading to go by, the names are in the first column, if that holds words."""
    for column in (table.index_column, *table.free_columns[:1]):
        if column is not None and any(map(str.isalpha, text_of(first.cells[column]).replace("e", ""))):
            return column
    raise table.missing("name", "name the column of class names with --name-column")
