"""A classifier's corrections, in memory beside its live version."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sqlalchemy.orm import Session

from zslapi.limits import MOST_CORRECTIONS
from zslengine.arrays import Floats
from zslserver.serving.corrections.near_rows import SPACING_ROWS, NearRows, narrowed_by_age, radii_of
from zslserver.serving.corrections.near_texts import NearTexts, Wording
from zslserver.store.models.loading import LoadedModel
from zslserver.store.samples import corrections
from zslserver.store.samples.contents import RowKey
from zslserver.store.samples.snapshots import Locations, Snapshot, keys_of, rows_at

_MATCH_BYTES, _BYTES_A_CORRECTION = 2 << 20, 256


class Match(NamedTuple):
    row: int
    class_id: int  # or `NO_CLASS`
    is_same: bool  # and not only near


@dataclass(frozen=True, eq=False)
class Corrections:
    """A tuned model's vectors are not the stored ones, so its corrections go by their words alone."""

    model_id: int
    locations: Locations  # the newest first
    wordings: list[Wording | None]
    near_texts: NearTexts
    typical_rows: Floats | None
    near_rows: NearRows | None

    @property
    def byte_count(self) -> int:
        return sum(part.byte_count for part in (self.near_texts, self.near_rows) if part)

    @property
    def bytes_a_row(self) -> int:
        """Those of a model's weights that would take as long to classify a row with."""
        return _MATCH_BYTES + _BYTES_A_CORRECTION * len(self.locations)

    def matches(self, features: Floats, texts: Sequence[str]) -> list[Match]:
        """`texts` is empty unless the rows came as texts."""
        found = {row: rest for row, *rest in self.near_rows.matches(features)} if self.near_rows else {}
        for row, position, is_same in self.near_texts.matches(texts):
            if is_same or row not in found or not found[row][1]:
                found[row] = [position, is_same]
        return [Match(row, int(self.locations["class_id"][at]), bool(same)) for row, (at, same) in found.items()]


def load_corrections(
    session: Session, samples: Snapshot, model: LoadedModel, earlier: Corrections | None
) -> Corrections | None:
    """Only what `earlier`, of the same classifier, lacks is read. Return None if there are none."""
    if not len(locations := corrections.newest(session, samples, MOST_CORRECTIONS)):
        return None
    of_same_model = earlier if earlier and earlier.model_id == model.model_id else None
    if of_same_model and np.array_equal(of_same_model.locations, locations):
        return of_same_model
    wordings = _wordings(session, samples, keys_of(locations), earlier)
    typical_rows = near_rows = None
    if not model.is_tuned:
        typical_rows = of_same_model.typical_rows if of_same_model else None
        if typical_rows is None:
            typical_rows = corrections.some_training_rows(session, samples, model.model_id, SPACING_ROWS)
        rows = _rows(session, samples.feature_width, locations, earlier)
        near_rows = NearRows(rows, narrowed_by_age(radii_of(rows, typical_rows)))
    return Corrections(model.model_id, locations, wordings, NearTexts(wordings), typical_rows, near_rows)


def _wordings(
    session: Session, samples: Snapshot, keys: list[RowKey], earlier: Corrections | None
) -> list[Wording | None]:
    known = dict(zip(keys_of(earlier.locations), earlier.wordings, strict=True)) if earlier else {}
    if count := max((place for place, key in enumerate(keys, 1) if key not in known), default=0):
        for text, key in zip(corrections.newest_texts(session, samples, count), keys[:count], strict=True):
            if key not in known:
                known[key] = None if text is None else Wording.of(text)
    return [known[key] for key in keys]


def _rows(session: Session, width: int, locations: Locations, earlier: Corrections | None) -> Floats:
    if earlier is None or earlier.near_rows is None:
        return rows_at(session, width, locations)
    positions = {key: position for position, key in enumerate(keys_of(earlier.locations))}
    sources = np.array([positions.get(key, -1) for key in keys_of(locations)])
    rows = earlier.near_rows.rows[sources]
    rows[sources < 0] = rows_at(session, width, locations[sources < 0])
    return rows
