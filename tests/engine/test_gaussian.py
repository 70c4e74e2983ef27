from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import softmax

from tests.engine.recipes import WORLD, training_data
from tests.worlds import make_world
from zslengine import TrainingData, evaluate, train
from zslengine.evaluation.folds import class_folds
from zslengine.methods.closed_form.form import ClosedForm
from zslengine.methods.covariance import measure_classes


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_it_equals_the_textbook_formulas():
    rows, labels = unit(WORLD.features[WORLD.trainval].astype(float)), WORLD.labels[WORLD.trainval]
    seen, prototypes = WORLD.seen, unit(WORLD.prototypes.astype(float))
    means = np.zeros((len(seen), rows.shape[1]))
    means[seen] = [rows[labels == label].mean(axis=0) for label in np.flatnonzero(seen)]
    covariance = (rows - means[labels]).T @ (rows - means[labels]) / (len(rows) - seen.sum())
    covariance = 0.7 * covariance + 0.3 * np.trace(covariance) / len(covariance) * np.eye(len(covariance))
    distances = cdist(prototypes, prototypes[seen], "sqeuclidean")
    kernel, centre = np.exp(-distances / (2 * distances[seen].mean())), means[seen].mean(axis=0)
    means[~seen] = centre + kernel[~seen] @ np.linalg.solve(kernel[seen] + 0.1 * np.eye(24), means[seen] - centre)
    tested = WORLD.features[WORLD.test]
    mahalanobis = cdist(unit(tested), means, "mahalanobis", VI=np.linalg.inv(covariance))

    settings = {"kernel_width": 2, "ridge": 0.1, "shrinkage": 0.3, "temperature": 10, "unseen_offset": 1}
    probabilities = train(training_data(), "gaussian", settings=settings).model.predict_proba(tested)
    np.testing.assert_allclose(probabilities, softmax(-(mahalanobis**2) / 20 + ~seen, axis=1), atol=1e-4)


@pytest.mark.parametrize("width", [5, 30])  # fewer columns than classes, and more
def test_uncertainty_adds_the_covariance_of_errors_found_by_leaving_each_class_out(width):
    random = np.random.default_rng(0)
    prototypes = unit(random.standard_normal((12, 4))).astype(np.float32)
    statistics = measure_classes(random.standard_normal((120, width)).astype(np.float32), np.arange(120) % 12)
    distances = cdist(prototypes, prototypes, "sqeuclidean")
    kernel, targets = np.exp(-distances / (2 * distances.mean())), statistics.means - statistics.means.mean(axis=0)
    errors = []
    for left_out, rest in enumerate(~np.eye(12, dtype=bool)):
        coefficients = np.linalg.solve(kernel[rest][:, rest] + 0.1 * np.eye(11), targets[rest])
        errors.append((targets[left_out] - kernel[left_out, rest] @ coefficients) @ statistics.axes)
    covariance = np.diag(statistics.shrunk_variances(0.5)) + 0.7 * np.transpose(errors) @ errors / 12

    form = ClosedForm(kernel_width=2, ridge=0.1, shrinkage=0.5, uncertainty=0.7)
    precision = statistics.axes.T @ form.fit(statistics, prototypes).precision.matrix() @ statistics.axes
    np.testing.assert_allclose(precision @ covariance, np.eye(width), atol=1e-4)


def test_em_on_a_pool_mends_rough_prototypes():
    noise = 0.5 * np.random.default_rng(7).standard_normal(WORLD.prototypes.shape)
    rough = replace(WORLD, prototypes=WORLD.prototypes + noise)
    pool, labels = rough.features[rough.test_unseen], rough.labels[rough.test_unseen]
    alone = train(training_data(rough), "gaussian").model
    adapted = train(training_data(rough, pool=pool, pool_is_unseen=True), "gaussian").model
    assert evaluate(adapted, pool, labels).t1 > evaluate(alone, pool, labels).t1 + 3


def test_a_shared_space_needs_no_training_rows():
    prototypes = np.eye(3, 4)
    result = train(TrainingData(np.empty((0, 4)), [], "abc", prototypes, shared_space=True), "gaussian")
    assert result.model.predict(prototypes + 0.1) == ["a", "b", "c"]
    assert "safe values" in result.notes[0]


def test_a_shared_space_is_used_when_declared():
    world = make_world(feature_width=48, prototype_width=48)
    noise = np.random.default_rng(0).standard_normal(world.features.shape)
    world = replace(world, features=world.prototypes[world.labels] + 2 * noise)
    rows, labels = world.features[world.test_unseen], world.labels[world.test_unseen]
    declared, not_declared = (
        train(training_data(world, shared_space=flag), "gaussian").model for flag in (True, False)
    )
    assert evaluate(declared, rows, labels).t1 > evaluate(not_declared, rows, labels).t1 + 10


@given(st.lists(st.integers(1, 12), min_size=6, max_size=20), st.integers(2, 6), st.integers(0, 99))
def test_folds_never_validate_on_what_they_fit(sizes, count, seed):
    labels = np.repeat(3 * np.arange(len(sizes)), sizes)
    folds = class_folds(labels, count, seed)
    assert sorted(np.concatenate([fold.held_out for fold in folds])) == sorted(set(labels))
    for fold in folds:
        assert set(labels[fold.fit_rows]) == set(fold.kept)
        assert set(labels[fold.unseen_rows]) == set(fold.held_out)
        assert not set(fold.kept) & set(fold.held_out)
        assert not set(fold.fit_rows) & set(fold.validation_rows)
