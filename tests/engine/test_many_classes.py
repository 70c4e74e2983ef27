"""What makes many classes quick changes no answer: tiles, reusing earlier neighbours, and appending in place."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from zslengine import rank_by_similarity
from zslengine.evaluation import neighbours
from zslengine.evaluation.hardness import SimilarityRanker, assess
from zslengine.model.appending import appended


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(neighbours, "_TILE", 16)


@pytest.fixture
def offered(monkeypatch):
    """The number of pairs in each tile that is searched."""
    sizes, offer = [], neighbours._offer
    monkeypatch.setattr(neighbours, "_offer", lambda *arguments: (sizes.append(arguments[-1].size), offer(*arguments)))
    return sizes


def random_classes(count):
    random = np.random.default_rng(0)
    return [f"c{index}" for index in range(count)], random.random((count, 6), np.float32), random.random(count) < 0.2


def test_tiles_give_the_ranking_of_the_whole_matrix():
    names, prototypes, seen = random_classes(150)
    prototypes[[40, 149]] = prototypes[3]
    distances = cdist(prototypes, prototypes, "cosine") + np.diag(np.full(150, np.inf))
    scores = distances[:, ~seen].min(axis=1) - np.sort(distances[:, seen])[:, :3].mean(axis=1)
    ranking = rank_by_similarity(names, prototypes, seen)
    assert len(ranking.classes) == (~seen).sum()
    for entry in ranking.classes:
        position = names.index(entry.name)
        assert entry.score == pytest.approx(scores[position], abs=1e-12)
        assert entry.confusers == tuple(names[other] for other in distances[position].argsort(kind="stable")[:3])


def test_a_ranking_after_any_change_is_that_of_a_fresh_start(offered):
    (names, prototypes, seen), ranker, random = random_classes(300), SimilarityRanker(), np.random.default_rng(1)
    present = np.arange(300) < 3
    for step in range(24):
        present[random.integers(300, size=60 if step % 4 == 1 else 3)] ^= True
        prototypes[random.integers(300)] = random.random(6)
        seen[random.integers(300)] ^= True
        classes = np.array(names)[present].tolist(), prototypes[present], seen[present]
        offered.clear()
        updated, pair_count = ranker.rank(*classes), sum(offered)
        assert updated == rank_by_similarity(*classes)
    assert pair_count < sum(offered) / 4


def test_outlooks_from_earlier_neighbours_are_those_of_a_fresh_start(offered):
    (names, prototypes, seen), earlier = random_classes(200), None
    seen[50:] = False
    for count in range(60, 200):
        classes = names[:count], prototypes[:count], seen[:count], [count - 1]
        offered.clear()
        (outlooks, earlier), pair_count = assess(*classes, earlier), sum(offered)
        assert outlooks == assess(*classes)[0]
    assert pair_count < sum(offered) / 10


@pytest.mark.parametrize("shape", [(5,), (1, 5), (2, 5)])
def test_appending_seldom_copies_and_changes_no_earlier_array(shape):
    rows = np.random.default_rng(0).random((100, *shape), np.float32)
    grown = [rows[:64]]
    for count in range(64, 100):
        grown.append(appended(grown[-1], rows[count : count + 1]))
    branch = appended(grown[-2], rows[:1])
    assert np.array_equal(branch, np.concatenate([rows[:99], rows[:1]]))
    assert all(np.array_equal(array, rows[: len(array)]) for array in grown)
    assert sum(not np.shares_memory(*pair) for pair in pairwise(grown)) < 6
