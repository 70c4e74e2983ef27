"""What a version says about the stored samples: its accuracy, and the hard classes."""

from dataclasses import dataclass

from zslengine import Metrics, Ranking, rank_by_similarity
from zslengine.checks import quoted
from zslengine.errors import InvalidInputError, NotPossibleError
from zslengine.evaluation.pools import rank_by_frequency
from zslserver.service.backend import Backend
from zslserver.service.samples.pools import POOLS, UNSEEN_POOLS, subsample
from zslserver.service.samples.scoring import score
from zslserver.service.versions.reading import get_version, load_with_samples
from zslserver.store import classes, classifiers
from zslserver.store.models import loading, versions
from zslserver.store.samples.snapshots import Snapshot
from zslserver.store.tables import Version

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


def get_hardness(backend: Backend, name: str, number: int, metric: str, pool: str) -> Hardness:
    if metric in ("", "ss"):
        version, ranking = _by_similarity(backend, name, number)
    elif metric in ("cf", "pncf"):
        (version, loaded, samples), pool = load_with_samples(backend, name, number), pool or _DEFAULT_POOL
        rows = samples.rows(backend.database, subsample(backend.database, samples, pool, POOLS, version.class_count))
        ranking = rank_by_frequency(loaded.model, rows, pool in UNSEEN_POOLS, normalised=metric == "pncf")
    else:
        raise InvalidInputError(f"metric is {quoted(metric)}; use ss, cf or pncf")
    if version is None:
        return Hardness(0, ranking, [])
    with backend.database.read() as session:
        return Hardness(version.number, ranking, loading.rankings(session, version.model_id))


def _by_similarity(backend: Backend, name: str, number: int) -> tuple[Version | None, Ranking]:
    """This ranking needs only the prototypes, so it works before any training too."""
    with backend.database.read() as session:
        classifier = classifiers.named(session, name)
        version = versions.get(session, classifier, number) if number or classifier.live_version else None
        source = version or Snapshot.of(classifier)
        names, prototypes, seen = classes.as_arrays(session, source, classifier.prototype_width)
    return version, rank_by_similarity(names, prototypes, seen) if names else Ranking("ss", ())
