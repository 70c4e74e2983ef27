"""The `zsl-server` command. Its heavy imports wait until they are needed."""

import click

from zslserver.cli import keys, running, upkeep


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="zslengine")
def main() -> None:
    """Run a zero-shot classification server or a training worker, and look after their database."""


for command in (running.serve, running.worker, keys.keys, upkeep.migrate, upkeep.backup, upkeep.verify, upkeep.check):
    main.add_command(command)
