"""Groups of samples without a class, which may be new classes."""

from dataclasses import dataclass

from zslengine.review.discovery import discover
from zslserver.service.backend import Backend
from zslserver.service.review.showing import Shown, shown
from zslserver.service.samples.pools import UNLABELED_POOLS, subsample
from zslserver.service.versions.reading import load_with_samples

_DEFAULT_GROUPS = 10
_EXAMPLES = 5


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
    (version, loaded, samples), database = load_with_samples(backend, name, 0), backend.database
    locations, groups = subsample(database, samples, "unlabeled", UNLABELED_POOLS, version.class_count), []
    for group in discover(loaded.model, samples.rows(database, locations), count or _DEFAULT_GROUPS):
        ids = [sample.id for sample in shown(database, samples, locations[group.rows], with_content=False)]
        examples, nearest = shown(database, samples, locations[group.rows[:_EXAMPLES]]), group.nearest_class
        groups.append(Group(ids, [], examples, loaded.model.classes.names[nearest], group.splits, group.score))
    return Discovery(version.number, groups, len(locations))
