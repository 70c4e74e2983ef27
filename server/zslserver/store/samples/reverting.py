"""Takes back the batches and edits of some revisions, by making later ones. Lock the classifier first."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from zslserver.store.database import in_pieces, unplanned
from zslserver.store.samples import sample_ids
from zslserver.store.samples.contents import Place
from zslserver.store.samples.snapshots import SampleRow, Snapshot
from zslserver.store.tables import Classifier, Json, Sample, SampleBatch

Kind = tuple[str, int | None]  # a split and a class
Counts = Counter[Kind]


class Edited(NamedTuple):
    """One sample: before the edits, as they left it, and now."""

    before: Json
    after: Json
    now: SampleRow


def end_batches(session: Session, classifier: Classifier, revisions: Collection[int]) -> tuple[Counts, Counts]:
    """Return the samples that went, and the replaced ones that came back."""
    lost, regained = Counts(), Counts()
    query = select(SampleBatch).filter_by(classifier_id=classifier.id)
    batches = [
        row for piece in in_pieces(revisions) for row in session.scalars(query.where(SampleBatch.revision.in_(piece)))
    ]
    for batch in sorted(batches, key=lambda batch: batch.revision or 0, reverse=True):
        its_own = Snapshot.of(classifier).select(Sample.split, Sample.class_id, func.count())
        its_own = its_own.where(SampleBatch.id == batch.id).group_by(Sample.split, Sample.class_id)
        lost += Counter({(split, class_id): count for split, class_id, count in session.execute(its_own)})
        classifier.sample_revision += 1
        batch.end_revision = classifier.sample_revision
        session.flush()
        regained += Snapshot.of(classifier).replaced_by(session, batch.id)
    totals = Counter(classifier.sample_counts)
    for key in lost | regained:
        totals[key[0]] += regained[key] - lost[key]
    classifier.sample_counts = dict(+totals)
    return lost, regained


def edited(session: Session, classifier: Classifier, revisions: Collection[int]) -> tuple[list[Edited], set[Kind]]:
    """The samples that these revisions changed, but for those that are gone, and every kind that any passed through."""
    query, classifier_id = select(*Sample.__table__.columns), unplanned(classifier.id)
    ended = query.where(Sample.classifier_id == classifier_id)
    begun = query.join(SampleBatch).where(SampleBatch.classifier_id == classifier_id)
    before: dict[Place, Json] = {}
    after: dict[Place, Json] = {}
    kinds: set[Kind] = set()
    for piece in in_pieces(sorted(revisions)):
        for row in session.execute(ended.where(Sample.end_revision.in_(piece)).order_by(Sample.end_revision)):
            before.setdefault((row.batch_id, row.position), row._asdict())
            kinds.add((row.split, row.class_id))
        for row in session.execute(begun.where(Sample.first_revision.in_(piece)).order_by(Sample.first_revision)):
            after[row.batch_id, row.position] = row._asdict()
            kinds.add((row.split, row.class_id))
    rows = sample_ids.rows_in_places(session, Snapshot.of(classifier), after)
    return [Edited(before[row.batch_id, row.position], after[row.batch_id, row.position], row) for row in rows], kinds
