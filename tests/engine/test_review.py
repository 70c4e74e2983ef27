"""Wrong labels, discovered groups, and their telling words."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zslengine import TrainingData, train
from zslengine.arrays import unit_rows
from zslengine.review import novelty, points
from zslengine.review.discovery import discover
from zslengine.review.novelty import Labelled
from zslengine.review.points import Projection, distinct, nearest
from zslengine.review.terms import telling_terms, terms_in
from zslengine.review.wrong_labels import find_wrong_labels

CLASSES = 12
MEANS = np.random.default_rng(0).standard_normal((CLASSES, 160)).astype(np.float32)


def draw(labels, seed):
    return MEANS[labels] + np.random.default_rng(seed).standard_normal((len(labels), 160), np.float32)


def wrong_among(rows, labels, votes=None):
    found = find_wrong_labels(Projection.of(rows)(rows), labels, np.ones(len(rows), bool) if votes is None else votes)
    return {entry.row: entry.guesses[0][0] for entry in found}


def groups_of(pool, known, rows_a_class, count=10):
    labels = np.repeat(np.arange(known), rows_a_class)
    rows, names = draw(labels, 1), [f"class {label}" for label in range(known)]
    model = train(TrainingData(rows, labels, names, MEANS[:known], shared_space=True), settings={"budget": 1}).model
    project = Projection.of(np.vstack([pool, rows]))
    return discover(model, pool, project(pool), Labelled(project(rows), np.full(known, rows_a_class)), count)


@pytest.mark.parametrize("clusters_a_class", [1, 4])
def test_wrong_labels_are_found_with_the_right_ones(clusters_a_class):
    clusters = np.tile(np.arange(CLASSES), 15)
    truth = 100 + clusters // clusters_a_class
    labels = truth.copy()
    labels[[0, 29, 59]] = truth[[11, 0, 1]]
    assert wrong_among(draw(clusters, 0), truth) == {}
    assert wrong_among(draw(clusters, 0), labels) == {row: truth[row] for row in (0, 29, 59)}


def test_neither_copies_nor_rows_without_a_vote_vouch_for_a_label():
    truth = np.tile(np.arange(CLASSES), 8)
    rows, labels, added = draw(truth, 0), np.append(truth, [1] * 40), dict.fromkeys(range(96, 136), 0)
    assert wrong_among(np.vstack([rows, np.repeat(draw([0], 1), 40, axis=0)]), labels) == added
    assert wrong_among(np.vstack([rows, draw([0] * 40, 1)]), labels, np.arange(136) < 96) == added


def test_a_class_with_too_few_rows_is_not_judged():
    truth = np.tile(np.arange(CLASSES), 8)
    assert wrong_among(draw([*truth, 0, 1], 0), np.append(truth, [99, 99])) == {}


@pytest.mark.parametrize("rows_a_class", [0, 3, 20])
def test_hidden_classes_come_first(rows_a_class):
    truth = np.tile(np.arange(CLASSES), 20)
    groups = groups_of(draw(truth, 2), CLASSES - 2, rows_a_class)
    assert sorted(sorted(truth[group.rows]) for group in groups[:2]) == [[10] * 20, [11] * 20]
    assert groups[1].score > 0.5 > groups[2].score


def test_a_pool_of_one_new_class_is_one_group():
    assert len(groups_of(draw([11] * 30, 2), 8, 5)[0].rows) == 30


def test_copies_count_once_and_stay_in_their_group():
    truth = np.tile(np.arange(9), 12)
    rows = np.vstack([pool := draw(truth, 2), np.repeat(draw([11], 3), 50, axis=0), pool[[8, 8]]])
    assert {*groups_of(rows, 8, 5)[0].rows} - {*range(108, 158)} == {*range(8, 108, 9), 158, 159}
    assert groups_of(rows[108:], 8, 5) == []


def test_only_the_commonest_of_very_many_classes_are_weighed(monkeypatch):
    monkeypatch.setattr(novelty, "_MOST_CLASSES", 5)
    truth = np.tile([6, 7, 8, 9, 11], 20)
    first, *rest = groups_of(draw(truth, 2), 10, 3, count=3)
    assert set(truth[first.rows]) == {11}
    assert [(group.nearest_class, group.splits) for group in rest] == [
        (f"class {truth[group.rows[0]]}", True) for group in rest
    ]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 40), st.integers(1, 5), st.integers(1, 3), st.sampled_from([0, 1e-20, 1, 1e12]))
def test_odd_rows_give_groups_that_do_not_overlap(count, width, class_count, scale):
    random = np.random.default_rng([count, width])
    rows, labels = scale * random.integers(-2, 3, (count, width)).astype(np.float32), random.integers(3, size=count)
    names, prototypes = list("abc")[:class_count], random.standard_normal((class_count, width))
    model = train(TrainingData(np.empty((0, width)), [], names, prototypes, shared_space=True)).model
    shortened = Projection.of(rows)(rows)
    groups = discover(model, rows, shortened, Labelled(shortened[:1], np.ones(class_count, int)), 10)
    assert max(Counter(row for group in groups for row in group.rows).values(), default=1) == 1
    assert all(0 <= group.score <= 1 for group in groups)
    assert all(guess != labels[row] for row, guess in wrong_among(rows, labels).items())


def test_the_search_among_very_many_points_finds_nearly_all_neighbours(monkeypatch):
    found = unit_rows(draw(np.tile(np.arange(CLASSES), 50), 0))
    exact = nearest(found, found, 5)[0]
    monkeypatch.setattr(points, "_MOST_PAIRS", 0)
    monkeypatch.setattr(points, "_CELL_ROWS", 20)
    assert (nearest(found, found, 5)[0] == exact).mean() > 0.95


def test_copies_are_rows_that_match_in_their_keys_too():
    first, places = distinct(unit_rows(MEANS[[3, 1, 3, 3, 1]]), np.array([0, 0, 0, 1, 0]))
    assert (first.tolist(), places.tolist()) == ([0, 1, 3], [0, 1, 0, 2, 1])


@pytest.mark.parametrize(
    ("frames", "word", "other"),
    [
        (["Where is my {}?", "my {}, please", "Is it my {}"], "refund", "card"),
        (["Где мой {}?", "мой {}, пожалуйста", "это мой {}"], "возврат", "счёт"),
        (["मेरा {} कहाँ है", "{} चाहिए", "यह मेरा {} है"], "रिफंड", "कार्ड"),
        (["我的{}在哪里", "请给我{}", "{}什么时候到"], "退款申请", "银行卡"),
        (["{}ของฉันอยู่ไหน", "ขอ{}หน่อย", "เมื่อไหร่จะได้{}"], "เงินคืน", "บัตร"),
    ],
)
def test_telling_words_in_any_script(frames, word, other):
    outside = Counter(term for frame in frames * 10 for term in terms_in(frame.format(other)))
    assert telling_terms([terms_in(frame.format(word)) for frame in frames * 2], outside, 30) == [word]
