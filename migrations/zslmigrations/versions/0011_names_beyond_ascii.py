"""A new class's name is compared with those that are not in ASCII, without reading the others."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_index(
        "ix_class_definitions_beyond_ascii",
        "class_definitions",
        ["classifier_id", "name"],
        sqlite_where=sa.text("end_revision IS NULL AND length(CAST(name AS BLOB)) > length(name)"),
        postgresql_where=sa.text("end_revision IS NULL AND octet_length(name) > length(name)"),
    )
