import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat
from scipy.spatial.distance import cosine

from zslengine import rank_by_similarity


def at_angles(*degrees):
    return np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


def scores(ranking):
    return {entry.name: entry.score for entry in ranking.classes}


def test_scores_worked_out_by_hand():
    # The distances at 60, 90, 120 and 180 degrees are 0.5, 1, 1.5 and 2.
    ranking = rank_by_similarity("abcdxy", at_angles(60, 120, 180, 240, 0, 300), [True] * 4 + [False] * 2)
    assert scores(ranking) == pytest.approx({"x": 0.5 - (0.5 + 1.5 + 1.5) / 3, "y": 0.5 - (0.5 + 1.5 + 1.5) / 3})


def test_a_lone_unseen_class_is_measured_against_the_two_seen_classes_there_are():
    ranking = rank_by_similarity("abx", at_angles(60, 90, 0), [True, True, False])
    assert scores(ranking) == pytest.approx({"x": 0.5 - 0.75})


def test_no_unseen_class_gives_an_empty_ranking():
    assert rank_by_similarity("ab", at_angles(0, 90), [True, True]).classes == ()


@given(st.integers(3, 8), st.integers(2, 8), st.integers(0, 1000))
def test_scores_follow_the_definition_at_any_scale(seen_count, unseen_count, seed):
    random = np.random.default_rng(seed)
    seen = random.permutation(np.arange(seen_count + unseen_count) < seen_count)
    prototypes = random.standard_normal((len(seen), 5)) * 10 ** random.uniform(-6, 6, (len(seen), 1))
    expected = {}
    for label in np.flatnonzero(~seen):
        to_unseen = [cosine(prototypes[label], prototypes[other]) for other in np.flatnonzero(~seen) if other != label]
        to_seen = sorted(cosine(prototypes[label], prototype) for prototype in prototypes[seen])
        expected[str(label)] = min(to_unseen) - np.mean(to_seen[:3])
    ranking = rank_by_similarity([str(label) for label in range(len(seen))], prototypes, seen)
    assert scores(ranking) == pytest.approx(expected, abs=1e-6)
    assert list(scores(ranking).values()) == sorted(scores(ranking).values())
    assert [entry.hard for entry in ranking.classes] == [place < unseen_count / 2 for place in range(unseen_count)]


def test_awa2_gives_the_known_ranking(real_data):
    known = {
        "walrus": -0.0715,
        "dolphin": -0.0633,
        "seal": -0.0311,
        "bat": -0.0289,
        "giraffe": -0.0112,
        "blue+whale": 0.0247,
        "horse": 0.0547,
        "sheep": 0.0851,
        "rat": 0.1053,
        "bobcat": 0.1418,
    }
    splits = loadmat(real_data / "xlsa17" / "AWA2" / "att_splits.mat", squeeze_me=True)
    names = splits["allclasses_names"].tolist()
    ranking = rank_by_similarity(names, splits["att"].T, [name not in known for name in names])
    assert scores(ranking) == pytest.approx(known, abs=5e-5)
