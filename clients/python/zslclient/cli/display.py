"""Results as lines of text. Nothing is markup, so a name is shown as it is."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from zslclient.results import Metrics, Version

FIGURES = ("T1", "U", "S", "H")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    from rich.cells import cell_len

    cells = [header, *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)).rstrip()


def figures(metrics: Metrics | None) -> list[float | None]:
    return [None] * 4 if metrics is None else [metrics.t1, metrics.u, metrics.s, metrics.h]


def accuracy(metrics: Metrics) -> str:
    return "  ".join(f"{name} {_cell(value)}" for name, value in zip(FIGURES, figures(metrics), strict=True))


def version(value: Version) -> Iterator[str]:
    recipe, standing = value.recipe, " is live" if value.live else ""
    yield (
        f"Version {value.number}{standing}: {recipe.method} ({recipe.preset}, seed {recipe.seed}), "
        f"{value.class_count} classes, {value.unseen_count} of them unseen."
    )
    if value.metrics is not None:
        yield accuracy(value.metrics)
    yield from value.notes


def _cell(value: object) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.1f}"
        case datetime():
            return value.astimezone().strftime("%Y-%m-%d %H:%M:%S")
    return str(value)
