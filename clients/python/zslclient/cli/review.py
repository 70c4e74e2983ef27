"""Commands that show what a person should look at, and take the answer."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import zslclient
from zslclient.cli.common import Client, Output, command, command_line, parse_number, version_option
from zslclient.terminal import display

_out_option = click.option(
    "--out", type=Path, metavar="FILE.csv", help="Also write a new sheet to fill in, for `zsl label`."
)


@command("suggest")
@click.option("--count", type=int, default=20, help="Name this many rows, up to 1,000.")
@click.option("--pool", metavar="POOL", help="Choose from the pool unlabeled (the default) or unlabeled-unseen.")
@click.option("--wrong", is_flag=True, help="Name labelled rows instead: those whose label the others contradict.")
@click.option("--confirmed", is_flag=True, help="With --wrong, keep the labels that were confirmed.")
@_out_option
def suggest(
    client: Client, name: str, count: int, pool: str | None, wrong: bool, confirmed: bool, out: Path | None
) -> Output:
    """Name the unlabelled rows most worth labelling, or the labels that are likely wrong."""
    from zslclient.embedding.encoders import Encoders

    if wrong and pool:
        raise click.UsageError("a pool has no labels, so give --wrong without --pool")
    if confirmed and not wrong:
        raise click.UsageError("--confirmed goes with --wrong")
    with_content = out is not None or Encoders.of(client.get_classifier(name)).sample_kind == "text"
    if wrong:
        return _wrong_labels(
            name, client.suggest_corrections(name, count, with_content=with_content, with_confirmed=confirmed), out
        )
    found = client.suggest_samples(name, count, pool=pool, with_content=with_content)
    rows = [(entry.id, f"{entry.probability:.4f}", entry.guess) for entry in found.suggestions]
    table = _with_texts(("id", "probability", f"guess (version {found.version})"), rows, found.suggestions)
    return Output(_without_images(found), [*table, *_sheet(name, out, found.suggestions)])


@command("confirm")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
def confirm(client: Client, name: str, ids: tuple[str, ...]) -> Output:
    """Say that these samples' labels are right, so that `zsl suggest --wrong` leaves them out."""
    client.confirm_labels(name, ids)
    return Output({"confirmed": ids}, [f"Labels confirmed: {len(ids)}."])


@command("mistakes")
@version_option
@click.option("--label", metavar="CLASS", help="List only this class's rows.")
@click.option("--guess", metavar="CLASS", help="List only the rows that were given this class.")
@click.option("--count", type=parse_number, metavar="N", help="List only the first N.")
@_out_option
def mistakes(
    client: Client, name: str, version: int, label: str | None, guess: str | None, count: int | None, out: Path | None
) -> Output:
    """List the test rows that a version gets wrong, with the start of each text. --json gives it whole."""
    found = client.list_mistakes(name, version, label=label, guess=guess, count=count)
    lines = [*_labelled_table(found), *_sheet(name, out, found)] if found else ["There is no such mistake."]
    return Output([*map(_without_images, found)], lines)


@command("discover")
@click.option("--count", type=int, default=10, help="Show at most this many groups, up to 100.")
def discover(client: Client, name: str, count: int) -> Output:
    """Group the rows without a class that fit none, or that split one. The likeliest new class comes first."""
    found = client.discover_groups(name, count)
    lines = []
    for number, group in enumerate(found.groups, 1):
        accepting = command_line("accept", name, group.ids[0], "NEW_CLASS")
        lines += [f"{number}. {_heading(group)}", *_words_and_examples(group), f"   To add it: {accepting}", ""]
    lines.append(f"Rows without a class that were checked: {found.checked_count:,}. Groups: {len(found.groups)}.")
    if not found.checked_count:
        lines.append(f"To store some, run: {command_line('upload', name, 'FILE')}")
    return Output([*map(_without_images, found.groups)], lines)


@command("accept")
@click.argument("sample_id", metavar="ID")
@click.argument("class_name", metavar="CLASS")
@click.option("--description", "descriptions", multiple=True, metavar="TEXT", help="Describe it. May be repeated.")
def accept(client: Client, name: str, sample_id: str, class_name: str, descriptions: tuple[str, ...]) -> Output:
    """Make a new class of the discovered group that holds the row ID. `zsl undo` takes it back."""
    from zslclient.workflows.labelling import group_with

    group = group_with(client, name, sample_id)
    done = client.accept_group(name, class_name, group.ids, descriptions=descriptions)
    summary = f"Added {class_name}, with {len(group.ids):,} rows. {display.live_status(done.version)}"
    undoing = f"To take it back: {command_line('undo', name)}"
    lines = [summary, *_words_and_examples(group), *display.warnings(done.warnings), undoing]
    return Output({"class": class_name, "ids": group.ids} | vars(done), lines)


def _wrong_labels(name: str, found: zslclient.WrongLabels, out: Path | None) -> Output:
    summary = f"Labels that look wrong: {found.total_count:,}, of {found.checked_count:,} checked."
    if not found.suggestions:
        return Output(_without_images(found), [summary])
    lines = [*_labelled_table(found.suggestions), summary, *_sheet(name, out, found.suggestions)]
    return Output(_without_images(found), lines)


def _labelled_table(samples: Sequence[zslclient.Suggestion | zslclient.Mistake]) -> Iterator[str]:
    rows = [(sample.id, sample.label, sample.guess, f"{sample.probability:.4f}") for sample in samples]
    return _with_texts(("id", "label", "guess", "probability"), rows, samples)


def _with_texts(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    samples: Sequence[zslclient.Suggestion | zslclient.Mistake],
) -> Iterator[str]:
    texts = [display.excerpt(sample.text) for sample in samples]
    cells = [(*row, text) for row, text in zip(rows, texts, strict=True)]
    return display.table((*header, "text" if any(texts) else ""), cells)


def _sheet(name: str, out: Path | None, samples: Sequence[zslclient.Suggestion | zslclient.Mistake]) -> list[str]:
    from zslclient.files.writers.label_sheet import write_sheet

    if out is None:
        return []
    lines = [f"The photographs are in {folder}."] if (folder := write_sheet(out, samples)) else []
    if any(sample.label for sample in samples):
        lines.append("Where `current_label` is right, copy it to `label` to confirm it.")
    return [*lines, f"Fill in the column `label` of {out}, then run: {command_line('label', name, out)}"]


def _heading(group: zslclient.Group) -> str:
    kind = f"may split {group.nearest_class}" if group.splits else f"fit no class (nearest: {group.nearest_class})"
    return f"{len(group.ids):,} rows that {kind}. Score: {group.score:.2f}"


def _words_and_examples(group: zslclient.Group) -> list[str]:
    words = [f"   Words: {display.excerpt(', '.join(group.terms))}"] if group.terms else []
    return [*words, *(f"   - {display.excerpt(example.text or example.id)}" for example in group.examples)]


def _without_images(result: Any) -> dict[str, Any]:
    """JSON cannot hold an image's bytes."""
    return asdict(result, dict_factory=lambda items: {key: value for key, value in items if key != "image"})
