"""Finds the stored samples that have a given text or image."""

from collections.abc import Collection

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from zslserver.store.database import in_pieces, unplanned
from zslserver.store.samples import sample_ids
from zslserver.store.samples.contents import Content
from zslserver.store.samples.snapshots import SampleRow, Snapshot
from zslserver.store.tables import SampleBatch, SampleContent


def with_contents(session: Session, samples: Snapshot, wanted: Collection[Content]) -> dict[Content, list[SampleRow]]:
    """It goes through all the classifier's contents, but reads only those of the right lengths."""
    query = select(SampleBatch.revision, SampleContent.position, SampleContent.is_image, SampleContent.data)
    query = query.join_from(SampleBatch, SampleContent).where(SampleBatch.revision.is_not(None))
    query = query.where(SampleBatch.classifier_id == unplanned(samples.classifier_id))
    places: dict[tuple[int, int], Content] = {}
    for piece in in_pieces(content.data for content in wanted):
        is_wanted = func.length(SampleContent.data).in_(set(map(len, piece))), SampleContent.data.in_(piece)
        places |= {(row[0] or 0, row[1]): Content(*row[2:]) for row in session.execute(query.where(*is_wanted))}
    found: dict[Content, list[SampleRow]] = {}
    for row in sample_ids.rows_in(session, samples, places):
        found.setdefault(places[row.revision, row.position], []).append(row)
    return found
