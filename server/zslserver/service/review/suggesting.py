"""The unlabelled samples that are most worth labelling."""

from collections.abc import Sequence
from dataclasses import dataclass

from zslengine.evaluation.suggestions import suggest
from zslserver.service.backend import Backend
from zslserver.service.review.showing import Shown, checked_count, shown
from zslserver.service.samples.pools import UNLABELED_POOLS, UNSEEN_POOLS, subsample
from zslserver.service.samples.traffic import hold_for_review
from zslserver.service.versions.reading import load_with_samples


@dataclass(frozen=True)
class Guess:
    name: str
    probability: float


@dataclass(frozen=True)
class Suggestion:
    id: str
    guess: str
    probability: float
    guesses: list[Guess]
    label: str
    text: str
    image: bytes

    @classmethod
    def of(cls, sample: Shown, guesses: Sequence[tuple[str, float]], label: str = "") -> "Suggestion":
        return cls(sample.id, *guesses[0], [Guess(*guess) for guess in guesses], label, sample.text, sample.image)


@dataclass(frozen=True)
class Shortlist:
    version: int
    suggestions: list[Suggestion]


def suggest_samples(backend: Backend, name: str, count: int, pool: str, with_content: bool = False) -> Shortlist:
    count, pool = checked_count(count), pool or UNLABELED_POOLS[0]
    version, loaded, samples = load_with_samples(backend, name, 0)
    locations = subsample(backend.database, samples, pool, UNLABELED_POOLS, version.class_count)
    picks = suggest(loaded.model, samples.rows(backend.database, locations), pool in UNSEEN_POOLS, count)
    hold_for_review(backend, samples.classifier_id, picked := locations[[pick.row for pick in picks]], days=7)
    found = shown(backend.database, samples, picked, with_content)
    pairs = zip(found, picks, strict=False)
    return Shortlist(version.number, [Suggestion.of(sample, pick.guesses) for sample, pick in pairs])
