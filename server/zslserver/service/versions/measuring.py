"""What a version says about the stored samples: its accuracy, and the hard classes."""

from dataclasses import dataclass, replace

from zslapi.limits import MOST_CLASSES
from zslengine import Metrics, Ranking
from zslengine.checks import quoted
from zslengine.errors import InvalidInputError, NotPossibleError
from zslengine.evaluation.hardness import SimilarityRanker
from zslengine.evaluation.pools import rank_by_frequency
from zslserver.service import paging
from zslserver.service.backend import Backend
from zslserver.service.samples.pools import POOLS, UNSEEN_POOLS, subsample
from zslserver.service.samples.scoring import score
from zslserver.service.versions.reading import get_version, load_with_samples
from zslserver.store import classes, classifiers
from zslserver.store.models import loading, versions
from zslserver.store.samples.snapshots import Snapshot
from zslserver.store.tables import Classifier, Version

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
    next_page_token: str


def evaluate_version(backend: Backend, name: str, number: int, with_mistakes: bool) -> Evaluation:
    version, loaded, samples = load_with_samples(backend, name, number)
    if (metrics := score(backend.database, loaded, samples, version.sample_revision, with_mistakes)) is None:
        expected = get_version(backend, name, version.number).expected_metrics
        accuracy = expected.accuracy if expected else None
        estimate = "" if accuracy is None else f", only an estimated accuracy of {accuracy:.1f}%"
        raise NotPossibleError(
            f"version {version.number} has no test samples{estimate}; add labelled rows in the split 'test'"
        )
    return Evaluation(version.number, metrics)


def get_hardness(
    backend: Backend, name: str, number: int, metric: str, pool: str, page_size: int = 0, page_token: str = ""
) -> Hardness:
    """A page has the same stretch of every ranking. With no size, it has all."""
    metric, size = metric or "ss", paging.page_size(page_size, MOST_CLASSES)
    if metric not in ("ss", "cf", "pncf"):
        raise InvalidInputError(f"metric is {quoted(metric)}; use ss, cf or pncf")
    pool = "" if metric == "ss" else pool or _DEFAULT_POOL
    start, number, *revisions = paging.read_token(page_token, 0, number, 0, 0)
    with backend.database.read() as session:
        classifier = classifiers.named(session, name)
        # The metric ss needs only the prototypes, so it works before any training too.
        has_version = number or pool or (classifier.live_version and not page_token)
        version = versions.get(session, classifier, number) if has_version else None
    number, now = version.number if version else 0, [classifier.sample_revision, classifier.class_revision]
    if not page_token and (pool or version is None):
        revisions = now

    def rank(ranker: SimilarityRanker) -> list[Ranking]:
        if (pool or version is None) and revisions != now:
            raise NotPossibleError("the classes or samples have changed since the first page; ask for that again")
        if pool:
            ranking = _by_frequency(backend, name, number, pool, normalised=metric == "pncf")
        else:
            ranking = _by_similarity(backend, classifier, version, ranker)
        with backend.database.read() as session:
            return [ranking, *(loading.rankings(session, version.model_id) if version else ())]

    rankings = backend.rankings.get(classifier.id, (metric, pool, number, *revisions), rank)
    first, *of_training = (replace(ranking, classes=ranking.classes[start : start + size]) for ranking in rankings)
    has_more = any(len(ranking.classes) > start + size for ranking in rankings)
    return Hardness(
        number, first, of_training, paging.write_token(start + size, number, *revisions) if has_more else ""
    )


def _by_frequency(backend: Backend, name: str, number: int, pool: str, normalised: bool) -> Ranking:
    version, loaded, samples = load_with_samples(backend, name, number)
    rows = samples.rows(backend.database, subsample(backend.database, samples, pool, POOLS, version.class_count))
    return rank_by_frequency(loaded.model, rows, pool in UNSEEN_POOLS, normalised)


def _by_similarity(
    backend: Backend, classifier: Classifier, version: Version | None, ranker: SimilarityRanker
) -> Ranking:
    loaded = backend.registry.loaded_model(classifier.name or "")
    if loaded and version and (loaded.model_id, loaded.class_revision) == (version.model_id, version.class_revision):
        known = loaded.model.classes
        return ranker.rank(known.names, known.prototypes, known.seen)
    with backend.database.read() as session:
        arrays = classes.as_arrays(session, version or Snapshot.of(classifier), classifier.prototype_width)
    return ranker.rank(*arrays)
