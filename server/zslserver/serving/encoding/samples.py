"""Stored samples as a model reads them: their features or, for a tuned model, its own vectors for their texts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, Indexes
from zslengine.errors import NotPossibleError
from zslserver.serving.encoding.tuned import TunedEncoder
from zslserver.store.database import Database
from zslserver.store.samples import contents
from zslserver.store.samples.contents import RowKey
from zslserver.store.samples.snapshots import Locations, Snapshot, keys_of

_ROWS_AT_ONCE = 512


def as_read_by(
    encoder: TunedEncoder | None,
    samples: Snapshot,
    texts: Mapping[RowKey, str] | None = None,
    skips_textless: bool = False,
) -> Snapshot:
    """`texts` are read in place of the database, where a transaction that stores them may not have committed.

    A sample without a text is refused, unless `skips_textless` is set. Only `stream` can then be used.
    """
    if encoder is None:
        return samples
    return _TunedSnapshot(**vars(samples), encoder=encoder, texts=texts, skips_textless=skips_textless)


def textless(what: str) -> NotPossibleError:
    return NotPossibleError(
        f"{what} came as vectors, which a tuned encoder cannot read; "
        "give texts in their place, or use a version that is not tuned"
    )


@dataclass(frozen=True)
class _TunedSnapshot(Snapshot):
    encoder: TunedEncoder
    texts: Mapping[RowKey, str] | None
    skips_textless: bool

    def stream(self, database: Database, locations: Locations) -> Iterator[tuple[Indexes, Floats]]:
        def texts_of(keys: list[RowKey]) -> Mapping[RowKey, str]:
            if self.texts is not None or not keys:
                return {key: (self.texts or {})[key] for key in keys}
            with database.read() as session:
                return contents.texts(session, keys)

        for start in range(0, len(locations), _ROWS_AT_ONCE):
            keys = keys_of(locations[start : start + _ROWS_AT_ONCE])
            found = self.encoder.stored_rows(keys, texts_of)
            rows = {position: found[key] for position, key in enumerate(keys, start) if key in found}
            if len(rows) < len(keys) and not self.skips_textless:
                raise textless("some of the stored samples")
            if rows:
                yield np.array([*rows]), np.stack([*rows.values()])
