"""The commands and options of `zsl` and `zsl-server`, as their help describes them."""

import re
from collections import Counter
from collections.abc import Iterator

import click

from tools.reference.markdown import code_list, one_line, table
from zslclient.cli.main import zsl
from zslserver.cli import main as zsl_server

_COMMANDS_THAT_MAKE_AN_OPTION_SHARED = 3


def client_blocks() -> list[str]:
    return _blocks(click.Context(zsl, info_name="zsl", show_default=True))


def server_blocks() -> list[str]:
    return _blocks(click.Context(zsl_server, info_name="zsl-server", show_default=True))


def _blocks(root: click.Context) -> list[str]:
    commands, root_options = list(_commands(root)), _options(root)
    uses = Counter(option for command in commands for option in _options(command) if option not in root_options)
    shared = [option for option, count in uses.items() if count >= _COMMANDS_THAT_MAKE_AN_OPTION_SHARED]
    blocks = ["## Commands"]
    for command in commands:
        options = _options(command)
        _, *arguments = command.command.collect_usage_pieces(command)
        shared_flags = [flags.strip("`").split()[0] for flags, meaning in options if (flags, meaning) in shared]
        also = f" Shared options: {code_list(shared_flags)}." if shared_flags else ""
        blocks += [
            f"### `{' '.join([command.command_path, *arguments])}`",
            one_line(command.command.help or "") + also,
            table(["option", "meaning"], [option for option in options if option not in (*shared, *root_options)]),
        ]
    return [*blocks, "## Shared options", table(["option", "meaning"], [*root_options, *shared])]


def _commands(context: click.Context) -> Iterator[click.Context]:
    if isinstance(context.command, click.Group):
        for name, command in context.command.commands.items():
            yield from _commands(click.Context(command, context, name))
    else:
        yield context


def _options(context: click.Context) -> list[tuple[str, str]]:
    options = [option for option in context.command.params if isinstance(option, click.Option) and option.expose_value]
    records = filter(None, (option.get_help_record(context) for option in options))
    # Click writes a range as `0<=x<=64`, which Markdown would take for the start of a tag.
    return [(f"`{flags}`", re.sub(r"[\w.]*[<>]=?[^\s\]]+", r"`\g<0>`", meaning)) for flags, meaning in records]
