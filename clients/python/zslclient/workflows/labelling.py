"""Labels samples from a table, and finds a discovered group again."""

import re
from collections.abc import Sequence
from pathlib import Path

from zslapi.limits import MOST_GROUPS
from zslclient.client import Client
from zslclient.errors import ZslError
from zslclient.files.readers.labels import LabelRow, read_labels
from zslclient.results import Group, SampleUpdate

_REFUSED_CHANGE = re.compile(r"changes\[(\d+)\]\.(id|label) (.*)", re.DOTALL)


def apply_labels(client: Client, name: str, path: Path, sheet: str | None) -> tuple[dict[str, str], int, SampleUpdate]:
    """Return the labels by id, the number of rows left blank, and the update."""
    rows, blank = read_labels(path, sheet)
    labels = {row.id: row.label for row in rows}
    try:
        update = client.label_samples(name, labels)
    except ZslError as error:
        if fault := _in_the_table(str(error), name, rows):
            raise ZslError(f"{path}: {fault}", error.code) from None
        raise
    for sample_id in update.skipped_ids:
        del labels[sample_id]
    if checked := [row.id for row in rows if row.was_labelled and row.id in labels]:
        client.confirm_labels(name, checked)
    return labels, blank, update


def group_with(client: Client, name: str, sample_id: str) -> Group:
    """A group is known by one of its samples, since its place in the list changes as samples arrive."""
    for group in client.discover_groups(name, MOST_GROUPS).groups:
        if sample_id in group.ids:
            return group
    raise ZslError(f"no group of {name!r} holds the row {sample_id!r:.300}; run `zsl discover`, and copy an id from it")


def _in_the_table(refusal: str, name: str, rows: Sequence[LabelRow]) -> str | None:
    """Name the row that the server refused, since only the server knows all that a label may stand for."""
    if not (found := _REFUSED_CHANGE.match(refusal)):
        return None
    row, column, fault = rows[int(found[1])], found[2], found[3]
    if column == "id":
        advice = "copy it from `zsl samples`, and keep the column as text"
        return f"row {row.number} has the id {row.id!r:.300}, which is not a sample of {name!r}; {advice}"
    return f"the label in row {row.number} {fault}"
