"""What a version says about the stored samples: its accuracy, the hard classes, and the rows worth labelling."""

from dataclasses import dataclass

from zslapi.limits import MOST_SUGGESTIONS
from zslengine import Metrics, Ranking, rank_by_similarity
from zslengine.checks import quoted
from zslengine.errors import InvalidInputError, NotPossibleError
from zslengine.evaluation.pools import rank_by_frequency
from zslengine.evaluation.suggestions import suggest
from zslserver.errors import LimitError
from zslserver.service.backend import Backend
from zslserver.service.samples.pools import POOLS, UNLABELED_POOLS, UNSEEN_POOLS, subsample
from zslserver.service.samples.scoring import score
from zslserver.service.versions.reading import get_version, load_version
from zslserver.serving.samples import as_read_by
from zslserver.store import classes, classifiers
from zslserver.store.models import loading, versions
from zslserver.store.models.loading import LoadedModel
from zslserver.store.samples import sample_ids
from zslserver.store.samples.snapshots import Snapshot
from zslserver.store.tables import Version

_DEFAULT_SUGGESTIONS = 20
_DEFAULT_POOL = "unlabeled"


@dataclass(frozen=True)
class Evaluation:
    version: int
    metrics: Metrics


@dataclass(frozen=True)
class Hardness:
    version: int  # 0 if none is live
    ranking: Ranking
    training_rankings: list[Ranking]


@dataclass(frozen=True)
class Suggestion:
    id: str
    guess: str
    probability: float


@dataclass(frozen=True)
class Shortlist:
    version: int
    suggestions: list[Suggestion]


def evaluate_version(backend: Backend, name: str, number: int, with_mistakes: bool) -> Evaluation:
    version, loaded, samples = _with_samples(backend, name, number)
    if (metrics := score(backend.database, loaded, samples, with_mistakes)) is None:
        expected = get_version(backend, name, version.number).expected_metrics
        accuracy = expected.accuracy if expected else None
        estimate = "" if accuracy is None else f", only an estimated accuracy of {accuracy:.1f}%"
        raise NotPossibleError(
            f"version {version.number} has no test samples{estimate}; add labelled rows in the split 'test'"
        )
    return Evaluation(version.number, metrics)


def get_hardness(backend: Backend, name: str, number: int, metric: str, pool: str) -> Hardness:
    if metric in ("", "ss"):
        version, ranking = _by_similarity(backend, name, number)
    elif metric in ("cf", "pncf"):
        (version, loaded, samples), pool = _with_samples(backend, name, number), pool or _DEFAULT_POOL
        rows = samples.rows(backend.database, subsample(backend.database, samples, pool, POOLS, version.class_count))
        ranking = rank_by_frequency(loaded.model, rows, pool in UNSEEN_POOLS, normalised=metric == "pncf")
    else:
        raise InvalidInputError(f"metric is {quoted(metric)}; use ss, cf or pncf")
    if version is None:
        return Hardness(0, ranking, [])
    with backend.database.read() as session:
        return Hardness(version.number, ranking, loading.rankings(session, version.model_id))


def suggest_samples(backend: Backend, name: str, count: int, pool: str) -> Shortlist:
    if count < 0:
        raise InvalidInputError(f"count is {count}; ask for one sample or more")
    if count > MOST_SUGGESTIONS:
        raise LimitError(f"count is {count}; ask for at most {MOST_SUGGESTIONS}, label those, and ask again")
    (version, loaded, samples), pool = _with_samples(backend, name, 0), pool or _DEFAULT_POOL
    locations = subsample(backend.database, samples, pool, UNLABELED_POOLS, version.class_count)
    rows = samples.rows(backend.database, locations)
    picks = suggest(loaded.model, rows, pool in UNSEEN_POOLS, count or _DEFAULT_SUGGESTIONS)
    with backend.database.read() as session:
        ids = sample_ids.at(session, samples, locations[[pick.row for pick in picks]])
    pairs = zip(ids, picks, strict=True)
    return Shortlist(version.number, [Suggestion(sample_id, pick.guess, pick.probability) for sample_id, pick in pairs])


def _with_samples(backend: Backend, name: str, number: int) -> tuple[Version, LoadedModel, Snapshot]:
    """A version, its model, and today's samples as that model reads them."""
    classifier, version, loaded = load_version(backend, name, number)
    with backend.database.read() as session:
        return version, loaded, as_read_by(backend.registry.tuned.of(session, loaded), Snapshot.of(classifier))


def _by_similarity(backend: Backend, name: str, number: int) -> tuple[Version | None, Ranking]:
    """This ranking needs only the prototypes, so it works before any training too."""
    with backend.database.read() as session:
        classifier = classifiers.named(session, name)
        version = versions.get(session, classifier, number) if number or classifier.live_version else None
        source = version or Snapshot.of(classifier)
        names, prototypes, seen = classes.as_arrays(session, source, classifier.prototype_width)
    return version, rank_by_similarity(names, prototypes, seen) if names else Ranking("ss", ())
