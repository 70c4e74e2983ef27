"""The CSV file of samples that a person fills in with labels. Their photographs go in a folder beside it."""

import csv
import io
import shutil
from collections.abc import Sequence
from pathlib import Path

from zslclient.errors import ZslError
from zslclient.files.atomic import atomic_write
from zslclient.files.tables.escaping import escaped, escaped_prose
from zslclient.results import Mistake, Suggestion

_FIRST_ROW = 2  # as a spreadsheet counts, below the headings


def write_sheet(path: Path, samples: Sequence[Suggestion | Mistake]) -> Path | None:
    """Return the folder of photographs, if there are any."""
    if path.is_file():
        raise ZslError(f"{path} exists, and may hold answers; delete it, or give another name")
    folder = path.parent / f"{path.stem}-images"
    images = {f"row-{row:04}.jpg": sample.image for row, sample in enumerate(samples, _FIRST_ROW)}
    columns: dict[str, Sequence[str | float]] = {
        "id": [escaped(sample.id) for sample in samples],
        "guess": [escaped(sample.guess) for sample in samples],
        "probability": [round(sample.probability, 3) for sample in samples],
        "label": [""] * len(samples),
    }
    optional = {
        "current_label": [escaped(sample.label) for sample in samples],
        "text": [escaped_prose(sample.text) for sample in samples],
        "image": [escaped(f"{folder.name}/{file_name}") if data else "" for file_name, data in images.items()],
    }
    columns |= {heading: cells for heading, cells in optional.items() if any(cells)}
    text = io.StringIO()
    # Text is quoted, since a spreadsheet that also splits at semicolons could find a formula inside a name.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([list(columns), *zip(*columns.values(), strict=True)])
    with atomic_write(path) as file:
        file.write(text.getvalue().encode("utf-8-sig"))  # without the byte-order mark, Excel misreads other scripts
        if "image" in columns:
            _write_images(folder, images)
    return folder if "image" in columns else None


def _write_images(folder: Path, images: dict[str, bytes | None]) -> None:
    if folder.exists():
        raise ZslError(f"{folder} exists, where the sheet's photographs would go; delete it, or give another name")
    folder.mkdir()
    try:
        for file_name, data in images.items():
            if data:
                (folder / file_name).write_bytes(data)
    except BaseException:
        shutil.rmtree(folder)
        raise
