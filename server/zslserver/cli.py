"""The `zsl-server` command. Its heavy imports wait until they are needed."""

import ipaddress
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import click

from zslserver import memory
from zslserver.background import configure_logging

_SERVER_EXTRA = ("dbos", "alembic", "onnxruntime", "grpc_health", "grpc_reflection", "threadpoolctl", "onnx", "torch")
_URL_HELP = "postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE; also read from ZSL_DATABASE_URL."


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="zslengine")
def main() -> None:
    """Run a zero-shot classification server, or a training worker."""
    if not all(map(find_spec, _SERVER_EXTRA)):
        raise click.ClickException('the server needs its extra; in the project\'s folder, run: pip install ".[server]"')
    configure_logging()


@main.command()
@click.option("--listen", default="127.0.0.1:50051", metavar="HOST:PORT", help="Port 0 picks a free one.")
@click.option("--data-dir", type=click.Path(file_okay=False, path_type=Path), default="zsl-data", help="For SQLite.")
@click.option("--database-url", envvar="ZSL_DATABASE_URL", metavar="URL", help=_URL_HELP)
@click.option("--workers", type=click.IntRange(0, 64), default=1, help="CPU workers to start beside the server.")
@click.option("--insecure", is_flag=True, help="Allow an address other than loopback, open to all who can reach it.")
def serve(listen: str, data_dir: Path, database_url: str | None, workers: int, insecure: bool) -> None:
    """Serve the gRPC API."""
    host, _, port = listen.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536):
        raise click.ClickException(f"--listen is {listen!r}; give HOST:PORT, such as 127.0.0.1:50051")
    if not (insecure or _is_loopback(host)):
        raise click.ClickException(f"anyone who can reach {host} could read and delete everything; add --insecure")
    if database_url and click.get_current_context().get_parameter_source("data_dir") != click.ParameterSource.DEFAULT:
        raise click.ClickException("both --data-dir and a database URL are set; keep one of them")

    memory.share_one_heap()
    from zslserver import app
    from zslserver.jobs.queue import open_database
    from zslserver.store.database import sqlite_url

    with _one_line_errors():
        app.serve(open_database(database_url or sqlite_url(data_dir)), host, int(port), workers)


@main.command()
@click.option("--database-url", envvar="ZSL_DATABASE_URL", metavar="URL", required=True, help=_URL_HELP)
@click.option("--device", default="cpu", help="cpu, or a GPU such as cuda:0.")
def worker(database_url: str, device: str) -> None:
    """Train the jobs in a server's database, one at a time."""
    from zslserver.jobs.queue import open_database
    from zslserver.jobs.worker import run_worker

    if device != "cpu":
        # In a child, so that the worker itself never holds torch.
        check = [sys.executable, "-P", "-m", "zslserver.jobs.device_check", device]
        if problem := subprocess.run(check, stdout=subprocess.PIPE, text=True, check=True).stdout.strip():
            raise click.ClickException(problem)
    with _one_line_errors():
        run_worker(open_database(database_url), device, threading.Event())


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


@contextmanager
def _one_line_errors() -> Iterator[None]:
    from sqlalchemy.exc import DBAPIError

    from zslengine.errors import InvalidInputError
    from zslmigrations import NewerDatabaseError
    from zslserver.errors import RefusalError

    try:
        yield
    except DBAPIError as error:
        cause = " ".join(str(error.orig).split())
        raise click.ClickException(f"cannot open the database ({cause}); check its address or folder") from None
    except (InvalidInputError, NewerDatabaseError, RefusalError, OSError) as error:
        raise click.ClickException(str(error)) from None
