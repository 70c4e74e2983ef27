"""The commands that look after a deployment."""

from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import click

from zslserver.cli.common import check_installed, chosen_url, database_flags, one_line_errors, opened

_CHECK_SECONDS = 5
_STORING_SERVICE = "zsl.v1.ClassifierService"
_CANNOT_STORE = "its database is down, full or read-only"


@click.command()
@database_flags
def migrate(data_dir: Path, database_url: str | None) -> None:
    """Bring the database up to date. A server or worker does the same as it starts."""
    with opened(data_dir, database_url):
        click.echo("the database is up to date")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@database_flags
def backup(file: Path, data_dir: Path, database_url: str | None) -> None:
    """Copy a SQLite database to FILE, even while it is in use."""
    check_installed()
    from zslserver.store.backups import back_up

    with one_line_errors():
        is_damaged = back_up(chosen_url(data_dir, database_url, must_exist=True), file)
    click.echo(f"wrote {file}")
    if is_damaged:
        click.echo(
            "Warning: the database is damaged, and so is this copy; keep your older ones, and run `zsl-server verify`",
            err=True,
        )


@click.command()
@database_flags
@click.option("--save-to", metavar="FOLDER|URL", help="Also copy all that is sound to a new database there.")
def verify(data_dir: Path, database_url: str | None, save_to: str | None) -> None:
    """Read the whole database, even while it is in use, and name whatever is damaged. It changes nothing."""
    check_installed()
    from zslserver.service.verifying import check_readable, damage_in, save_the_rest
    from zslserver.store.database import Database, sqlite_url
    from zslserver.store.training.queue import open_database

    with (
        one_line_errors(),
        closing(Database(chosen_url(data_dir, database_url, must_exist=True), stall_seconds=0)) as database,
    ):
        check_readable(database)
        is_damaged = False
        for line in damage_in(database):
            is_damaged = True
            click.echo(line)
        if not is_damaged:
            click.echo("found no damage")
        if save_to:
            url = save_to if "://" in save_to else sqlite_url(Path(save_to))
            with closing(open_database(url, stall_seconds=0)) as target:
                for line in save_the_rest(database, target):
                    click.echo(line)
            click.echo("saved all that is sound; start the servers on the new database")
        elif is_damaged:
            raise click.ClickException("the database is damaged; restore a backup, or save a copy with --save-to")


@click.command()
@click.argument("address", default="127.0.0.1:50051")
@click.option("--service", default="", help="Ask about one service, such as zsl.v1.JobService.")
@click.option("--ca-file", type=click.File("rb"), help="Use TLS, and trust this certificate.")
def check(address: str, service: str, ca_file: BinaryIO | None) -> None:
    """Exit with 0 if the server at ADDRESS can classify, and say if it cannot store. For a container's health check."""
    check_installed()
    import grpc
    from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
    from grpc_health.v1.health_pb2_grpc import HealthStub

    options = [("grpc.enable_http_proxy", 0)]
    if ca_file is None:
        channel = grpc.insecure_channel(address, options)
    else:
        channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(ca_file.read()), options)

    def is_serving(name: str) -> bool:
        try:
            reply = HealthStub(channel).Check(HealthCheckRequest(service=name), timeout=_CHECK_SECONDS)
        except grpc.RpcError as error:
            raise click.ClickException(f"{address} gives no status ({error.code().name}); look at its log") from None
        return bool(reply.status == HealthCheckResponse.SERVING)

    if not is_serving(service):
        raise click.ClickException(f"{address} is not ready: it is stopping, or {_CANNOT_STORE}")
    click.echo("ready" if service or is_serving(_STORING_SERVICE) else f"only classifying: {_CANNOT_STORE}")
