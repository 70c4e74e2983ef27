"""Commands that tell how good a version is, and which classes hold it back."""

from pathlib import Path

import click

import zslclient
from zslclient.cli.common import Client, Output, command, version_option
from zslclient.terminal import display


@command("evaluate")
@version_option
@click.option("--mistakes", is_flag=True, help="Also name the classes that took each class's rows.")
def evaluate(client: Client, name: str, version: int, mistakes: bool) -> Output:
    """Score a version on the test samples, class by class."""
    found = client.evaluate(name, version, with_mistakes=mistakes)
    rows = [
        (entry.name, entry.seen, entry.rows, entry.accuracy, entry.unseen_accuracy, display.commonest(entry.mistakes))
        for entry in found.metrics.classes
    ]
    header = "class", "seen", "rows", "among all", "among unseen", "mistaken for" if mistakes else ""
    summary = f"Version {found.version}: {display.accuracy(found.metrics)}"
    return Output(found, [*display.table(header, rows), "", summary])


@command("hardness")
@version_option
@click.option("--metric", help="Rank by ss (the default), which uses prototypes, or by cf or pncf, which use a pool.")
@click.option("--pool", metavar="POOL", help="Use these rows for cf or pncf.  [default: unlabeled]")
@click.option("--round", "number", type=click.IntRange(1), metavar="N", help="Show the ranking of HarST's round N.")
def hardness(
    client: Client, name: str, version: int, metric: str | None, pool: str | None, number: int | None
) -> Output:
    """Rank the unseen classes, hardest first. This needs no training."""
    if number is not None and (metric or pool):
        raise click.UsageError("a round's metric and pool were fixed by training, so give --round without them")
    if pool and metric in (None, "ss"):
        raise click.UsageError("ss reads no pool; add --metric cf or --metric pncf")
    found = client.get_hardness(name, version, metric=metric or "ss", pool=pool)
    rounds = {ranking.round: ranking for ranking in found.training_rankings if ranking.round}
    ranking = found.ranking if number is None else rounds.get(number)
    if ranking is None:
        advice = f"give one from 1 to {len(rounds)}" if rounds else "only a version trained with +harst has rounds"
        raise click.ClickException(f"version {found.version} has no round {number}; {advice}")
    ranked, source = ranking.classes, {"metric": ranking.metric, "version": found.version}
    value = [
        {"class": entry.name, "score": entry.score, "hard": entry.hard, "confusers": entry.confusers} | source
        for entry in ranked
    ]
    return Output(value, display.hardness(ranked) if ranked else ["There is no unseen class to rank."])


@command("report")
@click.argument("out", metavar="OUT.html", type=Path)
@version_option
def report(client: Client, name: str, out: Path, version: int) -> Output:
    """Write a version's report as one HTML page."""
    version = zslclient.write_report(client, name, out, version=version)
    subject = f"version {version}" if version else "the untrained classes"
    return Output({"path": str(out), "version": version}, [f"Wrote the report on {subject} to {out}."])
