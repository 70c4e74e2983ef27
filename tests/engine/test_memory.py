"""The estimate of training's memory covers the arrays that it really makes, and is not wildly more."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import scipy.optimize  # noqa: F401  (or training's import of it would count as its memory)

from zslengine import TrainingData, train
from zslengine.memory import Sizes, estimate
from zslengine.methods.auto.plan import plan
from zslengine.methods.catalogue import resolve
from zslengine.model.records import regression
from zslengine.model.records.regression import MeanRegression

NO_SEARCH = {"prototype_scaling": "unit", "kernel_width": 2, "ridge": 0.03, "shrinkage": 0.5, "uncertainty": 0.3}
NO_FOLDS = NO_SEARCH | {"temperature": 1, "unseen_offset": 0}


@pytest.mark.parametrize(
    ("method", "settings", "seen", "rows_a_class", "unseen", "width", "pool_rows"),
    [
        pytest.param("gaussian", NO_FOLDS, 2000, 2, 0, 16, 0, id="many seen classes"),
        pytest.param("gaussian", NO_FOLDS, 1100, 2, 3000, 16, 0, id="many of both kinds"),
        pytest.param("gaussian", NO_SEARCH, 20, 5000, 2, 64, 0, id="many rows"),
        pytest.param("gaussian", NO_SEARCH, 8, 100, 2, 512, 0, id="wide rows"),
        pytest.param("auto", {"budget": 1}, 10, 200, 1000, 16, 0, id="from names"),
        pytest.param("auto", {"budget": 1}, 8, 20, 300, 16, 2000, id="a pool"),
    ],
)
def test_the_estimate_covers_the_peak(method, settings, seen, rows_a_class, unseen, width, pool_rows, monkeypatch):
    # More folds of so few rows would add only time.
    monkeypatch.setattr("zslengine.methods.auto.training.plan", lambda *given: replace(plan(*given), folds=1, rounds=1))
    random, labels = np.random.default_rng(0), np.arange(seen).repeat(rows_a_class)
    tracemalloc.start()
    try:
        prototypes = random.standard_normal((seen + unseen, width), np.float32)
        features = random.standard_normal((len(labels), width), np.float32)
        features += prototypes[labels]
        pool = random.standard_normal((pool_rows, width), np.float32) if pool_rows else None
        names, shared = [*map(str, range(len(prototypes)))], method == "auto" and not pool_rows
        tracemalloc.reset_peak()
        train(
            TrainingData(features, labels, names, prototypes, shared_space=shared, pool=pool), method, settings=settings
        )
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    sizes = Sizes(np.bincount(labels, minlength=len(names)), width, width, shared, pool_rows)
    estimated = estimate(resolve(method, settings=settings), sizes).parts.total()
    assert peak <= estimated <= 3 * peak


def test_a_kernel_that_is_solved_in_place_gives_the_same_regression(monkeypatch):
    prototypes, means = np.random.default_rng(0).standard_normal((2, 800, 8), np.float32)

    def results():
        fitted = MeanRegression.fit(prototypes, means, "unit", 2.0, 0.03, 0.4)
        return fitted.predict(prototypes), fitted.leave_one_out_errors(0.03)

    expected = results()
    monkeypatch.setattr(regression, "MOST_COPIED_CLASSES", 0)
    np.testing.assert_allclose(results(), expected, atol=1e-5)
