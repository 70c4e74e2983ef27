"""What the commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from zslserver.store.database import Database

Command = TypeVar("Command", bound=Callable[..., Any])

URL_HELP = "postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE; also read from ZSL_DATABASE_URL."
_WORKER_EXTRA = ("dbos", "alembic", "grpc_health", "grpc_reflection", "prometheus_client", "uvicorn", "onnx", "torch")


def database_flags(command: Command) -> Command:
    folder = click.Path(file_okay=False, path_type=Path)
    command = click.option("--database-url", envvar="ZSL_DATABASE_URL", metavar="URL", help=URL_HELP)(command)
    return click.option("--data-dir", type=folder, default="zsl-data", help="The folder of the SQLite database.")(
        command
    )


def check_installed(*more: str) -> None:
    if not all(map(find_spec, (*_WORKER_EXTRA, *more))):
        raise click.ClickException('the server needs its extra; in the project\'s folder, run: pip install ".[server]"')


def chosen_url(data_dir: Path, database_url: str | None, must_exist: bool = False) -> str:
    from zslserver.store.database import existing_sqlite_file, sqlite_url

    if database_url and click.get_current_context().get_parameter_source("data_dir") != click.ParameterSource.DEFAULT:
        raise click.ClickException("both --data-dir and a database URL are set; keep one of them")
    if must_exist and not (database_url or data_dir.is_dir()):
        raise click.ClickException(f"there is no folder {data_dir}; give the server's --data-dir")
    url = database_url or sqlite_url(data_dir)
    if must_exist:
        existing_sqlite_file(url)
    return url


@contextmanager
def opened(data_dir: Path, database_url: str | None, must_exist: bool = False) -> Iterator["Database"]:
    """The database, brought up to date."""
    check_installed()
    from zslserver.store.training.queue import open_database

    with one_line_errors():
        database = open_database(chosen_url(data_dir, database_url, must_exist))
        try:
            yield database
        finally:
            database.close()


@contextmanager
def one_line_errors() -> Iterator[None]:
    import sqlite3

    import psycopg
    from sqlalchemy.exc import SQLAlchemyError

    from zslengine.errors import InvalidInputError
    from zslmigrations import NewerDatabaseError
    from zslserver.errors import RefusalError
    from zslserver.outages import Trouble, cause_of, trouble_of

    try:
        yield
    except (SQLAlchemyError, sqlite3.Error, psycopg.Error) as error:
        if (trouble := trouble_of(error)) is None:
            raise
        if trouble == Trouble.OUTAGE:
            message = f"cannot open the database ({cause_of(error)}); check its address or folder"
        else:
            message = f"{trouble.value} ({cause_of(error)})"
        raise click.ClickException(message) from None
    except (InvalidInputError, NewerDatabaseError, RefusalError, OSError) as error:
        raise click.ClickException(str(error)) from None
