"""The round trip of a sheet of labels: suggestions go out, and answers come back."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import grpc

from zslclient.client import Client
from zslclient.errors import ZslError
from zslclient.files.atomic import whole_file
from zslclient.files.names import nearest
from zslclient.files.readers.labels import LabelRow
from zslclient.files.tables.escaping import guarded
from zslclient.results import SampleUpdate, Suggestion


def write_sheet(path: Path, suggestions: Iterable[Suggestion]) -> None:
    if path.is_file():
        raise ZslError(f"{path} exists, and may hold answers; delete it, or give another name")
    text = io.StringIO()
    # Quoted, since some spreadsheets split at semicolons too, which could start a formula in the middle of a name.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(("id", "guess", "probability", "label"))
    writer.writerows((guarded(one.id), guarded(one.guess), round(one.probability, 3), "") for one in suggestions)
    with whole_file(path) as file:
        file.write(text.getvalue().encode("utf-8-sig"))  # Excel takes a file without the mark for a legacy code page


def send_labels(client: Client, name: str, path: Path, rows: Sequence[LabelRow]) -> SampleUpdate:
    try:
        return client.label_samples(name, {row.id: row.label for row in rows})
    except ZslError as error:
        # Only after a refusal, since finding the row means listing every sample.
        refused = error.code in (grpc.StatusCode.NOT_FOUND, grpc.StatusCode.INVALID_ARGUMENT)
        if refused and (fault := _first_fault(client, name, rows)):
            raise ZslError(f"{path}: {fault}", error.code) from None
        raise


def _first_fault(client: Client, name: str, rows: Sequence[LabelRow]) -> str | None:
    classes = [entry.name for entry in client.list_classes(name)]
    known = set(classes)
    for row in rows:
        if row.label not in known:
            cure = f"{nearest(row.label, classes)}register it, or leave the cell blank"
            return f"row {row.number} has the label {row.label!r:.300}, which is not a class of {name!r}; {cure}"
    ids = {sample.id for sample in client.list_samples(name)}
    for row in rows:
        if row.id not in ids:
            cure = "copy it from `zsl samples`, and keep the column as text"
            return f"row {row.number} has the id {row.id!r:.300}, which is not a sample of {name!r}; {cure}"
    return None
