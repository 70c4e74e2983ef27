"""The options that commands share, and the printing of a command's output."""

import functools
import json
import shlex
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, TypeAlias

import click

import zslclient

Client: TypeAlias = "zslclient.Client"  # it is quoted, since importing the class would load gRPC
server_option = click.option(
    "--server", metavar="HOST:PORT", help="Call this server.  [default: ZSL_SERVER, or 127.0.0.1:50051]"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
yes_option = click.option("--yes", is_flag=True, help="Do not ask first. A script must pass this.")
_LARGEST_NUMBER = 2**63 - 1


def parse_number(text: str) -> int:
    """Parse a positive number. `click.IntRange` would print its bounds in the help."""
    if not (text.isdecimal() and 1 <= int(text) <= _LARGEST_NUMBER):
        raise click.BadParameter(f"{text!r} is not a whole number from 1 to 2^63 - 1")
    return int(text)


def or_zero(_context: click.Context, _option: click.Parameter, number: int | None) -> int:
    return number or 0


version_option = click.option(
    "--version", type=parse_number, callback=or_zero, metavar="N", help="Use this version.  [default: the live one]"
)


class Interrupted(click.ClickException):
    exit_code = 130


@dataclass(frozen=True)
class Output:
    value: object  # what --json prints
    lines: Iterable[str]

    def print(self) -> None:
        if wants_json():
            # It is printed as bytes, since JSON is UTF-8 whatever the locale.
            click.echo(json.dumps(self.value, default=_jsonable, ensure_ascii=False).encode(errors="backslashreplace"))
        else:
            for line in self.lines:
                click.echo(line)


def command(name: str, on_classifier: bool = True) -> Callable[[Callable[..., Output]], click.Command]:
    """Make a command with --server and --json, whose function gets a client and, by default, the argument NAME."""

    def decorate(function: Callable[..., Output]) -> click.Command:
        @functools.wraps(function)
        def run(server: str | None, as_json: bool, **arguments: Any) -> None:
            from zslclient.cli.wording import wordings_of
            from zslclient.errors import rewording

            with rewording(wordings_of(click.get_current_context())), zslclient.Client(_server_flag()) as client:
                function(client, **arguments).print()

        with_name = click.argument("name")(run) if on_classifier else run
        return click.command(name)(server_option(json_option(with_name)))

    return decorate


def command_line(name: str, *arguments: object, options: Iterable[str] = ()) -> str:
    """Return a command to paste into a shell. It reaches the same server, even with a name that starts with a dash."""
    server, words = _server_flag(), list(map(str, arguments))
    start = ["zsl", name, *([f"--server={server}"] if server else [])]
    if any(word.startswith("-") for word in words):
        return shlex.join([*start, *options, "--", *words])
    return shlex.join([*start, *words, *options])


def confirm_deleting(client: Client, name: str, question: str, yes: bool) -> None:
    if yes:
        return
    client.get_classifier(name)
    if not sys.stdin.isatty():
        raise click.ClickException("deleting cannot be undone; add --yes to go ahead")
    if not click.confirm(question, err=True):
        raise click.ClickException("nothing was deleted")


def wants_json() -> bool:
    context = click.get_current_context()
    return context.params["as_json"] or context.find_root().params["as_json"]


def _server_flag() -> str | None:
    context = click.get_current_context()
    return context.params["server"] or context.find_root().params["server"]


def _jsonable(value: Any) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    return value.tolist() if hasattr(value, "tolist") else asdict(value)
