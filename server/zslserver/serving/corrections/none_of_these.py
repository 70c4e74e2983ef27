"""Reads the training samples labelled "none of these", and the examples of the classes that would take them."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy.orm import Session

from zslapi.limits import MOST_NONE_OF_THESE
from zslengine.arrays import Floats
from zslengine.model.none_of_these import NoneOfThese, rival_classes
from zslserver.serving.encoding.tuned import TunedEncoder
from zslserver.store.models.loading import LoadedModel
from zslserver.store.samples import contents
from zslserver.store.samples.contents import RowKey
from zslserver.store.samples.snapshots import NO_LOCATIONS, Locations, Snapshot, keys_of, rows_at
from zslserver.store.tables import Classifier
from zslserver.values import NO_CLASS, Split

_MOST_EXAMPLES_A_CLASS = 256
_MOST_EXAMPLE_VALUES = 1 << 22
_MOST_EXAMPLES_TO_ENCODE = 1024


@dataclass(frozen=True, eq=False)
class LoadedNoneOfThese:
    rule: NoneOfThese
    rows: Floats  # those labelled "none of these"
    model_id: int
    made_from: tuple[object, ...]
    known: dict[RowKey, Floats]  # every row that was read

    @property
    def byte_count(self) -> int:
        return 2 * self.rule.byte_count + self.rows.nbytes


def load_none_of_these(
    session: Session,
    classifier: Classifier,
    loaded: LoadedModel,
    tuned: TunedEncoder | None,
    earlier: LoadedNoneOfThese | None = None,
) -> LoadedNoneOfThese | None:
    """Return None if there are no such samples. What `earlier` has is not read again."""
    samples = Snapshot.of(classifier)
    locations = samples.newest_training_locations(session, [NO_CLASS], MOST_NONE_OF_THESE).get(NO_CLASS)
    if locations is None:
        return None
    earlier = earlier if earlier and earlier.model_id == loaded.model_id else None
    # Unlabelled samples may come all the time, and change none of this.
    labelled = classifier.class_revision, classifier.sample_counts.get(Split.TRAIN)
    made_from = loaded.class_revision, labelled, locations.tobytes()
    if earlier and earlier.made_from == made_from:
        return earlier

    def read(wanted: Locations) -> dict[RowKey, Floats]:
        keys, known = keys_of(wanted), earlier.known if earlier else {}
        if tuned:  # it passes over the samples that have no text
            return tuned.stored_rows(keys, lambda missing: contents.texts(session, missing))
        new = wanted[np.array([key not in known for key in keys], bool)]
        rows = map(np.copy, rows_at(session, samples.feature_width, new))  # a view would keep them all
        found = dict(zip(keys_of(new), rows, strict=True))
        return {key: found[key] if key in found else known[key] for key in keys}

    if not (own := read(locations)):
        return None
    rows = np.stack([own[key] for key in keys_of(locations) if key in own])
    rivals = rival_classes(loaded.model, rows)
    class_ids = loaded.class_ids[np.unique(rivals)]
    most = _MOST_EXAMPLES_TO_ENCODE if tuned else _MOST_EXAMPLE_VALUES // samples.feature_width
    each = min(max(most // len(class_ids), 1), _MOST_EXAMPLES_A_CLASS)
    by_class = samples.newest_training_locations(session, class_ids.tolist(), each)
    others, examples = read(np.concatenate([NO_LOCATIONS, *by_class.values()])), {}
    for class_id, members in by_class.items():
        if found := [others[key] for key in keys_of(members) if key in others]:
            examples[int(loaded.class_ids.searchsorted(class_id))] = np.stack(found)
    rule = NoneOfThese(loaded.model, rows, rivals, examples)
    return LoadedNoneOfThese(rule, rows, loaded.model_id, made_from, own | others)
