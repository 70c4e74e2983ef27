"""Writes one table in each format, and reads a pair of them as an import would."""

import csv
import json

import openpyxl
import pyarrow
import pyarrow.parquet

from zslclient.files.tables.layout import Layout
from zslclient.workflows.importing.assembling import Sources, assemble

SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")


def write_table(path, rows, **dialect):
    """The first row holds the headings."""
    objects = [dict(zip(rows[0], row, strict=False)) for row in rows[1:]]
    if path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(values, ensure_ascii=False) + "\n" for values in objects), "utf-8")
    elif path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(objects), path)
    elif path.suffix == ".xlsx":
        write_workbook(path, Sheet=rows)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, **{"delimiter": "\t" if path.suffix == ".tsv" else ","} | dialect).writerows(rows)
    return path


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def class_rows(world):
    headings = ["name", *(f"a{column}" for column in range(world.prototypes.shape[1]))]
    return [headings, *([name, *prototype.tolist()] for name, prototype in world.classes().items())]


def sample_rows(world):
    headings = ["id", "label", "split", *(f"f{column}" for column in range(world.features.shape[1]))]
    rows = range(len(world.labels))
    splits = ["train" if row in world.trainval else "test" for row in rows]
    return [headings, *([f"r{row}", *world.names([row]), splits[row], *world.features[row].tolist()] for row in rows)]


def assembled(classes, samples, features=None, **layout):
    return assemble(Sources(classes, samples, features, layout=Layout(**layout)), None)
