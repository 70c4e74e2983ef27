"""The options that say how to read a table."""

import functools
from collections.abc import Callable
from typing import Any

import click

from zslclient.cli.common import Output, parse_number
from zslclient.files.tables.layout import USUAL_HEADINGS, Layout, is_delimiter

SAMPLE_ROLES = ("label", "text", "image", "id", "split")
CLASS_ROLES = ("name", "description")
_Function = Callable[..., Output]
sheet_option = click.option("--sheet", help="Read this sheet of a workbook.")
_DELIMITER_HELP = "Split cells at this character. For a tab, give the word tab."
_IGNORE_HELP = "Leave out this column of the table. It may be repeated."


def _parse_delimiter(text: str) -> str:
    if not is_delimiter(delimiter := "\t" if text.lower() in ("tab", r"\t") else text):
        raise click.BadParameter(f"{text!r} is not one character, or the word tab")
    return delimiter


def _column_option(role: str) -> Callable[[_Function], _Function]:
    text = f"Read each {role} from this column.  [default: {USUAL_HEADINGS[role][0]}]"
    return click.option(f"--{role}-column", metavar="HEADING", help=text)


def table_options(*roles: str) -> Callable[[_Function], _Function]:
    """Add the options, with one for each role's column. The command gets them as one argument, `layout`."""
    options = [
        *map(_column_option, roles),
        click.option("--ignore-column", "ignored", multiple=True, metavar="HEADING", help=_IGNORE_HELP),
        click.option("--delimiter", type=_parse_delimiter, metavar="CHARACTER", help=_DELIMITER_HELP),
        click.option("--decimal", type=click.Choice([".", ","]), help="Read numbers with this decimal mark."),
        click.option("--header-row", type=parse_number, metavar="N", help="Read headings from row N, counted from 1."),
        sheet_option,
    ]

    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def run(*arguments: Any, **named: Any) -> Output:
            columns = {role: heading for role in roles if (heading := named.pop(f"{role}_column"))}
            form = {key: named.pop(key) for key in ("ignored", "delimiter", "decimal", "header_row", "sheet")}
            return function(*arguments, layout=Layout(columns, **form), **named)

        for option in reversed(options):
            option(run)
        return run

    return decorate
