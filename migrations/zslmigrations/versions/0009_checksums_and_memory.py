"""Checksums for what is trained on or served, and the memory that jobs need and workers have."""

import json
import zlib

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
_ROWS_A_PIECE = 500


def upgrade() -> None:
    for table, column in _COLUMNS:
        op.add_column(table, sa.Column(column, _INTEGER, nullable=True))
    _sum_classes()


def _sum_classes() -> None:
    """Classes outlive every model. The rest is soon replaced, or would take too long to rewrite."""
    names = "id", "name", "prototype", "name_text", "checksum", "words_checksum"
    table = sa.table("class_definitions", *map(sa.column, names), sa.column("descriptions", sa.JSON()))
    connection, last_id = op.get_bind(), 0
    prototype = sa.cast(table.c.prototype, sa.LargeBinary()).label("prototype")
    piece = sa.select(*table.c["id", "name", "descriptions", "name_text"], prototype)
    piece = piece.order_by(table.c.id).limit(_ROWS_A_PIECE)
    while rows := connection.execute(piece.where(table.c.id > last_id)).all():
        sums = [
            {
                "row_id": row.id,
                "checksum": zlib.crc32(row.name.encode() + row.prototype),
                "words_checksum": zlib.crc32(json.dumps([row.descriptions or [], row.name_text]).encode()),
            }
            for row in rows
        ]
        connection.execute(sa.update(table).where(table.c.id == sa.bindparam("row_id")), sums)
        last_id = rows[-1].id
