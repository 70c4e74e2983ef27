"""The entry point. Whatever fails, it prints one line on standard error and exits non-zero."""

import sys
from typing import NoReturn

import click

import zslclient
from zslclient.cli import data, demo, serving, training
from zslclient.cli.common import json_option, server_option


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="zslengine")
@server_option
@json_option
def zsl(server: str | None, as_json: bool) -> None:
    """Recognise classes that have no training data. Start a server with `zsl-server serve`, or try `zsl demo`."""


for module in (data, training, serving, demo):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            zsl.add_command(command)


def main() -> None:
    try:
        zsl.main(standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("interrupted", 130)
    except UnicodeEncodeError as error:
        _fail(f"{error.object!a:.80} cannot be written as {error.encoding}; use a UTF-8 terminal and UTF-8 names", 1)
    except (zslclient.ZslError, OSError) as error:
        _fail(str(error), 1)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"error: {' '.join(message.splitlines())}", err=True)
    sys.exit(status)
