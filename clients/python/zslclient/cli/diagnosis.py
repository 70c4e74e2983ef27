"""Commands that tell how good a version is, and which classes hold it back."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

import zslclient
from zslclient.cli.common import Client, Output, command, command_line, version_option, wants_json
from zslclient.terminal import accuracy, display

_SHOWN_CONFUSIONS, _TEXTS_A_CONFUSION = 10, 3
_COLUMNS_EXPLAINED = "Recall: the % of a class's rows that were found. Precision: the % of its answers that were right."


@command("evaluate")
@version_option
@click.option("--mistakes", is_flag=True, help="Also name the classes that took each class's rows, with some texts.")
def evaluate(client: Client, name: str, version: int, mistakes: bool) -> Output:
    """Score a version on the test samples, class by class."""
    found = client.evaluate(name, version, with_mistakes=mistakes)
    classes = found.metrics.classes
    columns: dict[str, Sequence[object]] = {
        "class": [entry.name for entry in classes],
        "seen": [entry.seen for entry in classes],
        "rows": [entry.rows for entry in classes],
        "recall": [entry.accuracy for entry in classes],
        "precision": [entry.precision for entry in classes],
        "among unseen": [entry.unseen_accuracy for entry in classes],
        "mistaken for": [display.commonest(entry.mistakes) for entry in classes],
    }
    if all(entry.seen for entry in classes):
        del columns["seen"], columns["among unseen"]
    if not mistakes:
        del columns["mistaken for"]
    table = display.table(list(columns), zip(*columns.values(), strict=True))
    first, *rest = accuracy.measured(found.metrics)
    texts = _texts_of_confusions(client, name, found) if mistakes and not wants_json() else []
    return Output(found, [*table, _COLUMNS_EXPLAINED, "", *texts, f"Version {found.version}. {first}", *rest])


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
@click.option("--no-samples", is_flag=True, help="Leave out the texts and images behind the confusions.")
def report(client: Client, name: str, out: Path, version: int, no_samples: bool) -> Output:
    """Write a version's report as one HTML page."""
    version = zslclient.write_report(client, name, out, version=version, with_samples=not no_samples)
    subject = f"version {version}" if version else "the untrained classes"
    return Output({"path": str(out), "version": version}, [f"Wrote the report on {subject} to {out}."])


def _texts_of_confusions(client: Client, name: str, found: zslclient.Evaluation) -> list[str]:
    from zslclient.embedding.encoders import Encoders

    classifier, lines = client.get_classifier(name), []
    if Encoders.of(classifier).sample_kind != "text" or classifier.discard_content:
        return []
    counts = {(entry.name, guess): count for entry in found.metrics.classes for guess, count in entry.mistakes.items()}
    for (label, guess), count in Counter(counts).most_common(_SHOWN_CONFUSIONS):
        shown = client.list_mistakes(name, found.version, label=label, guess=guess, count=_TEXTS_A_CONFUSION)
        lines.append(f"{label}, mistaken for {guess} ({count}):")
        lines += [f"  - {display.excerpt(mistake.text or mistake.id)}" for mistake in shown]
    return lines and [*lines, f"To list them all: {command_line('mistakes', name)}", ""]
