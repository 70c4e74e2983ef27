"""A tuned model holds its own vectors for some labelled samples. They go when those samples are erased."""

from collections.abc import Collection
from itertools import groupby

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from zslserver.store import blobs
from zslserver.store.database import Database, in_pieces
from zslserver.store.models import tunings
from zslserver.store.samples.contents import RowKey
from zslserver.store.sweeping.cleaning import Cleaning
from zslserver.store.tables import Classifier, Sample, SampleBatch, StoredModel, Tuning, Version


def drop_erased(cleaning: Cleaning) -> None:
    query = select(Tuning, StoredModel.classifier_id).join(StoredModel).where(Tuning.erasures > 0)
    with cleaning.database.read() as session:
        outdated = session.execute(query.where(select(Version).filter_by(model_id=Tuning.model_id).exists())).all()
    for tuning, classifier_id in outdated:
        with cleaning.apart():
            _drop_erased(cleaning.database, tuning, classifier_id)


def _drop_erased(database: Database, tuning: Tuning, classifier_id: int) -> None:
    with database.read() as session:
        vectors = tunings.vectors(session, tuning.model_id)
        stored = _stored(session, vectors)
    kept = {key: vector for key, vector in vectors.items() if key in stored}
    blob_id = tunings.write_vectors(database, kept) if len(kept) < len(vectors) else None
    with database.write_piece() as session:
        # Once the model is pruned or its classifier deleted, the sweeper would not look for a new blob.
        classifier = session.get(Classifier, classifier_id, with_for_update={"key_share": True})
        is_wanted = classifier and classifier.name and session.scalar(_a_version_of(tuning))
        latest = session.get(Tuning, tuning.model_id) if is_wanted else None
        if latest and (latest.vectors_blob_id, latest.erasures) == (tuning.vectors_blob_id, tuning.erasures):
            latest.erasures = 0
            if blob_id:
                blobs.keep(session, blob_id)
                latest.vectors_blob_id, blob_id = blob_id, latest.vectors_blob_id
        if blob_id:
            blobs.discard(session, blob_id)


def _a_version_of(tuning: Tuning) -> Select[int]:
    return select(Version.number).filter_by(model_id=tuning.model_id).limit(1)


def _stored(session: Session, keys: Collection[RowKey]) -> set[RowKey]:
    query = select(SampleBatch.blob_id, Sample.position).join_from(SampleBatch, Sample)
    return {
        (blob_id, position)
        for blob_id, of_batch in groupby(sorted(keys), lambda key: key[0])
        for piece in in_pieces(position for _, position in of_batch)
        for _, position in session.execute(query.where(SampleBatch.blob_id == blob_id, Sample.position.in_(piece)))
    }
