"""Finds samples by their text or id. The comparing is done here, since SQLite knows the case of ASCII alone."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from zslserver.store.samples import sample_ids
from zslserver.store.samples.snapshots import SampleRow, Snapshot
from zslserver.store.tables import Sample, SampleBatch, SampleContent

_MOST_ROWS, _MOST_BYTES = 25_000, 32 << 20  # that one call reads
_ROWS_AT_ONCE = 256
_TEXT = select(SampleContent.data).filter_by(batch_id=Sample.batch_id, position=Sample.position, is_image=False)


class Found(NamedTuple):
    rows: Sequence[SampleRow]
    stopped_at: tuple[int, int] | None  # a batch's revision and a position, if there are samples yet to search


def find(session: Session, samples: Snapshot, listed: Select[*tuple[Any, ...]], words: str, most: int) -> Found:
    """Go through a query from `Snapshot.listed` until `most` samples have the words, or a call has read enough."""
    columns: tuple[Any, ...] = SampleBatch.revision, Sample.position, Sample.sample_id, _TEXT.scalar_subquery()
    query = listed.with_only_columns(*columns).limit(_MOST_ROWS + 1).execution_options(yield_per=_ROWS_AT_ONCE)
    words, byte_count, found, stopped_at = _plain(words), 0, list[tuple[int, int]](), None
    with session.connection().execute(query) as result:
        for count, (revision, position, sample_id, data) in enumerate(result):
            if count == _MOST_ROWS or byte_count > _MOST_BYTES:
                stopped_at = revision, position
                break
            byte_count += len(data or b"")
            text = data.decode(errors="replace") if data else ""
            if words in _plain(text) or words in _plain(sample_id or sample_ids.of_place(revision, position)):
                found.append((revision, position))
                if len(found) == most:
                    break
    rows = sample_ids.rows_in(session, samples, found)
    return Found(sorted(rows, key=lambda row: (row.revision, row.position)), stopped_at)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold()).replace("_", " ")
