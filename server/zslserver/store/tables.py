"""The schema. A change here needs a migration in `zslmigrations`. Times are UTC; vectors are little-endian float32."""

from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    ColumnElement,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Text,
    UniqueConstraint,
    and_,
    false,
    or_,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, MappedColumn, mapped_column

from zslserver.store import checksums
from zslserver.values import EncoderState, JobState, Purpose

Key = Annotated[int, mapped_column(primary_key=True)]
Json = dict[str, Any]
# SQLite would otherwise give a deleted row's id to a new one, which caches and queued work would mistake for it.
_FRESH_IDS = {"sqlite_autoincrement": True}


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


class Table(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        int: BigInteger().with_variant(Integer, "sqlite"),
        float: Double,
        str: Text,
        Json: JSON(none_as_null=True),
        list[int]: JSON,
        list[str]: JSON,
        list[Json]: JSON,
    }


class Revised:
    """A row that holds from one revision up to, but not including, another."""

    first_revision: Mapped[int]
    end_revision: Mapped[int | None]

    @classmethod
    def holds_at(cls, revision: int | Mapped[int]) -> ColumnElement[bool]:
        # Adding 0 keeps SQLite from the index on this column, which here would lead it through nearly every row.
        return and_(cls.first_revision + 0 <= revision, or_(cls.end_revision.is_(None), cls.end_revision > revision))


def _partial_index(*columns: str, where: str, unique: bool = False) -> Index:
    return Index(None, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))


def _checksum_of(column: str) -> MappedColumn[Any]:
    """Every insert fills it in. Whatever reads the other column must check it."""
    return mapped_column(default=lambda context: checksums.of(context.get_current_parameters().get(column)))


class Classifier(Table):
    __tablename__ = "classifiers"
    __table_args__ = _FRESH_IDS

    id: Mapped[Key]
    name: Mapped[str | None] = mapped_column(unique=True)  # null once deleted, until the sweeper is done
    feature_width: Mapped[int]
    prototype_width: Mapped[int]
    shared_space: Mapped[bool]
    feature_names: Mapped[list[str]] = mapped_column(deferred=True)
    attribute_names: Mapped[list[str]] = mapped_column(deferred=True)
    encoder: Mapped[str]
    discard_content: Mapped[bool] = mapped_column(server_default=false())
    guarded: Mapped[bool] = mapped_column(server_default=false())
    traffic_sample_size: Mapped[int] = mapped_column(server_default="0")
    live_version: Mapped[int] = mapped_column(default=0)
    last_version: Mapped[int] = mapped_column(default=0)
    last_class_id: Mapped[int] = mapped_column(default=0)
    class_revision: Mapped[int] = mapped_column(default=0)
    sample_revision: Mapped[int] = mapped_column(default=0)
    # The sweeper has erased the samples that were gone at `erased_revision`, and will go on to `noted_revision`.
    erased_revision: Mapped[int] = mapped_column(server_default="0")
    noted_revision: Mapped[int] = mapped_column(server_default="0")
    noted_at: Mapped[datetime | None]  # null if it has nothing to do
    last_erased_deletion: Mapped[int] = mapped_column(server_default="0")  # the revision, of a training sample's
    class_count: Mapped[int] = mapped_column(default=0)
    sample_counts: Mapped[Json] = mapped_column(default=dict)  # by split
    created_at: Mapped[datetime] = mapped_column(default=now)

    def width_for(self, purpose: Purpose) -> int:
        return self.feature_width if purpose == Purpose.SAMPLES else self.prototype_width


class StoredEncoder(Table):
    """Once it is ready, it never changes. Each of its blobs is a ZIP file."""

    __tablename__ = "encoders"
    __table_args__ = (UniqueConstraint("kind", "model", "legacy"), _FRESH_IDS)

    id: Mapped[Key]
    kind: Mapped[str]
    model: Mapped[str]
    legacy: Mapped[bool]
    state: Mapped[str] = mapped_column(default=EncoderState.PREPARING)
    error: Mapped[str] = mapped_column(default="")
    upload_blob_id: Mapped[int | None] = mapped_column(
        ForeignKey("blobs.id")
    )  # a caller's folder, until it is prepared
    blob_id: Mapped[int | None] = mapped_column(ForeignKey("blobs.id"))
    digest: Mapped[str] = mapped_column(default="")
    width: Mapped[int] = mapped_column(default=0)  # 0 until it is ready
    worker_id: Mapped[str | None]  # while a worker prepares it
    attempts: Mapped[int] = mapped_column(default=0)
    requested_at: Mapped[datetime] = mapped_column(default=now)  # the last time


class EncoderUse(Table):
    __tablename__ = "encoder_uses"

    classifier_id: Mapped[int] = mapped_column(ForeignKey("classifiers.id"), primary_key=True)
    purpose: Mapped[str] = mapped_column(primary_key=True)
    encoder_id: Mapped[int] = mapped_column(ForeignKey("encoders.id"))


class ClassDefinition(Revised, Table):
    """Any change of a class begins a new definition. Even new examples do, since they need a new record."""

    __tablename__ = "class_definitions"
    __table_args__ = (
        Index(None, "classifier_id", "class_id"),
        Index(None, "classifier_id", "first_revision"),
        _partial_index("classifier_id", "end_revision", where="end_revision IS NOT NULL"),
        _partial_index("classifier_id", "name", where="end_revision IS NULL", unique=True),
        Index(  # for `spellings`, whose query must have the same condition
            "ix_class_definitions_beyond_ascii",
            "classifier_id",
            "name",
            sqlite_where=text("end_revision IS NULL AND length(CAST(name AS BLOB)) > length(name)"),
            postgresql_where=text("end_revision IS NULL AND octet_length(name) > length(name)"),
        ),
        _FRESH_IDS,
    )

    id: Mapped[Key]
    classifier_id: Mapped[int] = mapped_column(ForeignKey("classifiers.id"))
    class_id: Mapped[int]
    name: Mapped[str]
    prototype: Mapped[bytes]
    descriptions: Mapped[list[str] | None]  # null if it was stored before schema 0004
    name_text: Mapped[str | None]  # what was encoded for a class without descriptions: its name at the time
    checksum: Mapped[int | None]  # of the name and the prototype
    words_checksum: Mapped[int | None]  # of the descriptions and `name_text`, which serving does not read


class FormerName(Table):
    """A name that a class gave up, by a rename or a removal. It outlasts the definitions, which are swept."""

    __tablename__ = "former_names"
    __table_args__ = (Index(None, "classifier_id", "class_id"), Index(None, "classifier_id", "merged_into"))

    classifier_id: Mapped[int] = mapped_column(ForeignKey("classifiers.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    class_id: Mapped[Key]
    revision: Mapped[int]  # of the classes, when it last gave the name up
    merged_into: Mapped[int | None]  # where its samples are after all merges so far: a class, or `NO_CLASS`


class Blob(Table):
    __tablename__ = "blobs"
    __table_args__ = _FRESH_IDS

    id: Mapped[Key]
    chunk_count: Mapped[int] = mapped_column(default=0)
    expires_at: Mapped[datetime | None] = mapped_column(index=True)  # null while something owns it


class Chunk(Table):
    __tablename__ = "chunks"

    digest: Mapped[bytes] = mapped_column(primary_key=True)  # SHA-256
    data: Mapped[bytes]


class BlobChunk(Table):
    __tablename__ = "blob_chunks"

    blob_id: Mapped[int] = mapped_column(ForeignKey("blobs.id"), primary_key=True)
    position: Mapped[Key]
    digest: Mapped[bytes] = mapped_column(ForeignKey("chunks.digest"), index=True)


class SampleBatch(Table):
    """One upload. Its blob holds the feature rows, `chunk_rows` to a chunk."""

    __tablename__ = "sample_batches"
    __table_args__ = (
        UniqueConstraint("classifier_id", "revision"),
        _partial_index("classifier_id", "replaced_count", where="replaced_count > 0"),
        _FRESH_IDS,
    )

    id: Mapped[Key]
    classifier_id: Mapped[int] = mapped_column(ForeignKey("classifiers.id"))
    revision: Mapped[int | None]  # null until the upload is whole
    blob_id: Mapped[int] = mapped_column(ForeignKey("blobs.id"), index=True)
    chunk_rows: Mapped[int]
    end_revision: Mapped[int | None]  # from which it is undone, and neither holds nor replaces any sample
    replaced_count: Mapped[int] = mapped_column(server_default="1")  # of samples, until those are erased; 1 if unknown
    has_replaced: Mapped[bool] = mapped_column(server_default=false())  # only for an older server, during an upgrade
    next_position: Mapped[int | None]  # only in the batch of live traffic, which goes on growing

    @classmethod
    def holds_at(cls, revision: int) -> ColumnElement[bool]:
        return and_(cls.revision <= revision, or_(cls.end_revision.is_(None), cls.end_revision > revision))


class Sample(Revised, Table):
    """An edit ends a sample's row and begins another. A later batch with the same `sample_id` replaces the sample."""

    __tablename__ = "samples"
    __table_args__ = (
        # Each is partial, so that no statistics can make one look fit for another's query.
        _partial_index("classifier_id", "sample_id", where="sample_id IS NOT NULL"),
        _partial_index("classifier_id", "class_id", where="class_id IS NOT NULL"),
        _partial_index("classifier_id", "corrected_at", where="corrected_at IS NOT NULL"),
        _partial_index("classifier_id", "end_revision", where="end_revision IS NOT NULL"),
    )

    batch_id: Mapped[int] = mapped_column(ForeignKey("sample_batches.id"), primary_key=True)
    position: Mapped[Key]
    first_revision: Mapped[int] = mapped_column(primary_key=True, server_default="0")  # 0 as uploaded
    classifier_id: Mapped[int]
    sample_id: Mapped[str | None]  # if none was given, the batch and position identify it
    split: Mapped[str]
    class_id: Mapped[int | None]  # null if it is unlabelled, and `NO_CLASS` for "none of these"
    test_unseen: Mapped[bool]
    corrected_at: Mapped[int | None]  # the revision at which its label was given, if that was a correction


class SampleContent(Table):
    __tablename__ = "sample_contents"

    batch_id: Mapped[int] = mapped_column(ForeignKey("sample_batches.id"), primary_key=True)
    position: Mapped[Key]
    is_image: Mapped[bool]
    data: Mapped[bytes]
    checksum: Mapped[int | None] = _checksum_of("data")


class TrafficRow(Table):
    """A sample that was picked from live traffic."""

    __tablename__ = "traffic_rows"
    __table_args__ = (Index(None, "batch_id", "digest"),)

    batch_id: Mapped[int] = mapped_column(ForeignKey("sample_batches.id"), primary_key=True)
    position: Mapped[Key]
    digest: Mapped[bytes]  # SHA-256 of what the caller sent
    priority: Mapped[float]  # the lowest is evicted first
    held_until: Mapped[datetime | None]  # till then, a person may be reviewing it, so others are evicted first
    evicted_at: Mapped[datetime | None]
    evicted_revision: Mapped[int | None]  # only for an older server, during an upgrade


class ConfirmedLabel(Table):
    __tablename__ = "confirmed_labels"

    batch_id: Mapped[int] = mapped_column(ForeignKey("sample_batches.id"), primary_key=True)
    position: Mapped[Key]
    class_id: Mapped[int]


class UndoStep(Table):
    """An import or a labelling, of one call or several. A classifier's steps are undone from the last to the first."""

    __tablename__ = "undo_steps"
    __table_args__ = (Index(None, "classifier_id", "id"), _FRESH_IDS)

    id: Mapped[Key]
    classifier_id: Mapped[int] = mapped_column(ForeignKey("classifiers.id"))
    undo_group: Mapped[str]  # empty if its call gave none
    is_import: Mapped[bool]
    version_before: Mapped[int]  # the live one
    class_revision_before: Mapped[int]
    sample_revision_before: Mapped[int]
    sample_revision_after: Mapped[int]
    sample_revisions: Mapped[list[int]]  # those between the two that its own batches and edits made
    added_class_ids: Mapped[list[int]]
    ended_at: Mapped[datetime] = mapped_column(index=True)


class Job(Table):
    """A job trains on the classes and samples as they stood at its two revisions."""

    __tablename__ = "jobs"
    __table_args__ = _FRESH_IDS

    id: Mapped[Key]
    classifier_id: Mapped[int] = mapped_column(ForeignKey("classifiers.id"), index=True)
    class_revision: Mapped[int]
    sample_revision: Mapped[int]
    recipe: Mapped[Json]
    unpromoted: Mapped[bool] = mapped_column(server_default=false())
    needs_gpu: Mapped[bool] = mapped_column(server_default=false())
    force: Mapped[bool] = mapped_column(server_default=false())
    memory: Mapped[int | None]  # the bytes that it is estimated to need; unknown for an older server's job
    worker_id: Mapped[str | None]  # of the latest attempt
    state: Mapped[str] = mapped_column(default=JobState.QUEUED, index=True)
    fraction: Mapped[float] = mapped_column(default=0.0)
    attempt: Mapped[int] = mapped_column(default=0)  # only the latest attempt may write
    crashes: Mapped[int] = mapped_column(default=0)  # since the last checkpoint
    checkpoint_blob_id: Mapped[int | None] = mapped_column(ForeignKey("blobs.id"), index=True)
    error: Mapped[str] = mapped_column(default="")
    version: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime] = mapped_column(default=now)
    started_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]


class JobEvent(Table):
    __tablename__ = "job_events"

    id: Mapped[Key]
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id"), index=True)
    progress: Mapped[Json]


class StoredModel(Table):
    __tablename__ = "models"
    __table_args__ = _FRESH_IDS

    id: Mapped[Key]
    classifier_id: Mapped[int] = mapped_column(ForeignKey("classifiers.id"), index=True)
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id"), index=True)
    core_blob_id: Mapped[int] = mapped_column(ForeignKey("blobs.id"), index=True)
    recipe: Mapped[Json]
    notes: Mapped[list[str]]
    expected_metrics: Mapped[Json | None]
    candidates: Mapped[list[Json] | None]
    promoted: Mapped[bool] = mapped_column(server_default=false())  # made live by a call, at some time
    held_back: Mapped[bool] = mapped_column(server_default=false())  # by the guards, when its job ended
    against_live: Mapped[Json | None]
    training_set: Mapped[Json | None]
    out_of_fold: Mapped[bytes | None] = mapped_column(deferred=True)  # training's answers for rows that it held out
    out_of_fold_checksum: Mapped[int | None] = _checksum_of("out_of_fold")
    known_rows_checksum: Mapped[int | None]
    known_rows: Mapped[bytes | None] = mapped_column(deferred=True)  # its samples' hashes, once any may be erased


class Tuning(Table):
    """A model that has one takes the vectors of its own encoder, and not those of its classifier's."""

    __tablename__ = "tunings"

    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"), primary_key=True)
    encoder_blob_id: Mapped[int] = mapped_column(ForeignKey("blobs.id"))  # a ZIP file
    vectors_blob_id: Mapped[int] = mapped_column(ForeignKey("blobs.id"))  # that encoder's, for some stored samples
    erasures: Mapped[int] = mapped_column(server_default="0")  # of samples, that those vectors have yet to follow


class ClassRecord(Table):
    """A class's row in each of a model's heads. Never changed once written."""

    __tablename__ = "class_records"

    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"), primary_key=True)
    definition_id: Mapped[int] = mapped_column(ForeignKey("class_definitions.id"), primary_key=True, index=True)
    seen: Mapped[bool]
    checksum: Mapped[int]  # CRC-32 of the record
    record: Mapped[bytes]
    prototype: Mapped[bytes | None]  # a tuned model's own, in place of the definition's
    prototype_checksum: Mapped[int | None] = _checksum_of("prototype")


class StoredRanking(Table):
    __tablename__ = "rankings"

    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"), primary_key=True)
    position: Mapped[Key]
    metric: Mapped[str]
    round: Mapped[int]
    classes: Mapped[list[Json]]


class Version(Table):
    __tablename__ = "versions"
    __table_args__ = (Index(None, "model_id", "class_revision"),)

    classifier_id: Mapped[int] = mapped_column(ForeignKey("classifiers.id"), primary_key=True)
    number: Mapped[Key]
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"))
    class_revision: Mapped[int]
    class_count: Mapped[int]
    unseen_count: Mapped[int]
    metrics: Mapped[Json | None]
    cause: Mapped[str] = mapped_column(server_default=text("''"))
    routing: Mapped[Json | None]  # the live version's is also where the precision that was asked for is kept
    routing_checksum: Mapped[int | None] = _checksum_of("routing")
    sample_revision: Mapped[int | None]  # when it was made; null if that was before schema 0007
    created_at: Mapped[datetime] = mapped_column(default=now)


class Request(Table):
    __tablename__ = "requests"

    request_id: Mapped[str] = mapped_column(primary_key=True)
    fingerprint: Mapped[bytes]
    outcome: Mapped[Json | None]
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)


class Worker(Table):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    device: Mapped[str]
    beats: Mapped[int]  # a count, not a time, so that clocks need not agree
    stopped: Mapped[bool]
    memory: Mapped[int | None]  # the bytes that it can give a job; an older worker does not say
    host: Mapped[str] = mapped_column(server_default=text("''"))
    # Seconds since 1970 by the database's clock. They are only for people: a takeover goes by `beats`.
    started_at: Mapped[float | None]
    heard_at: Mapped[float | None]


class ApiKey(Table):
    __tablename__ = "api_keys"
    __table_args__ = (_partial_index("name", where="revoked_at IS NULL", unique=True), _FRESH_IDS)

    id: Mapped[Key]
    name: Mapped[str]
    role: Mapped[str]
    digest: Mapped[bytes]  # SHA-256, which is enough for a secret of 256 random bits
    created_at: Mapped[datetime] = mapped_column(default=now)
    revoked_at: Mapped[datetime | None]
