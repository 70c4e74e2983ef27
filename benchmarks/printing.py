"""Markdown tables."""

from collections.abc import Iterable, Sequence
from statistics import fmean, stdev


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    _print_row(headings)
    _print_row(["---"] * len(headings))
    for cells in rows:
        _print_row(cells)


def summary(values: Iterable[float | None], style: str = ".1f") -> str:
    """The mean and, over several seeds, the standard deviation."""
    known = [value for value in values if value is not None]
    if not known:
        return ""
    return format(fmean(known), style) + (f" ± {stdev(known):{style.lstrip('+')}}" if len(known) > 1 else "")


def _print_row(cells: Sequence[object]) -> None:
    print("| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |", flush=True)
