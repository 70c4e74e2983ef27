"""Encoders, tuned models, the texts and images of samples, and the descriptions of classes."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "encoders",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("legacy", sa.Boolean(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("upload_blob_id", _INTEGER, nullable=True),
        sa.Column("blob_id", _INTEGER, nullable=True),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("width", _INTEGER, nullable=False),
        sa.Column("worker_id", sa.Text(), nullable=True),
        sa.Column("attempts", _INTEGER, nullable=False),
        sa.Column("requested_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_encoders"),
        sa.UniqueConstraint("kind", "model", "legacy", name="uq_encoders_kind_model_legacy"),
        sa.ForeignKeyConstraint(["upload_blob_id"], ["blobs.id"], name="fk_encoders_upload_blob_id"),
        sa.ForeignKeyConstraint(["blob_id"], ["blobs.id"], name="fk_encoders_blob_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "encoder_uses",
        sa.Column("classifier_id", _INTEGER, nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("encoder_id", _INTEGER, nullable=False),
        sa.PrimaryKeyConstraint("classifier_id", "purpose", name="pk_encoder_uses"),
        sa.ForeignKeyConstraint(["classifier_id"], ["classifiers.id"], name="fk_encoder_uses_classifier_id"),
        sa.ForeignKeyConstraint(["encoder_id"], ["encoders.id"], name="fk_encoder_uses_encoder_id"),
    )
    op.create_table(
        "sample_contents",
        sa.Column("batch_id", _INTEGER, nullable=False),
        sa.Column("position", _INTEGER, nullable=False),
        sa.Column("is_image", sa.Boolean(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("batch_id", "position", name="pk_sample_contents"),
        sa.ForeignKeyConstraint(["batch_id"], ["sample_batches.id"], name="fk_sample_contents_batch_id"),
    )
    op.create_table(
        "tunings",
        sa.Column("model_id", _INTEGER, nullable=False),
        sa.Column("encoder_blob_id", _INTEGER, nullable=False),
        sa.Column("vectors_blob_id", _INTEGER, nullable=False),
        sa.PrimaryKeyConstraint("model_id", name="pk_tunings"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_tunings_model_id"),
        sa.ForeignKeyConstraint(["encoder_blob_id"], ["blobs.id"], name="fk_tunings_encoder_blob_id"),
        sa.ForeignKeyConstraint(["vectors_blob_id"], ["blobs.id"], name="fk_tunings_vectors_blob_id"),
    )
    op.add_column("classifiers", sa.Column("discard_content", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("class_definitions", sa.Column("descriptions", sa.JSON(), nullable=True))
    op.add_column("class_definitions", sa.Column("name_text", sa.Text(), nullable=True))
    op.add_column("class_records", sa.Column("prototype", sa.LargeBinary(), nullable=True))
    op.add_column("sample_batches", sa.Column("has_replaced", sa.Boolean(), nullable=False, server_default=sa.false()))
