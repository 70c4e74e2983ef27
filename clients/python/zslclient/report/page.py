"""Writes the report."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import jinja2

import zslviews
from zslclient.arguments import FilePath
from zslclient.calls.checking import checked
from zslclient.client import Client
from zslclient.files.atomic import atomic_write
from zslclient.report.accuracy import accuracy_of
from zslclient.report.curves import curves_of
from zslclient.report.facts import Facts, gather
from zslclient.report.matrices import matrices_of
from zslclient.results import Metrics, RankedClass, Ranking


@checked
def write_report(client: Client, name: str, path: FilePath, *, version: int = 0, with_samples: bool = True) -> int:
    """Write a version's report as one HTML page. Return the version's number, or 0 if nothing is trained.

    It holds the texts or images of mistaken test samples, unless `with_samples` is False.
    """
    with atomic_write(Path(path)) as file:
        facts = gather(client, name, version, with_samples)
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
    rounds = [ranking for ranking in facts.hardness.training_rankings if ranking.round]
    return environment.get_template("page.html").render(
        **vars(facts),
        shared_style="".join((zslviews.FOLDER / name).read_text("utf-8") for name in ("theme.css", "accuracy.css")),
        shared_script=zslviews.joined("accuracy.js"),
        accuracy=accuracy_of(facts),
        papers_figures=_papers_figures(facts),
        tested=facts.tested,
        matrices=matrices_of(facts),
        curves=curves_of(facts.steps),
        rounds=rounds,
        rounds_by_class=_rounds_by_class(rounds),
        now=datetime.now(UTC),
    )


def _papers_figures(facts: Facts) -> dict[str, Metrics]:
    """T1, U, S and H, by the rows that they were measured on. They say nothing without unseen classes."""
    if facts.version is None or not facts.version.unseen_count:
        return {}
    known = {"test samples": facts.metrics, "held-out training samples": facts.version.expected_metrics}
    return {rows: metrics for rows, metrics in known.items() if metrics and metrics.t1 is not None}


def _rounds_by_class(rounds: Iterable[Ranking]) -> dict[str, dict[int, RankedClass]]:
    """Return each class's entry in each round of HarST. The classes that were hard most often come first."""
    places: dict[str, dict[int, RankedClass]] = {}
    for ranking in rounds:
        for entry in ranking.classes:
            places.setdefault(entry.name, {})[ranking.round] = entry
    return dict(sorted(places.items(), key=lambda item: -sum(entry.hard for entry in item[1].values())))
