"""Stored samples as a person sees them: an id, with a text or an image."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from sqlalchemy.orm import Session

from zslapi.limits import LONGEST_SHOWN_TEXT, MOST_SUGGESTIONS, SHOWN_CONTENT_BYTES
from zslengine.checks import quoted
from zslengine.errors import InvalidInputError
from zslserver.errors import LimitError, NotFoundError
from zslserver.store.database import Database
from zslserver.store.samples import contents, sample_ids
from zslserver.store.samples.contents import Content
from zslserver.store.samples.snapshots import Locations, SampleRow, Snapshot
from zslserver.store.tables import Classifier
from zslserver.values import Split

_DEFAULT_SUGGESTIONS = 20


@dataclass(frozen=True)
class Shown:
    id: str
    split: Split
    text: str  # this and `image` are empty unless they were asked for, and kept
    image: bytes


def shown(
    database: Database,
    samples: Snapshot,
    locations: Locations,
    with_content: bool = True,
    most_bytes: int = SHOWN_CONTENT_BYTES,
) -> list[Shown]:
    """The first of these samples, as many as fit in a reply."""
    with database.read() as session:
        rows, kept = sample_ids.rows_at(session, samples, locations), {}
        places = [(row.batch_id, row.position) for row in rows]
        if with_content:
            sizes = contents.sizes(session, places)
            totals = accumulate(sizes.get(place, 0) for place in places)
            rows = rows[: max(sum(total <= most_bytes for total in totals), 1)]
            kept = contents.read(session, places[: len(rows)])
    return [
        Shown(sample_ids.of(row), Split(row.split), *_text_and_image(kept.get((row.batch_id, row.position))))
        for row in rows
    ]


def found_samples(session: Session, classifier: Classifier, ids: Sequence[str]) -> list[SampleRow]:
    found = sample_ids.find(session, Snapshot.of(classifier), ids)
    for index, sample_id in enumerate(ids):
        if sample_id not in found:
            raise NotFoundError(f"ids[{index}] is {quoted(sample_id)}, which is not a sample; list the samples")
    return [found[sample_id] for sample_id in ids]


def checked_count(count: int, default: int = _DEFAULT_SUGGESTIONS, most: int = MOST_SUGGESTIONS) -> int:
    if count < 0:
        raise InvalidInputError(f"count is {count}; ask for one or more")
    if count > most:
        raise LimitError(f"count is {count}; ask for at most {most}, deal with those, and ask again")
    return count or default


def _text_and_image(content: Content | None) -> tuple[str, bytes]:
    if content is None:
        return "", b""
    if content.is_image:
        return "", content.data
    text = content.data.decode()
    return text if len(text) <= LONGEST_SHOWN_TEXT else f"{text[: LONGEST_SHOWN_TEXT - 1]}…", b""
