"""Corrections, and samples of live traffic."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("samples", sa.Column("corrected_at", _INTEGER, nullable=True))
    op.add_column("sample_batches", sa.Column("next_position", _INTEGER, nullable=True))
    op.add_column("classifiers", sa.Column("traffic_sample_size", _INTEGER, nullable=False, server_default="0"))
    op.create_table(
        "traffic_rows",
        sa.Column("batch_id", _INTEGER, nullable=False),
        sa.Column("position", _INTEGER, nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("priority", sa.Double(), nullable=False),
        sa.Column("held_until", sa.DateTime(), nullable=True),
        sa.Column("evicted_at", sa.DateTime(), nullable=True),
        sa.Column("evicted_revision", _INTEGER, nullable=True),
        sa.PrimaryKeyConstraint("batch_id", "position", name="pk_traffic_rows"),
        sa.ForeignKeyConstraint(["batch_id"], ["sample_batches.id"], name="fk_traffic_rows_batch_id"),
    )
    op.create_index("ix_traffic_rows_batch_id_digest", "traffic_rows", ["batch_id", "digest"])
    _index_where_set("traffic_rows", "evicted_at")
    _index_where_set("samples", "classifier_id", "corrected_at")


def _index_where_set(table: str, *columns: str) -> None:
    is_set = sa.text(f"{columns[-1]} IS NOT NULL")
    op.create_index(f"ix_{table}_{'_'.join(columns)}", table, columns, sqlite_where=is_set, postgresql_where=is_set)
