"""API keys, jobs that need a GPU, models that were promoted, and what a list of workers shows."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("revoked_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_api_keys"),
        sqlite_autoincrement=True,
    )
    in_force = sa.text("revoked_at IS NULL")
    op.create_index(
        "ix_api_keys_name", "api_keys", ["name"], unique=True, sqlite_where=in_force, postgresql_where=in_force
    )

    op.add_column("jobs", sa.Column("needs_gpu", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("jobs", sa.Column("worker_id", sa.Text(), nullable=True))

    op.add_column("models", sa.Column("promoted", sa.Boolean(), nullable=False, server_default=sa.false()))

    op.add_column("workers", sa.Column("host", sa.Text(), nullable=False, server_default=""))
    op.add_column("workers", sa.Column("started_at", sa.Double(), nullable=True))
    op.add_column("workers", sa.Column("heard_at", sa.Double(), nullable=True))
