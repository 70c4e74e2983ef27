"""Labels samples from a table, and finds the row at fault if the server refuses them."""

from collections.abc import Sequence
from pathlib import Path

import grpc

from zslclient.client import Client
from zslclient.errors import ZslError
from zslclient.files.names import did_you_mean
from zslclient.files.readers.labels import LabelRow, read_labels
from zslclient.results import SampleUpdate


def apply_labels(client: Client, name: str, path: Path, sheet: str | None) -> tuple[dict[str, str], int, SampleUpdate]:
    """Return the labels by id, the number of rows left blank, and the update."""
    rows, blank = read_labels(path, sheet)
    labels = {row.id: row.label for row in rows}
    try:
        return labels, blank, client.label_samples(name, labels)
    except ZslError as error:
        # The row is looked for only after a refusal, since that means listing every sample.
        refused = error.code in (grpc.StatusCode.NOT_FOUND, grpc.StatusCode.INVALID_ARGUMENT)
        if refused and (fault := _first_fault(client, name, rows)):
            raise ZslError(f"{path}: {fault}", error.code) from None
        raise


def _first_fault(client: Client, name: str, rows: Sequence[LabelRow]) -> str | None:
    classes = [entry.name for entry in client.list_classes(name)]
    known = set(classes)
    for row in rows:
        if row.label not in known:
            advice = f"{did_you_mean(row.label, classes)}register it, or leave the cell blank"
            return f"row {row.number} has the label {row.label!r:.300}, which is not a class of {name!r}; {advice}"
    ids = {sample.id for sample in client.list_samples(name)}
    for row in rows:
        if row.id not in ids:
            advice = "copy it from `zsl samples`, and keep the column as text"
            return f"row {row.number} has the id {row.id!r:.300}, which is not a sample of {name!r}; {advice}"
    return None
