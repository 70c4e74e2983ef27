"""The entry point. Whatever fails, it prints one line on standard error and exits non-zero."""

import io
import sys
from typing import Any, NoReturn

import click

import zslclient
from zslclient.cli import (
    classes,
    classifiers,
    corrections,
    demo,
    diagnosis,
    review,
    routing,
    samples,
    serving,
    training,
    undoing,
    versions,
)
from zslclient.cli.common import Interrupted, json_option, server_option
from zslclient.cli.interrupts import raise_on_signals


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (KeyboardInterrupt, click.Abort):  # click would first print an empty line on standard error
            raise Interrupted("interrupted") from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="zslengine")
@server_option
@json_option
def zsl(server: str | None, as_json: bool) -> None:
    """Recognise classes that have no training data. In a command, NAME is the name of a classifier.

    Start a server with `zsl-server serve`, or try `zsl demo`.
    """


for module in (
    classifiers,
    classes,
    samples,
    corrections,
    review,
    undoing,
    training,
    versions,
    routing,
    diagnosis,
    serving,
    demo,
):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            zsl.add_command(command)


def main(arguments: list[str] | None = None) -> None:
    raise_on_signals()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        zsl.main(arguments, "zsl", standalone_mode=False, windows_expand_args=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "zsl"
        _fail(f"{error.format_message().rstrip('.')}; see `{command} --help`", error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("interrupted", Interrupted.exit_code)
    except UnicodeEncodeError as error:
        _fail(f"{error.object!a:.80} is not valid text; give it in UTF-8", 1)
    except MemoryError:
        _fail("out of memory; use a smaller file, or a smaller --top-k", 1)
    except (zslclient.ZslError, OSError) as error:
        _fail(str(error), 1)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"error: {' '.join(message.splitlines())}", err=True)
    sys.exit(status)
