"""A version's routing, in words."""

from collections.abc import Iterator

from zslclient.results import PrecisionCurve, Routing, RoutingReport
from zslclient.terminal.display import table, warnings

_ROWS = {"test": "test rows", "held-out": "training rows that were held out"}
_SHOWN_POINTS = 10


def summary(routing: Routing) -> Iterator[str]:
    percent = 100 * routing.precision
    rejected = (
        f"rows below a probability of {routing.threshold:.3f}" if routing.threshold else "no row for being unsure"
    )
    yield f"Routing for {percent:g}% precision rejects {rejected}."
    if routing.source:
        yield f"It keeps {routing.coverage:.1%} of the traffic, judged on {routing.rows:,} {_ROWS[routing.source]}."
    yield from warnings([routing.warning] if routing.warning else [])


def described(report: RoutingReport) -> Iterator[str]:
    routing, curve, current = report.routing, report.curve, report.current
    yield from summary(routing) if routing else ["Routing is off."]
    if routing and curve and current:
        has_moved = (curve.source, curve.rows, round(current.coverage, 3)) != (
            routing.source,
            routing.rows,
            round(routing.coverage, 3),
        )
        if has_moved:
            yield (
                f"With today's classes and {curve.rows:,} {_ROWS[curve.source]}, it keeps {current.coverage:.1%} at "
                f"{current.precision:.1%} precision. Give --precision again to work it out afresh."
            )
    yield from curve.notes if curve else ()


def curve_table(curve: PrecisionCurve) -> Iterator[str]:
    shown = curve.points[:: -max(len(curve.points) // _SHOWN_POINTS, 1)]
    rows = [(f"{point.coverage:.1%}", f"{point.precision:.1%}", f"{point.threshold:.3f}") for point in shown]
    yield f"On {curve.rows:,} {_ROWS[curve.source]}:"
    yield from table(("kept", "precision", "threshold"), rows)
