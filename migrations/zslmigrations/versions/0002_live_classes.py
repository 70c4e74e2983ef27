"""Samples that can be edited, unpromoted jobs, what `auto` tried, and what made each version."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    with op.batch_alter_table("samples") as samples:
        samples.add_column(sa.Column("first_revision", _INTEGER, nullable=False, server_default="0"))
        samples.add_column(sa.Column("end_revision", _INTEGER, nullable=True))
        samples.drop_constraint("pk_samples", type_="primary")
        samples.create_primary_key("pk_samples", ["batch_id", "position", "first_revision"])
    op.create_index("ix_samples_classifier_id_class_id", "samples", ["classifier_id", "class_id"])

    op.create_index(
        "ix_class_definitions_classifier_id_first_revision", "class_definitions", ["classifier_id", "first_revision"]
    )
    op.create_index(
        "ix_class_definitions_classifier_id_end_revision",
        "class_definitions",
        ["classifier_id", "end_revision"],
        sqlite_where=sa.text("end_revision IS NOT NULL"),
        postgresql_where=sa.text("end_revision IS NOT NULL"),
    )

    op.add_column("jobs", sa.Column("unpromoted", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("models", sa.Column("expected_metrics", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("models", sa.Column("candidates", sa.JSON(), nullable=True))

    op.add_column("versions", sa.Column("cause", sa.Text(), nullable=False, server_default=""))
    op.execute(
        "UPDATE versions SET cause = coalesce((SELECT 'trained by job ' || id FROM jobs"
        " WHERE jobs.classifier_id = versions.classifier_id AND jobs.version = versions.number), 'added classes')"
    )
    op.drop_index("ix_versions_model_id", "versions")
    op.create_index("ix_versions_model_id_class_revision", "versions", ["model_id", "class_revision"])
