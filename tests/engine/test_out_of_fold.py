"""The answers that `auto` keeps for held-out rows, and the threshold that is chosen on such answers."""

import numpy as np
import pytest

from tests.worlds import make_world
from zslengine import TrainingData, train
from zslengine.evaluation.precision import REJECTED, PrecisionCurve, answers_of


def test_an_answer_names_its_row_and_class_beside_scarce_and_unseen_classes():
    world = make_world(classes=12, rows_a_class=40)
    rows = np.append(world.test_unseen[:1], world.trainval)  # the first is a scarce class's
    labels = world.labels[rows]
    data = TrainingData(world.features[rows], labels, world.class_names, world.prototypes)
    answers = train(data, settings={"budget": 1}).out_of_fold
    by_row = answers[answers["row"] >= 0]
    assert len(set(by_row["row"])) == len(by_row) > 100
    assert np.array_equal(by_row["class"] == labels[by_row["row"]], by_row["right"]) and by_row["right"].mean() > 0.5
    assert not by_row["weight"].any() and answers["weight"].any()  # no unseen class competed for these rows


@pytest.mark.parametrize("seed", range(5))
def test_the_threshold_keeps_most_rows_at_the_precision(seed):
    random = np.random.default_rng(seed)
    probabilities = random.random(300).round(2).astype(np.float32)  # with ties
    right = random.random(300) < probabilities
    probabilities[:20] = REJECTED
    point = PrecisionCurve(answers_of(probabilities, right)).reaching(0.8)
    tried = [probabilities >= threshold for threshold in np.unique(probabilities[20:])]
    kept = max((mask for mask in tried if right[mask].sum() / (mask.sum() + 1) >= 0.8), key=np.sum)
    assert np.array_equal(probabilities >= point.threshold, kept)
    assert (point.precision, point.coverage) == pytest.approx((right[kept].mean(), kept.mean()))
