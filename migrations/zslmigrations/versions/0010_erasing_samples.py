"""Deleted and replaced samples are erased, and the indexes of samples are partial."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    for name in ("noted_revision", "erased_revision", "last_erased_deletion"):
        op.add_column("classifiers", sa.Column(name, _INTEGER, nullable=False, server_default="0"))
    op.add_column("classifiers", sa.Column("noted_at", sa.DateTime(), nullable=True))
    # Any batch that is older, or that an older server adds, may have replaced something.
    op.add_column("sample_batches", sa.Column("replaced_count", _INTEGER, nullable=False, server_default="1"))
    op.add_column("models", sa.Column("known_rows_checksum", _INTEGER, nullable=True))
    op.add_column("models", sa.Column("known_rows", sa.LargeBinary(), nullable=True))
    op.add_column("tunings", sa.Column("erasures", _INTEGER, nullable=False, server_default="0"))
    op.drop_index("ix_traffic_rows_evicted_at", "traffic_rows")
    for column in ("sample_id", "class_id"):
        op.drop_index(f"ix_samples_classifier_id_{column}", "samples")
    for column in ("sample_id", "class_id", "end_revision"):
        _index("samples", column, where=f"{column} IS NOT NULL")
    _index("sample_batches", "replaced_count", where="replaced_count > 0")


def _index(table: str, column: str, where: str) -> None:
    name, only = f"ix_{table}_classifier_id_{column}", sa.text(where)
    op.create_index(name, table, ["classifier_id", column], sqlite_where=only, postgresql_where=only)
