"""How often a model is right, in words. Accuracy leads, and the papers' figures follow if there are unseen classes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from zslclient.results import HeadToHead, Metrics, Version
from zslclient.terminal import routing
from zslclient.terminal.display import table

UNKNOWN = (
    "Accuracy is unknown. `zsl train` estimates it once classes have a few labelled rows, "
    "and `zsl evaluate` measures it on test rows."
)
_FIGURES = ("T1", "U", "S", "H")
_LEGEND = "U, S: unseen and seen classes, picking among all. H: their harmonic mean. T1: picking among the unseen."


class Row(NamedTuple):
    """One version in a table, with the cells on either side of its figures."""

    before: Sequence[object]
    version: Version
    tested: Metrics | None
    after: Sequence[object] = ()


def described(version: Version) -> Iterator[str]:
    recipe, live = version.recipe, " is live" if version.live else " is held back" if version.held_back else ""
    unseen = f", {version.unseen_count} of them unseen" if version.unseen_count else ""
    yield (
        f"Version {version.number}{live}: {recipe.method} ({recipe.preset}, seed {recipe.seed}), "
        f"{version.class_count} classes{unseen}."
    )
    yield from _of_version(version)
    yield from routing.summary(version.routing) if version.routing else ()
    yield from version.notes


def measured(metrics: Metrics) -> Iterator[str]:
    if metrics.accuracy is not None:  # a server of release 0.3.0 does not give it
        yield f"Accuracy: {metrics.accuracy:.1f}% of {metrics.rows:,} test row{'s' * (metrics.rows != 1)}."
    elif metrics.t1 is None:
        yield f"Accuracy: {metrics.s:.1f}%, averaged over classes."
    yield from overlap_warnings(metrics, "this version")
    yield from chance_warnings(metrics)
    yield from _papers_figures(metrics, "Unseen classes")


def overlap_warnings(metrics: Metrics, subject: str) -> Iterator[str]:
    if metrics.trained_rows:
        yield (
            f"Warning: {subject} was trained on {metrics.trained_rows:,} of its {metrics.rows:,} test rows, "
            "which flatters its accuracy."
        )


def losses_table(found: HeadToHead, new_version: int) -> Iterator[str]:
    rows = [(loss.name, loss.rows, loss.old_accuracy, loss.new_accuracy, loss.taken_by) for loss in found.suffered]
    return table(("class", "rows", f"version {found.old_version}", f"version {new_version}", "lost most to"), rows)


def chance_warnings(metrics: Metrics) -> Iterator[str]:
    if metrics.beats_chance is not False or metrics.accuracy is None or metrics.chance is None:
        return
    guessing = f"blind guesses get {metrics.chance:.1f}%"
    if metrics.accuracy > (metrics.chance + 100) / 2:
        yield f"Warning: {metrics.rows:,} rows are too few to show that this beats chance; {guessing}. Label more."
    else:
        yield (
            f"Warning: this is no better than chance, as far as {metrics.rows:,} rows can show; {guessing}. "
            "Check the labels, and that the rows hold what tells the classes apart."
        )


def versions_table(before: Sequence[str], rows: Sequence[Row], after: Sequence[str] = ()) -> Iterator[str]:
    """If no version was tested, each shows its estimate. If only some were, the estimates get their own column."""
    is_mixed = any(row.tested for row in rows) and any(row.version.expected_metrics for row in rows if not row.tested)
    shown = [row.tested or (None if is_mixed else row.version.expected_metrics) for row in rows]
    figures = [
        (metrics.t1, metrics.u, metrics.s, metrics.h)
        if metrics and row.version.unseen_count and metrics.t1 is not None
        else ()
        for row, metrics in zip(rows, shown, strict=True)
    ]
    names, cells = _FIGURES if any(figures) else (), []
    for row, metrics, values in zip(rows, shown, figures, strict=True):
        source = "test rows" if row.tested else "held-out rows" if metrics else None
        last = _overall(row.version.expected_metrics) if is_mixed else source
        cells.append((*row.before, _overall(metrics), *(values or [None] * len(names)), last, *row.after))
    first_heading, last_heading = ("test accuracy", "held-out accuracy") if is_mixed else ("accuracy", "measured on")
    yield from table((*before, first_heading, *names, last_heading, *after), cells)
    if names:
        yield _LEGEND
    for row in rows:
        metrics = row.tested or row.version.expected_metrics
        if metrics and metrics.beats_chance is False:
            yield f"Warning: version {row.version.number} is no better than chance, as far as its rows can show."
        yield from overlap_warnings(metrics, f"version {row.version.number}") if metrics else ()


def _of_version(version: Version) -> Iterator[str]:
    tested, expected = version.metrics, version.expected_metrics
    if tested:
        yield from measured(tested)
    elif expected and (estimate := _overall(expected)) is not None:
        count = f" {expected.rows:,}" if expected.rows else ""
        yield f"Estimated accuracy: {estimate:.1f}%, on{count} training rows that were held out."
        yield from chance_warnings(expected)
    elif not (expected and version.unseen_count):
        yield UNKNOWN
    # Without test rows of unseen classes, only validation says how those will do.
    if expected and version.unseen_count and not (tested and tested.t1 is not None):
        yield from _papers_figures(expected, "Estimate for unseen classes, by hiding seen ones")


def _overall(metrics: Metrics | None) -> float | None:
    """Release 0.3.0 estimated only the papers' figures, of which S is the nearest."""
    if metrics is None:
        return None
    return metrics.s if metrics.accuracy is None else metrics.accuracy


def _papers_figures(metrics: Metrics, title: str) -> Iterator[str]:
    if metrics.t1 is None:
        return
    if metrics.s is None and metrics.t1 == metrics.u:
        yield f"{title}: {metrics.t1:.1f}% on average (T1 and U)."
        return
    yield f"{title}: {metrics.u:.1f}% (U), or {metrics.t1:.1f}% when picking only among them (T1)."
    if metrics.h is not None:
        yield f"Seen classes beside them: {metrics.s:.1f}% (S). The harmonic mean of U and S: {metrics.h:.1f}% (H)."
