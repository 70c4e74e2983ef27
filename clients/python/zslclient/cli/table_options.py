"""The options that say how to read a table, and the reading of samples for a classifier that exists."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from zslclient.cli.common import Answer, parse_number
from zslclient.files.tables.layout import USUAL_HEADINGS, Layout

if TYPE_CHECKING:
    from zslclient.files.readers.samples import SampleFile
    from zslclient.results import Classifier

SAMPLE_ROLES = ("label", "text", "image", "id", "split")
CLASS_ROLES = ("name", "description")
_Function = Callable[..., Answer]
sheet_option = click.option("--sheet", help="Of a workbook.")


def _parse_delimiter(text: str) -> str:
    if len(delimiter := "\t" if text.lower() in ("tab", r"\t") else text) != 1 or delimiter in '"\r\n':
        raise click.BadParameter(f"{text!r} is not one character, or the word tab")
    return delimiter


def table_options(*roles: str) -> Callable[[_Function], _Function]:
    """The command gets them as one argument, `layout`."""
    options = [
        *(
            click.option(f"--{own}-column", metavar="HEADING", help=f"[default: {USUAL_HEADINGS[own][0]}]")
            for own in roles
        ),
        click.option("--ignore-column", "ignored", multiple=True, metavar="HEADING", help="Repeatable."),
        click.option("--delimiter", type=_parse_delimiter, metavar="CHARACTER", help="Between cells; or tab."),
        click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
        click.option("--header-row", type=parse_number, metavar="N", help="The row of headings, from 1."),
        sheet_option,
    ]

    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def run(*arguments: Any, **named: Any) -> Answer:
            columns = {role: heading for role in roles if (heading := named.pop(f"{role}_column"))}
            form = {key: named.pop(key) for key in ("ignored", "delimiter", "decimal", "header_row", "sheet")}
            return function(*arguments, layout=Layout(columns, **form), **named)

        return functools.reduce(lambda inner, option: option(inner), reversed(options), run)

    return decorate


def read_encoded(classifier: Classifier, path: Path, layout: Layout) -> tuple[SampleFile, Any]:
    """A file's samples, and their features."""
    from zslclient.embedding.encoders import Encoders
    from zslclient.files.readers.samples import read_samples

    # So that the file which was imported can be classified as it is.
    layout = replace(layout, ignored=[*layout.ignored, *{"split"} - {own.lower() for own in classifier.feature_names}])
    samples = read_samples(path, layout, [Encoders.of(classifier).sample_kind], classifier.feature_names)
    return samples, encoded(classifier, samples.content) if isinstance(samples.content, list) else samples.content


def encoded(classifier: Classifier, items: list[str]) -> Any:
    from zslclient.embedding.encoders import encode_samples
    from zslclient.terminal.progress import bar

    with bar("encoding") as update:
        return encode_samples(classifier, items, on_progress=update)
