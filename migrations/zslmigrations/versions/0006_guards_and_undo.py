"""The guards, the former names of classes, and the steps that can be undone."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

# Every name that a class has had and no longer has, as far as the sweeper has left its definitions.
_NAMES = """
INSERT INTO former_names (classifier_id, name, class_id, revision)
SELECT classifier_id, name, class_id, max(end_revision) FROM class_definitions
GROUP BY classifier_id, name, class_id HAVING count(end_revision) = count(*)
"""
# A merge left no record but the cause of its version, and samples that all moved to one class in one revision.
_MERGED = """
SELECT classifier_id, class_id, max(end_revision) AS ended FROM class_definitions
GROUP BY classifier_id, class_id HAVING count(end_revision) = count(*)
"""
_BY_A_MERGE = """
SELECT 1 FROM versions WHERE classifier_id = :classifier AND class_revision = :ended
AND (cause LIKE 'merged %' OR cause LIKE '%; merged %')
"""
_LAST_MOVE = """
SELECT max(end_revision) FROM samples WHERE classifier_id = :classifier AND class_id = :class
GROUP BY class_id HAVING count(end_revision) = count(*)
"""
_TARGET = """
SELECT (SELECT later.class_id FROM samples later WHERE later.batch_id = samples.batch_id
        AND later.position = samples.position AND later.first_revision = :moved)
FROM samples WHERE classifier_id = :classifier AND class_id = :class AND end_revision = :moved LIMIT 1
"""
_MERGE = """
UPDATE former_names SET merged_into = :target
WHERE classifier_id = :classifier AND (class_id = :class OR merged_into = :class)
"""


def upgrade() -> None:
    op.add_column("classifiers", sa.Column("guarded", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("sample_batches", sa.Column("end_revision", _INTEGER, nullable=True))
    op.create_table(
        "former_names",
        sa.Column("classifier_id", _INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("class_id", _INTEGER, nullable=False),
        sa.Column("revision", _INTEGER, nullable=False),
        sa.Column("merged_into", _INTEGER, nullable=True),
        sa.PrimaryKeyConstraint("classifier_id", "name", "class_id", name="pk_former_names"),
        sa.ForeignKeyConstraint(["classifier_id"], ["classifiers.id"], name="fk_former_names_classifier_id"),
    )
    op.create_index("ix_former_names_classifier_id_class_id", "former_names", ["classifier_id", "class_id"])
    op.create_index("ix_former_names_classifier_id_merged_into", "former_names", ["classifier_id", "merged_into"])
    op.create_table(
        "undo_steps",
        sa.Column("id", _INTEGER, nullable=False),
        sa.Column("classifier_id", _INTEGER, nullable=False),
        sa.Column("undo_group", sa.Text(), nullable=False),
        sa.Column("is_import", sa.Boolean(), nullable=False),
        sa.Column("version_before", _INTEGER, nullable=False),
        sa.Column("class_revision_before", _INTEGER, nullable=False),
        sa.Column("sample_revision_before", _INTEGER, nullable=False),
        sa.Column("sample_revision_after", _INTEGER, nullable=False),
        sa.Column("sample_revisions", sa.JSON(), nullable=False),
        sa.Column("added_class_ids", sa.JSON(), nullable=False),
        sa.Column("ended_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_undo_steps"),
        sa.ForeignKeyConstraint(["classifier_id"], ["classifiers.id"], name="fk_undo_steps_classifier_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_undo_steps_classifier_id_id", "undo_steps", ["classifier_id", "id"])
    op.create_index("ix_undo_steps_ended_at", "undo_steps", ["ended_at"])
    op.execute(_NAMES)
    _find_merges(op.get_bind())


def _find_merges(connection: sa.Connection) -> None:
    """A class whose merge cannot be made out counts as removed, so its name is refused and never misread."""
    for classifier_id, class_id, ended in sorted(connection.execute(sa.text(_MERGED)), key=lambda row: row.ended):
        values = {"classifier": classifier_id, "class": class_id, "ended": ended}
        if connection.scalar(sa.text(_BY_A_MERGE), values):
            values["moved"] = connection.scalar(sa.text(_LAST_MOVE), values)
            if values["moved"] and (target := connection.scalar(sa.text(_TARGET), values)):
                connection.execute(sa.text(_MERGE), values | {"target": target})
