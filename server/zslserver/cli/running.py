"""The two commands that run until they are stopped."""

import ipaddress
import logging
import os
import ssl
import sys
import threading
from functools import partial
from pathlib import Path
from typing import Any

import click
from click import ParameterSource

from zslserver import logs, memory
from zslserver.cli.common import URL_HELP, check_installed, database_flags, one_line_errors, opened
from zslserver.jobs import STALL_SECONDS
from zslserver.options import Address, Certificate, ServerOptions

log = logging.getLogger("zslserver")

_DEFAULT_HTTP = Address("127.0.0.1", 8080)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_SECONDS = click.IntRange(0, 3600)
_log_format = click.option(
    "--log-format", type=click.Choice(["text", "json"]), default="text", envvar=logs.FORMAT_VARIABLE, show_envvar=True
)


def _address_of(_: click.Context, flag: click.Parameter, text: str | None) -> Address | None:
    if not (text or flag.default):  # only a flag with no default may be empty
        return None
    host, _colon, port = (text or "").rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536):
        raise click.ClickException(f"{flag.opts[0]} is {text!r}; give HOST:PORT, such as 127.0.0.1:50051")
    return Address(host, int(port))


_address = partial(click.option, metavar="HOST:PORT", callback=_address_of, default=None)
_job_memory = partial(click.option, "--job-memory", type=click.IntRange(1), metavar="MIB")


@click.command()
@_address("--listen", default="127.0.0.1:50051", help="Where to serve gRPC. Port 0 picks a free one.")
@_address("--http-listen", help=f"Where to serve HTTP: {_DEFAULT_HTTP}, or nowhere if --listen is given.")
@click.option("--allow-origin", multiple=True, metavar="URL", help="A site whose pages may call it, or *. Repeatable.")
@click.option(
    "--allow-host", multiple=True, metavar="NAME", help="A name that a keyless server answers to. Repeatable."
)
@database_flags
@click.option("--processes", type=click.IntRange(1, 64), default=1, help="Processes that answer calls (Linux only).")
@click.option("--workers", type=click.IntRange(0, 64), default=1, help="CPU workers to start beside the server.")
@click.option("--require-keys", is_flag=True, help="Ask for API keys on loopback too, and start before any exists.")
@click.option("--insecure", is_flag=True, help="Ask for no key on any address: open to all who can reach it.")
@click.option("--tls-cert", type=_FILE, help="The server's certificate chain, as PEM.")
@click.option("--tls-key", type=_FILE, help="Its private key, as PEM.")
@click.option("--device", default="cpu", help="Where it classifies: cpu, or a GPU such as cuda:0.")
@click.option(
    "--model-memory", type=click.IntRange(1), default=2048, metavar="MIB", help="For all models, in each process."
)
@_job_memory(help="The limit for one job, and what its own workers give one. By default, the workers' real memory.")
@_address("--metrics-listen", help="Serve Prometheus metrics there.")
@click.option("--drain-seconds", type=_SECONDS, default=0, help="After SIGTERM, how long it still takes new calls.")
@click.option("--grace-seconds", type=_SECONDS, default=10, help="After draining, how long open calls may last.")
@_log_format
def serve(data_dir: Path, database_url: str | None, require_keys: bool, insecure: bool, **flags: Any) -> None:
    """Serve the API, over gRPC and HTTP."""
    check_installed("onnxruntime")
    if insecure and require_keys:
        raise click.ClickException("both --insecure and --require-keys are set; keep one of them")
    if flags["processes"] > 1 and sys.platform != "linux":
        raise click.ClickException("several processes need Linux; leave out --processes, or start several servers")
    source_of = click.get_current_context().get_parameter_source
    flags["http_is_default"] = source_of("listen") == source_of("http_listen") == ParameterSource.DEFAULT
    if flags["http_is_default"]:
        flags["http_listen"] = _DEFAULT_HTTP
    hosts = [address.host for address in (flags["listen"], flags["http_listen"]) if address]
    exposed = next((host for host in hosts if not _is_loopback(host)), None)
    certificate = _certificate(flags.pop("tls_cert"), flags.pop("tls_key"))
    _start_logging(flags.pop("log_format"))
    needs_keys = require_keys or bool(exposed and not insecure)
    options = ServerOptions(require_keys=needs_keys, certificate=certificate, **flags)
    memory.tune_heap()
    from zslserver import app
    from zslserver.service.keys import list_keys
    from zslserver.serving.scoring.sessions import check_device

    with one_line_errors():
        check_device(options.device)
    with opened(data_dir, database_url) as database:
        # Revoked keys count: a server whose last key has leaked must still be able to restart.
        if options.require_keys and not list_keys(database):
            if not require_keys:
                raise click.ClickException(
                    f"anyone who can reach {exposed} could read and delete everything; "
                    "make an API key with `zsl-server keys create`, or add --insecure"
                )
            log.warning("no API key exists, so every call is refused; make one with `zsl-server keys create`")
        if options.require_keys and exposed and options.certificate is None:
            log.warning("API keys will cross the network as plain text; add --tls-cert and --tls-key, or a TLS proxy")
        if options.processes == 1:
            app.serve(database, options)
        else:
            from zslserver.multiprocess import supervisor  # it needs uvloop, which Windows lacks

            supervisor.serve(database, options)


@click.command()
@click.option("--database-url", envvar="ZSL_DATABASE_URL", metavar="URL", required=True, help=URL_HELP)
@click.option("--device", default="cpu", help="Where it trains: cpu, or a GPU such as cuda:0.")
@_job_memory(help="What it can give a job. By default, the memory of its machine or container, less 256.")
@_log_format
def worker(database_url: str, device: str, job_memory: int | None, log_format: str) -> None:
    """Train the jobs in a server's database, one at a time."""
    check_installed()
    _start_logging(log_format)
    from zslserver.jobs.device_check import device_problem
    from zslserver.jobs.worker import run_worker
    from zslserver.store.training.queue import open_database

    if problem := device_problem(device):
        raise click.ClickException(problem)
    with one_line_errors():
        run_worker(open_database(database_url, stall_seconds=STALL_SECONDS), device, threading.Event(), job_memory)


def _start_logging(log_format: str) -> None:
    os.environ[logs.FORMAT_VARIABLE] = log_format
    logs.configure_logging()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _certificate(chain: Path | None, key: Path | None) -> Certificate | None:
    if chain is None and key is None:
        return None
    if chain is None or key is None:
        raise click.ClickException("only one of --tls-cert and --tls-key is set; give both")
    try:  # gRPC would only say that it cannot listen
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(chain, key, password="")
    except OSError:
        raise click.ClickException(
            f"{chain} and {key} are not a certificate and its key; give both as PEM, the key with no passphrase"
        ) from None
    return Certificate(key, chain)
