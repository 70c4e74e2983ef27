"""Labels samples from a table, and finds a discovered group again."""

from pathlib import Path

from zslapi.limits import MOST_GROUPS
from zslclient.client import Client
from zslclient.errors import ZslError, rewording
from zslclient.files.readers.labels import read_labels
from zslclient.results import Group, SampleUpdate


def apply_labels(client: Client, name: str, path: Path, sheet: str | None) -> tuple[dict[str, str], int, SampleUpdate]:
    """Return the labels by id, the number of rows left blank, and the update."""
    rows, blank = read_labels(path, sheet)
    labels = {row.id: row.label for row in rows}
    cells = {
        "changes[].id": lambda index: f"{path}: the id in row {rows[index].number}",
        "changes[].label": lambda index: f"{path}: the label in row {rows[index].number}",
    }
    try:
        with rewording(cells):  # only the server knows all that a label may stand for
            update = client.label_samples(name, labels)
    except ZslError as error:
        # A spreadsheet turns an id such as 007 into a number.
        advice = ", and keep the column as text" * str(error).startswith(f"{path}: the id in ")
        raise ZslError(f"{error}{advice}", error.code) from None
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
