"""The CSV file of suggested samples that a person fills in with labels."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

from zslclient.errors import ZslError
from zslclient.files.atomic import atomic_write
from zslclient.files.tables.escaping import escaped
from zslclient.results import Suggestion


def write_sheet(path: Path, suggestions: Iterable[Suggestion]) -> None:
    if path.is_file():
        raise ZslError(f"{path} exists, and may hold answers; delete it, or give another name")
    text = io.StringIO()
    # Text is quoted, since a spreadsheet that also splits at semicolons could find a formula inside a name.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(("id", "guess", "probability", "label"))
    writer.writerows(
        (escaped(suggestion.id), escaped(suggestion.guess), round(suggestion.probability, 3), "")
        for suggestion in suggestions
    )
    with atomic_write(path) as file:
        file.write(text.getvalue().encode("utf-8-sig"))  # without the byte-order mark, Excel misreads other scripts
