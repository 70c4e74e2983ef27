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
    with opened(data_dir, database_url) as database, database.write() as session:
        from zslserver.store import keys

        key = keys.create(session, name, keys.Role(role))
    click.echo(key)


@keys.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@database_flags
def list_keys(as_json: bool, data_dir: Path, database_url: str | None) -> None:
    """List the keys' names and roles."""
    with opened(data_dir, database_url, must_exist=True) as database, database.read() as session:
        from zslserver.store import keys

        rows = [
            {
                "name": own.name,
                "role": own.role,
                "created": f"{own.created_at:%Y-%m-%d}",
                "revoked": bool(own.revoked_at),
            }
            for own in keys.listed(session)
        ]
    if as_json:
        click.echo(json.dumps(rows))
        return
    for row in rows:
        click.echo(f"{row['created']}  {row['role']:8}  {'revoked' if row['revoked'] else 'in force':8}  {row['name']}")


@keys.command()
@click.argument("name")
@database_flags
def revoke(name: str, data_dir: Path, database_url: str | None) -> None:
    """Withdraw a key for good."""
    with opened(data_dir, database_url, must_exist=True) as database, database.write() as session:
        from zslserver.store import keys

        keys.revoke(session, name)
    click.echo(f"revoked {name}")
