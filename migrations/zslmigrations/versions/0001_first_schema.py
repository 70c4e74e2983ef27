"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "blobs",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("chunk_count", _INTEGER, nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_blobs"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_blobs_expires_at", "blobs", ["expires_at"], unique=False)
    op.create_table(
        "chunks",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_chunks"),
    )
    op.create_table(
        "classifiers",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("feature_width", _INTEGER, nullable=False),
        sa.Column("prototype_width", _INTEGER, nullable=False),
        sa.Column("shared_space", sa.Boolean(), nullable=False),
        sa.Column("feature_names", sa.JSON(), nullable=False),
        sa.Column("attribute_names", sa.JSON(), nullable=False),
        sa.Column("encoder", sa.Text(), nullable=False),
        sa.Column("live_version", _INTEGER, nullable=False),
        sa.Column("last_version", _INTEGER, nullable=False),
        sa.Column("last_class_id", _INTEGER, nullable=False),
        sa.Column("class_revision", _INTEGER, nullable=False),
        sa.Column("sample_revision", _INTEGER, nullable=False),
        sa.Column("class_count", _INTEGER, nullable=False),
        sa.Column("sample_counts", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_classifiers"),
        sa.UniqueConstraint("name", name="uq_classifiers_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "requests",
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.LargeBinary(), nullable=False),
        sa.Column("outcome", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("request_id", name="pk_requests"),
    )
    op.create_index("ix_requests_created_at", "requests", ["created_at"], unique=False)
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("beats", _INTEGER, nullable=False),
        sa.Column("stopped", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_workers"),
    )
    op.create_table(
        "blob_chunks",
        sa.Column("blob_id", _INTEGER, nullable=False),
        sa.Column("position", _INTEGER, nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["blob_id"], ["blobs.id"], name="fk_blob_chunks_blob_id"),
        sa.ForeignKeyConstraint(["digest"], ["chunks.digest"], name="fk_blob_chunks_digest"),
        sa.PrimaryKeyConstraint("blob_id", "position", name="pk_blob_chunks"),
    )
    op.create_index("ix_blob_chunks_digest", "blob_chunks", ["digest"], unique=False)
    op.create_table(
        "class_definitions",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("classifier_id", _INTEGER, nullable=False),
        sa.Column("class_id", _INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("first_revision", _INTEGER, nullable=False),
        sa.Column("end_revision", _INTEGER, nullable=True),
        sa.Column("prototype", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["classifier_id"], ["classifiers.id"], name="fk_class_definitions_classifier_id"),
        sa.PrimaryKeyConstraint("id", name="pk_class_definitions"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_class_definitions_classifier_id_class_id", "class_definitions", ["classifier_id", "class_id"], unique=False
    )
    op.create_index(
        "ix_class_definitions_classifier_id_name",
        "class_definitions",
        ["classifier_id", "name"],
        unique=True,
        sqlite_where=sa.text("end_revision IS NULL"),
        postgresql_where=sa.text("end_revision IS NULL"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("classifier_id", _INTEGER, nullable=False),
        sa.Column("class_revision", _INTEGER, nullable=False),
        sa.Column("sample_revision", _INTEGER, nullable=False),
        sa.Column("recipe", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("fraction", sa.Double(), nullable=False),
        sa.Column("attempt", _INTEGER, nullable=False),
        sa.Column("crashes", _INTEGER, nullable=False),
        sa.Column("checkpoint_blob_id", _INTEGER, nullable=True),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("version", _INTEGER, nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=True),
        sa.Column("ended_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["checkpoint_blob_id"], ["blobs.id"], name="fk_jobs_checkpoint_blob_id"),
        sa.ForeignKeyConstraint(["classifier_id"], ["classifiers.id"], name="fk_jobs_classifier_id"),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_jobs_checkpoint_blob_id", "jobs", ["checkpoint_blob_id"], unique=False)
    op.create_index("ix_jobs_classifier_id", "jobs", ["classifier_id"], unique=False)
    op.create_index("ix_jobs_state", "jobs", ["state"], unique=False)
    op.create_table(
        "sample_batches",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("classifier_id", _INTEGER, nullable=False),
        sa.Column("revision", _INTEGER, nullable=True),
        sa.Column("blob_id", _INTEGER, nullable=False),
        sa.Column("chunk_rows", _INTEGER, nullable=False),
        sa.ForeignKeyConstraint(["blob_id"], ["blobs.id"], name="fk_sample_batches_blob_id"),
        sa.ForeignKeyConstraint(["classifier_id"], ["classifiers.id"], name="fk_sample_batches_classifier_id"),
        sa.PrimaryKeyConstraint("id", name="pk_sample_batches"),
        sa.UniqueConstraint("classifier_id", "revision", name="uq_sample_batches_classifier_id_revision"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_sample_batches_blob_id", "sample_batches", ["blob_id"], unique=False)
    op.create_table(
        "job_events",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("job_id", _INTEGER, nullable=False),
        sa.Column("progress", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_job_events_job_id"),
        sa.PrimaryKeyConstraint("id", name="pk_job_events"),
    )
    op.create_index("ix_job_events_job_id", "job_events", ["job_id"], unique=False)
    op.create_table(
        "models",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("classifier_id", _INTEGER, nullable=False),
        sa.Column("job_id", _INTEGER, nullable=False),
        sa.Column("core_blob_id", _INTEGER, nullable=False),
        sa.Column("recipe", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("notes", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["classifier_id"], ["classifiers.id"], name="fk_models_classifier_id"),
        sa.ForeignKeyConstraint(["core_blob_id"], ["blobs.id"], name="fk_models_core_blob_id"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_models_job_id"),
        sa.PrimaryKeyConstraint("id", name="pk_models"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_models_classifier_id", "models", ["classifier_id"], unique=False)
    op.create_index("ix_models_core_blob_id", "models", ["core_blob_id"], unique=False)
    op.create_index("ix_models_job_id", "models", ["job_id"], unique=False)
    op.create_table(
        "samples",
        sa.Column("batch_id", _INTEGER, nullable=False),
        sa.Column("position", _INTEGER, nullable=False),
        sa.Column("classifier_id", _INTEGER, nullable=False),
        sa.Column("sample_id", sa.Text(), nullable=True),
        sa.Column("split", sa.Text(), nullable=False),
        sa.Column("class_id", _INTEGER, nullable=True),
        sa.Column("test_unseen", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["batch_id"], ["sample_batches.id"], name="fk_samples_batch_id"),
        sa.PrimaryKeyConstraint("batch_id", "position", name="pk_samples"),
    )
    op.create_index("ix_samples_classifier_id_sample_id", "samples", ["classifier_id", "sample_id"], unique=False)
    op.create_table(
        "class_records",
        sa.Column("model_id", _INTEGER, nullable=False),
        sa.Column("definition_id", _INTEGER, nullable=False),
        sa.Column("seen", sa.Boolean(), nullable=False),
        sa.Column("checksum", _INTEGER, nullable=False),
        sa.Column("record", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["definition_id"], ["class_definitions.id"], name="fk_class_records_definition_id"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_class_records_model_id"),
        sa.PrimaryKeyConstraint("model_id", "definition_id", name="pk_class_records"),
    )
    op.create_index("ix_class_records_definition_id", "class_records", ["definition_id"], unique=False)
    op.create_table(
        "rankings",
        sa.Column("model_id", _INTEGER, nullable=False),
        sa.Column("position", _INTEGER, nullable=False),
        sa.Column("metric", sa.Text(), nullable=False),
        sa.Column("round", _INTEGER, nullable=False),
        sa.Column("classes", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_rankings_model_id"),
        sa.PrimaryKeyConstraint("model_id", "position", name="pk_rankings"),
    )
    op.create_table(
        "versions",
        sa.Column("classifier_id", _INTEGER, nullable=False),
        sa.Column("number", _INTEGER, nullable=False),
        sa.Column("model_id", _INTEGER, nullable=False),
        sa.Column("class_revision", _INTEGER, nullable=False),
        sa.Column("class_count", _INTEGER, nullable=False),
        sa.Column("unseen_count", _INTEGER, nullable=False),
        sa.Column("metrics", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["classifier_id"], ["classifiers.id"], name="fk_versions_classifier_id"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_versions_model_id"),
        sa.PrimaryKeyConstraint("classifier_id", "number", name="pk_versions"),
    )
    op.create_index("ix_versions_model_id", "versions", ["model_id"], unique=False)
