"""Writes the report."""

import os
from datetime import UTC, datetime
from pathlib import Path

import jinja2

from zslclient.client import Client
from zslclient.files.atomic import whole_file
from zslclient.mistakes import commonest
from zslclient.report.curves import curves_of
from zslclient.report.facts import Facts, gather
from zslclient.report.matrices import matrices_of
from zslclient.report.rounds import rounds_by_class

_MOST_SHOWN_ROWS = 1000  # of a table at one time, since a browser lays out more only slowly


def write_report(client: Client, name: str, path: str | os.PathLike[str], *, version: int = 0) -> int:
    """Write one self-contained HTML page, whole or not at all. Return its version, or 0 if nothing is trained."""
    with whole_file(Path(path)) as file:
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
    environment.globals["most_shown_rows"] = _MOST_SHOWN_ROWS
    rounds = [ranking for ranking in facts.hardness.training_rankings if ranking.round]
    return environment.get_template("page.html").render(
        **vars(facts),
        tested=facts.tested,
        matrices=matrices_of(facts),
        curves=curves_of(facts.steps),
        rounds=rounds,
        rounds_by_class=rounds_by_class(rounds),
        now=datetime.now(UTC),
    )
