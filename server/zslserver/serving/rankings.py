"""The last rankings by hardness, kept for their later pages and for the next caller."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from zslengine.evaluation.hardness import Ranking, SimilarityRanker

_MOST_CLASSIFIERS = 4
_MOST_ANSWERS = 3  # of each; one takes about 15 MiB at the most classes


@dataclass
class _OfClassifier:
    lock: threading.Lock = field(default_factory=threading.Lock)
    ranker: SimilarityRanker = field(default_factory=SimilarityRanker)
    answers: dict[Hashable, list[Ranking]] = field(default_factory=dict)


class RankingCache:
    def __init__(self) -> None:
        self._lock, self._classifiers = threading.Lock(), dict[int, _OfClassifier]()

    def get(
        self, classifier_id: int, key: Hashable, rank: Callable[[SimilarityRanker], list[Ranking]]
    ) -> list[Ranking]:
        """`key` names all that the rankings depend on. Callers who ask at once wait for one computation."""
        with self._lock:
            kept = self._classifiers[classifier_id] = self._classifiers.pop(classifier_id, _OfClassifier())
            if len(self._classifiers) > _MOST_CLASSIFIERS:
                del self._classifiers[next(iter(self._classifiers))]
        with kept.lock:
            answer = kept.answers[key] = kept.answers.pop(key, []) or rank(kept.ranker)
            if len(kept.answers) > _MOST_ANSWERS:
                del kept.answers[next(iter(kept.answers))]
        return answer
