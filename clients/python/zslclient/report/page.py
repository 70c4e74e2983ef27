"""Writes the report."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import jinja2

from zslclient.arguments import FilePath
from zslclient.client import Client
from zslclient.files.atomic import atomic_write
from zslclient.report.curves import curves_of
from zslclient.report.facts import Facts, gather
from zslclient.report.matrices import matrices_of
from zslclient.results import RankedClass, Ranking
from zslclient.terminal.accuracy import UNKNOWN, chance_warnings
from zslclient.terminal.display import commonest

_MOST_SHOWN_ROWS = 1000  # a browser is slow to lay out a longer table


def write_report(client: Client, name: str, path: FilePath, *, version: int = 0) -> int:
    """Write a version's report as one HTML page. Return the version's number, or 0 if nothing is trained."""
    with atomic_write(Path(path)) as file:
        facts = gather(client, name, version)
        file.write(_rendered(facts).encode())
    return facts.hardness.version


def _rendered(facts: Facts) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("zslclient.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["commonest"] = commonest
    environment.filters["chance_warnings"] = chance_warnings
    environment.globals |= {"most_shown_rows": _MOST_SHOWN_ROWS, "unknown_accuracy": UNKNOWN.replace("`", "")}
    rounds = [ranking for ranking in facts.hardness.training_rankings if ranking.round]
    return environment.get_template("page.html").render(
        **vars(facts),
        tested=facts.tested,
        matrices=matrices_of(facts),
        curves=curves_of(facts.steps),
        rounds=rounds,
        rounds_by_class=_rounds_by_class(rounds),
        now=datetime.now(UTC),
    )


def _rounds_by_class(rounds: Iterable[Ranking]) -> dict[str, dict[int, RankedClass]]:
    """Return each class's entry in each round of HarST. The classes that were hard most often come first."""
    places: dict[str, dict[int, RankedClass]] = {}
    for ranking in rounds:
        for entry in ranking.classes:
            places.setdefault(entry.name, {})[ranking.round] = entry
    return dict(sorted(places.items(), key=lambda item: -sum(entry.hard for entry in item[1].values())))
