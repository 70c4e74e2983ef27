"""Groups of samples without a class, which may be new classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zslapi.limits import MOST_GROUPED_SAMPLES, MOST_GROUPS, SHOWN_CONTENT_BYTES
from zslengine.arrays import Indexes
from zslengine.review import discovery
from zslengine.review.novelty import Labelled
from zslengine.review.terms import telling_terms, terms_in
from zslserver.service.backend import Backend
from zslserver.service.review.reading import ONE_AT_A_TIME, points_of, some_of
from zslserver.service.review.showing import Shown, checked_count, shown
from zslserver.service.samples.traffic import hold_for_review
from zslserver.service.versions.reading import load_with_samples
from zslserver.store.database import Database
from zslserver.store.samples import contents, sample_ids
from zslserver.store.samples.snapshots import TRAIN, UNLABELED, Locations, Snapshot

_DEFAULT_GROUPS = 10
_MOST_VALUES = 1 << 24  # of the pool's rows
_MOST_LABELLED_ROWS = 1 << 15
_EXAMPLES, _TYPICAL_SHARE = 5, 0.7
_TEXTS_A_GROUP, _OTHER_TEXTS, _BYTES_A_TEXT = 100, 800, 600  # that its terms are worked out from


@dataclass(frozen=True)
class Group:
    ids: list[str]
    terms: list[str]
    examples: list[Shown]
    nearest_class: str
    splits: bool
    score: float


@dataclass(frozen=True)
class Discovery:
    version: int
    groups: list[Group]
    checked_count: int


def discover_groups(backend: Backend, name: str, count: int) -> Discovery:
    """Samples are compared by their stored features, since a tuned encoder has learned to see only its own classes."""
    count = checked_count(count, _DEFAULT_GROUPS, MOST_GROUPS)
    with ONE_AT_A_TIME:  # taken first, since rows that are evicted during a long wait would be erased
        (version, loaded, samples), database = load_with_samples(backend, name, 0), backend.database
        stored = Snapshot(samples.classifier_id, samples.feature_width, samples.revision, loaded.class_revision)
        with database.read() as session:
            pool = np.concatenate(
                [stored.locations(session, UNLABELED), stored.none_of_these_locations(session, TRAIN)]
            )
            train = some_of(stored.locations(session, TRAIN), _MOST_LABELLED_ROWS)
        pool = some_of(pool, min(MOST_GROUPED_SAMPLES, _MOST_VALUES // stored.feature_width))
        if len(pool) < discovery.FEWEST_ROWS:
            return Discovery(version.number, [], len(pool))
        points = points_of(database, stored, np.concatenate([pool, train]))
        counts = np.bincount(np.searchsorted(loaded.class_ids, train["class_id"]), minlength=len(loaded.class_ids))
        rows, labelled = samples.rows(database, pool), Labelled(points[len(pool) :], counts)
        found = discovery.discover(loaded.model, rows, points[: len(pool)], labelled, count)
    if found:
        hold_for_review(backend, stored.classifier_id, pool[np.concatenate([group.rows for group in found])], days=1)
    terms, groups = _terms(database, stored, pool, train, [group.rows for group in found]), []
    for group, its_terms in zip(found, terms, strict=True):
        ids = [sample.id for sample in shown(database, stored, pool[group.rows], with_content=False)]
        # They are spread from the centre outwards, to show how wide the group is.
        places = np.linspace(0, max(_TYPICAL_SHARE * len(ids), _EXAMPLES), _EXAMPLES, endpoint=False).astype(int)
        examples = shown(database, stored, pool[group.rows[places]], most_bytes=SHOWN_CONTENT_BYTES // len(found))
        groups.append(Group(ids, its_terms, examples, group.nearest_class, group.splits, group.score))
    return Discovery(version.number, groups, len(pool))


def _terms(
    database: Database, samples: Snapshot, pool: Locations, train: Locations, groups: Sequence[Indexes]
) -> list[list[str]]:
    """Each group is compared with the rest of the pool and with training samples, as a pool may hold little else."""

    def terms_of(locations: Locations) -> list[set[str]]:
        with database.read() as session:
            places = [(row.batch_id, row.position) for row in sample_ids.rows_at(session, samples, locations)]
            texts = contents.starts_of_texts(session, places, _BYTES_A_TEXT)
        return [terms_in(texts.get(place, "")) for place in places]

    others = np.concatenate([some_of(pool, _OTHER_TEXTS), some_of(train, _OTHER_TEXTS)])
    other_terms = terms_of(others)
    everywhere, found = Counter(term for terms in other_terms for term in terms), []
    for rows in groups:
        own = [other_terms[index] for index in np.flatnonzero(np.isin(others, pool[rows]))]
        outside = everywhere.copy()
        outside.subtract(term for terms in own for term in terms)
        found.append(telling_terms(terms_of(some_of(pool[rows], _TEXTS_A_GROUP)), outside, len(others) - len(own)))
    return found
