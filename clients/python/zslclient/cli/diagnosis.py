"""Commands that tell how good a version is, and which classes hold it back."""

from __future__ import annotations

from pathlib import Path

import click

import zslclient
from zslclient.cli.common import Answer, command, version_option
from zslclient.mistakes import commonest
from zslclient.terminal import display


@command("evaluate")
@click.argument("name")
@version_option
@click.option("--mistakes", is_flag=True, help="Also name the classes that took each class's rows.")
def evaluate(client: zslclient.Client, name: str, version: int, mistakes: bool) -> Answer:
    """Score a version on the test samples."""
    found = client.evaluate(name, version, with_mistakes=mistakes)
    rows = [
        (one.name, one.seen, one.rows, one.accuracy, one.unseen_accuracy, commonest(one.mistakes))
        for one in found.metrics.classes
    ]
    header = "class", "seen", "rows", "among all", "among unseen", "mistaken for" if mistakes else ""
    summary = f"Version {found.version}: {display.accuracy(found.metrics)}"
    return Answer(found, [*display.table(header, rows), "", summary])


@command("hardness")
@click.argument("name")
@version_option
@click.option("--metric", help="ss (the default), from prototypes alone; or cf or pncf, from a pool.")
@click.option("--pool", metavar="POOL", help="For cf and pncf: unlabeled (the default), or another pool.")
@click.option("--round", "number", type=click.IntRange(1), metavar="N", help="The ranking that a round of HarST used.")
def hardness(
    client: zslclient.Client, name: str, version: int, metric: str | None, pool: str | None, number: int | None
) -> Answer:
    """Rank the unseen classes, hardest first."""
    if number is not None and (metric or pool):
        raise click.UsageError("a round's metric and pool were fixed by training, so give --round without them")
    if pool and metric in (None, "ss"):
        raise click.UsageError("ss reads no pool; add --metric cf or --metric pncf")
    found = client.get_hardness(name, version, metric=metric or "ss", pool=pool)
    rounds = {ranking.round: ranking for ranking in found.training_rankings if ranking.round}
    ranking = found.ranking if number is None else rounds.get(number)
    if ranking is None:
        cure = f"give one from 1 to {len(rounds)}" if rounds else "only a version trained with +harst has rounds"
        raise click.ClickException(f"version {found.version} has no round {number}; {cure}")
    ranked, source = ranking.classes, {"metric": ranking.metric, "version": found.version}
    value = [
        {"class": one.name, "score": one.score, "hard": one.hard, "confusers": one.confusers} | source for one in ranked
    ]
    return Answer(value, display.hardness(ranked) if ranked else ["There is no unseen class to rank."])


@command("report")
@click.argument("name")
@click.argument("out", metavar="OUT.html", type=Path)
@version_option
def report(client: zslclient.Client, name: str, out: Path, version: int) -> Answer:
    """Write a version's report as one HTML page."""
    version = zslclient.write_report(client, name, out, version=version)
    subject = f"version {version}" if version else "the untrained classes"
    return Answer({"path": str(out), "version": version}, [f"Wrote the report on {subject} to {out}."])
