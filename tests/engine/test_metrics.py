import numpy as np
import pytest

from zslengine import Model, evaluate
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
