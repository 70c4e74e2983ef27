"""Checksums for what is trained on or served, and the memory that jobs need and workers have."""

import json
import zlib
from collections.abc import Sequence

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_COLUMNS = (
    ("class_definitions", "checksum"),
    ("class_definitions", "words_checksum"),
    ("class_records", "prototype_checksum"),
    ("sample_contents", "checksum"),
    ("models", "out_of_fold_checksum"),
    ("versions", "routing_checksum"),
    ("jobs", "memory"),
    ("workers", "memory"),
)
_CLASSES = sa.table(
    "class_definitions",
    *map(sa.column, ("id", "name", "prototype", "name_text", "checksum", "words_checksum")),
    sa.column("descriptions", sa.JSON()),
)
_ROWS_A_PIECE = 500


def upgrade() -> None:
    for table, column in _COLUMNS:
        op.add_column(table, sa.Column(column, _INTEGER, nullable=True))
    _sum_classes()


def _sum_classes() -> None:
    """Classes outlive every model. The rest is soon replaced, or would take too long to rewrite."""
    connection, last_id = op.get_bind(), 0
    piece = sa.select(_CLASSES.c.id).order_by(_CLASSES.c.id).limit(_ROWS_A_PIECE)
    while ids := connection.scalars(piece.where(_CLASSES.c.id > last_id)).all():
        if sums := _sums_of(connection, ids):
            connection.execute(sa.update(_CLASSES).where(_CLASSES.c.id == sa.bindparam("row_id")), sums)
        last_id = ids[-1]


def _sums_of(connection: sa.Connection, ids: Sequence[int]) -> list[dict[str, int]]:
    """A row that cannot be decoded gets none. Its readers will report it, and the other classifiers must serve."""
    prototype = sa.cast(_CLASSES.c.prototype, sa.LargeBinary()).label("prototype")
    query = sa.select(*_CLASSES.c["id", "name", "descriptions", "name_text"], prototype)
    with connection.begin_nested() as savepoint:  # or PostgreSQL would end the whole transaction
        try:
            return [
                {
                    "row_id": row.id,
                    "checksum": zlib.crc32(row.name.encode() + row.prototype),
                    "words_checksum": zlib.crc32(json.dumps([row.descriptions or [], row.name_text]).encode()),
                }
                for row in connection.execute(query.where(_CLASSES.c.id.in_(ids))).all()
            ]
        except Exception:  # its class depends on the driver, and on which byte changed
            savepoint.rollback()
    return [sums for row_id in ids for sums in _sums_of(connection, [row_id])] if len(ids) > 1 else []
