import numpy as np
import pytest

from zslengine import Metrics, Model, evaluate
from zslengine.evaluation.calibration import FoldScores, calibrate
from zslengine.model.classes import Classes
from zslengine.model.core import GZSL_HEAD, Calibration, Core

# Each class's score is one column of the row. a and c are seen.
SEEN = np.array([True, False, True, False])
RECORDS = np.eye(4, 5, dtype=np.float32)[:, None]
MODEL = Model(Core(4, (), (GZSL_HEAD,), Calibration(), None), Classes(tuple("axcy"), np.eye(4), SEEN, RECORDS))
A, X, C, Y = np.eye(4)


def test_figures_worked_out_by_hand():
    rows = [A, A, A, X, C, X, 2 * A + X, Y, X, X, X]
    metrics = evaluate(MODEL, rows, list("aaaacxxyyyy"))
    assert (metrics.s, metrics.u, metrics.t1) == ((75 + 100) / 2, (50 + 25) / 2, (100 + 25) / 2)
    assert metrics.h == pytest.approx(52.5)
    assert [(entry.name, entry.rows, entry.accuracy, entry.unseen_accuracy) for entry in metrics.classes] == [
        ("a", 4, 75, None),
        ("x", 2, 50, 100),
        ("c", 1, 100, None),
        ("y", 4, 25, 25),
    ]
    assert (metrics.accuracy, metrics.rows) == (pytest.approx(100 * 6 / 11), 11)
    assert [entry.precision for entry in metrics.classes] == [75, 20, 100, 100]
    assert metrics.chance == pytest.approx(100 * (4 * 4 + 2 * 5 + 1 + 4) / 11**2)


def overall(labels, answers):
    return Metrics.of_means([], [], []).with_answers(np.array(labels), np.array(answers))


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.95, 0.05], [1 / 30] * 30])
@pytest.mark.parametrize("rows", [20, 2000])
def test_blind_guesses_seldom_beat_chance(shares, rows):
    draws = np.random.default_rng(0).choice(len(shares), (500, 2, rows), p=shares)
    assert sum(bool(overall(*draw).beats_chance) for draw in draws) <= 15


def test_chance_allows_for_unbalanced_classes_and_few_rows():
    labels = [0] * 190 + [1] * 10
    commonest = overall(labels, [0] * 200)
    assert (commonest.accuracy, commonest.chance, commonest.beats_chance) == (95, 95, False)
    finds_the_rare = overall(labels, [0] * 170 + [1] * 30)
    assert (finds_the_rare.accuracy, finds_the_rare.beats_chance) == (90, True)
    assert [overall([0, 1] * pairs, [0, 1] * pairs).beats_chance for pairs in (2, 6)] == [False, True]
    assert overall([0] * 50, [0] * 50).beats_chance is None


def test_a_figure_without_its_rows_is_none():
    metrics = evaluate(MODEL, [A], ["a"])
    assert (metrics.t1, metrics.u, metrics.s, metrics.h) == (None, None, 100, None)


def test_all_wrong_is_zero():
    assert evaluate(MODEL, [X, A], ["a", "x"]).h == 0


def test_calibration_undoes_a_known_bias_and_scale():
    random = np.random.default_rng(0)
    logits = 2 * random.standard_normal((20_000, 6))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    seen = np.arange(6) < 3
    calibration = calibrate([FoldScores(np.float32(5 * (logits - 1.5 * ~seen)), labels, seen)], None, None)[0]
    assert calibration.temperature == pytest.approx(5, rel=0.05)
    assert calibration.unseen_offset == pytest.approx(1.5, abs=0.2)
