"""The labels that a person has checked."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "confirmed_labels",
        sa.Column("batch_id", _INTEGER, nullable=False),
        sa.Column("position", _INTEGER, nullable=False),
        sa.Column("class_id", _INTEGER, nullable=False),
        sa.ForeignKeyConstraint(["batch_id"], ["sample_batches.id"], name="fk_confirmed_labels_batch_id"),
        sa.PrimaryKeyConstraint("batch_id", "position", name="pk_confirmed_labels"),
    )
