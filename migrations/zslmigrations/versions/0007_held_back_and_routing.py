"""What a model was trained on and how it compared with the live one, and each version's threshold for routing."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("jobs", sa.Column("force", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("models", sa.Column("held_back", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("models", sa.Column("against_live", sa.JSON(), nullable=True))
    op.add_column("models", sa.Column("training_set", sa.JSON(), nullable=True))
    op.add_column("models", sa.Column("out_of_fold", sa.LargeBinary(), nullable=True))
    op.add_column("versions", sa.Column("routing", sa.JSON(), nullable=True))
    op.add_column("versions", sa.Column("sample_revision", _INTEGER, nullable=True))
