"""The database's Alembic migrations. A released one is never edited: a change of schema is a new file."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection


class NewerDatabaseError(Exception):
    pass


def upgrade(connection: Connection) -> None:
    """Bring the schema up to date, inside the caller's transaction."""
    command.upgrade(_checked_config(connection), "head")


def is_behind(connection: Connection) -> bool:
    """Whether an older release made the schema. Nothing is written."""
    head = ScriptDirectory.from_config(_checked_config(connection)).get_current_head()
    return MigrationContext.configure(connection).get_current_revision() not in (None, head)


def _checked_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    current = MigrationContext.configure(connection).get_current_revision()
    if current is not None and current not in known:
        raise NewerDatabaseError(
            f"the database has schema {current}, which this release does not know; upgrade zslengine to open it"
        )
    return config
