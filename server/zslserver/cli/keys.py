"""The commands on API keys. They work on the database itself, so they need no key."""

import json
from pathlib import Path

import click

from zslserver.cli.common import database_flags, opened


@click.group()
def keys() -> None:
    """Make, list and revoke API keys. Running servers follow within a second."""


@keys.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["classify", "admin"]), required=True, help="What the key may do.")
@database_flags
def create(name: str, role: str, data_dir: Path, database_url: str | None) -> None:
    """Print a new key. It cannot be shown again."""
    with opened(data_dir, database_url) as database:
        from zslserver.service.keys import create_key
        from zslserver.values import Role

        click.echo(create_key(database, name, Role(role)))


@keys.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@database_flags
def list_(as_json: bool, data_dir: Path, database_url: str | None) -> None:
    """List the keys' names and roles."""
    with opened(data_dir, database_url, must_exist=True) as database:
        from zslserver.service.keys import list_keys

        listed = list_keys(database)
    if as_json:
        click.echo(json.dumps([vars(key) for key in listed]))
        return
    for key in listed:
        click.echo(f"{key.created}  {key.role:8}  {'revoked' if key.revoked else 'in force':8}  {key.name}")


@keys.command()
@click.argument("name")
@database_flags
def revoke(name: str, data_dir: Path, database_url: str | None) -> None:
    """Withdraw a key for good."""
    with opened(data_dir, database_url, must_exist=True) as database:
        from zslserver.service.keys import revoke_key

        revoke_key(database, name)
    click.echo(f"revoked {name}")
