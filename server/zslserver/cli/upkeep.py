"""The commands that look after a deployment."""

from pathlib import Path
from typing import BinaryIO

import click

from zslserver.cli.common import check_installed, chosen_url, database_flags, one_line_errors, opened

_CHECK_SECONDS = 5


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
        back_up(chosen_url(data_dir, database_url, must_exist=True), file)
    click.echo(f"wrote {file}")


@click.command()
@click.argument("address", default="127.0.0.1:50051")
@click.option("--service", default="", help="Ask about one service, such as zsl.v1.JobService.")
@click.option("--ca-file", type=click.File("rb"), help="Use TLS, and trust this certificate.")
def check(address: str, service: str, ca_file: BinaryIO | None) -> None:
    """Exit with 0 if the server at ADDRESS is ready. For a container's health check."""
    check_installed()
    import grpc
    from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
    from grpc_health.v1.health_pb2_grpc import HealthStub

    options = [("grpc.enable_http_proxy", 0)]
    if ca_file is None:
        channel = grpc.insecure_channel(address, options)
    else:
        channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(ca_file.read()), options)
    try:
        status = HealthStub(channel).Check(HealthCheckRequest(service=service), timeout=_CHECK_SECONDS).status
    except grpc.RpcError as error:
        raise click.ClickException(f"{address} gives no status ({error.code().name}); look at its log") from None
    if status != HealthCheckResponse.SERVING:
        raise click.ClickException(f"{address} is not ready: it is stopping, or its database is down")
    click.echo("ready")
