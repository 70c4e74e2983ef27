from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.engine.recipes import WORLD, onnx_session, shortcuts, trained, training_data
from tests.worlds import SMALL_GAN, make_world
from zslengine import TrainingData, evaluate, load_model, save_model, to_onnx, train
from zslengine.evaluation.calibration import FoldScores, best_score_offset, expected_metrics, fair_score_offset
from zslengine.methods.auto import blending
from zslengine.methods.auto.hard_classes import teach_hard_classes
from zslengine.methods.auto.plan import plan
from zslengine.methods.catalogue import BASES
from zslengine.methods.closed_form.form import ClosedForm
from zslengine.methods.covariance import measure_classes
from zslengine.methods.scarce import scarce_classes


def score(model, world, rows=None):
    rows = world.test if rows is None else rows
    return evaluate(model, world.features[rows], world.labels[rows])


@cache
def rough_world():
    world = make_world(classes=64, rows_a_class=50)
    noise = np.random.default_rng(7).standard_normal(world.prototypes.shape)
    return replace(world, prototypes=world.prototypes + 0.45 * noise)


def quick(data):
    with shortcuts():
        return train(data, settings={"budget": 5})


def test_it_records_what_it_tried_and_why_it_chose():
    result = trained("auto")
    assert result.method == "auto"
    *closed_forms, logistic = result.candidates
    chosen = max(closed_forms, key=lambda candidate: candidate.t1)
    assert [candidate for candidate in closed_forms if candidate.weight] == [chosen]
    assert logistic.name == "logistic regression among the seen classes"
    assert result.expected.t1 == pytest.approx(chosen.t1)
    assert result.expected.h == pytest.approx(score(result.model, WORLD).h, abs=10)


def test_the_safe_closed_form_is_gaussians():
    data = training_data()
    statistics = measure_classes(data.features, data.labels)
    rows = ClosedForm(uncertainty=0.3).fit(statistics, data.prototypes[data.seen]).head(data.prototypes[~data.seen])
    settings = {"prototype_scaling": "unit", "kernel_width": 2, "ridge": 0.03, "shrinkage": 0.5, "uncertainty": 0.3}
    records = train(data, "gaussian", settings=settings).model.classes.records
    np.testing.assert_allclose(rows, records[~data.seen, 0], rtol=1e-3, atol=1e-2)


def test_it_takes_square_roots_of_features_that_are_squares():
    world = replace(WORLD, features=np.sign(WORLD.features) * WORLD.features**4)
    result = quick(training_data(world))
    assert "square roots" in next(candidate.name for candidate in result.candidates if candidate.weight)
    (exported,) = onnx_session(to_onnx(result.model)).run(None, {"features": world.features})
    np.testing.assert_allclose(exported, result.model.predict_proba(world.features), atol=1e-4)


def planned(budget, width=500, device="cpu", rows=3000):
    data = TrainingData(np.ones((rows, width)), np.arange(rows) % 150, list(map(str, range(150))), np.eye(150))
    return plan(data, budget, device)


def test_a_gpu_adds_networks_to_the_plan_and_changes_nothing_else():
    everything = ("dem", "f-clswgan", "tf-vaegan")
    assert planned(60, 2048, "cuda:1") == replace(planned(60, 2048), networks=everything, beyond_budget=())
    assert planned(5, device="cuda").networks == ("dem",)
    assert planned(60, device="cuda", rows=1500).networks == ()  # an idle GPU worker takes small jobs too


def test_a_larger_budget_plans_more_and_larger_data_less():
    assert [planned(budget).networks for budget in (5, 60, 1000)] == [(), ("dem",), ("dem", "f-clswgan", "tf-vaegan")]
    assert (planned(60).folds, planned(60).rounds) == (4, 2)
    assert (planned(60, 8192).folds, planned(60, 8192).networks) == (1, ())


@pytest.mark.parametrize(("drift", "is_taken"), [(0, True), (1000, False)])
def test_a_network_joins_only_if_it_keeps_the_seen_and_unseen_apart(drift, is_taken):
    """`drift` moves all of a row's unseen scores alike, which T1 cannot show."""
    random, labels = np.random.default_rng(0), np.arange(2000) % 20
    closed_form, other = 3 * np.eye(20)[labels] + random.standard_normal((2, 2000, 20))
    network = other[:, 10:] + drift * random.standard_normal((2000, 1))
    shares, _ = blending.choose_shares([FoldScores(closed_form, labels, np.arange(20) < 10)], [[network]])
    assert (shares[1] > 0) == is_taken


def test_a_blend_with_networks_scores_as_its_parts_do_and_survives(monkeypatch, tmp_path):
    for name in ("dem", "f-clswgan", "tf-vaegan"):
        monkeypatch.setitem(
            BASES, name, replace(BASES[name], presets={"quick": SMALL_GAN | {"epochs": 1, "iterations": 8}})
        )
    monkeypatch.setattr(blending, "_LEAST_NETWORK_GAIN", -200)  # so that every network is taken in
    monkeypatch.setattr("zslengine.methods.auto.training.plan", lambda *given: replace(plan(*given), folds=2))
    result = train(training_data(), settings={"budget": 2000})
    assert [candidate.name for candidate in result.candidates[:-1] if candidate.weight][1:] == [
        "dem",
        "f-clswgan",
        "tf-vaegan",
    ]
    assert sum(candidate.weight for candidate in result.candidates[:-1]) == pytest.approx(1)

    model, rows, unseen = result.model, WORLD.features[WORLD.test], ~WORLD.seen
    builder, fixed = model.core.record_builder, {"temperature": 1, "unseen_offset": 0}
    networks = [train(training_data(), name, settings=fixed).model for name in ("dem", "f-clswgan", "tf-vaegan")]
    alone = replace(builder, weights=(builder.weights[0], 0, 0, 0)).build(WORLD.prototypes, model.classes)
    parts = replace(model, classes=replace(model.classes, records=alone)).scores(rows, 0)
    parts += sum(weight * part.scores(rows, 0) for weight, part in zip(builder.weights[1:], networks, strict=True))
    np.testing.assert_allclose(model.scores(rows, 0)[:, unseen], parts[:, unseen], rtol=1e-3, atol=1e-2)

    save_model(model, tmp_path / "model")
    grown = (
        load_model(tmp_path / "model").with_classes({"new": WORLD.prototypes[0] + 1}).with_examples({"new": rows[:2]})
    )
    (exported,) = onnx_session(to_onnx(grown)).run(None, {"features": rows})
    np.testing.assert_allclose(exported, grown.predict_proba(rows), atol=1e-4)


def test_an_even_pool_mends_rough_prototypes():
    world = rough_world()
    alone = train(training_data(world), settings={"budget": 5})
    pool = world.features[world.test_unseen]
    adapted = train(training_data(world, pool=pool, pool_is_unseen=True), settings={"budget": 5})
    assert 100 - score(adapted.model, world).t1 < (100 - score(alone.model, world).t1) * 0.75
    assert "use of the pool" in adapted.notes[1]
    assert "then HarST-style use of the pool" in [candidate.name for candidate in adapted.candidates]


def test_harsts_rounds_move_only_the_unseen_classes_that_get_the_fewest_rows():
    points = np.float32([[-9]] * 1 + [[1]] * 6 + [[7]] * 2)
    start, unseen = np.float32([[-10], [0], [10]]), np.array([False, True, True])
    taught = teach_hard_classes(points, start, unseen, 4, 2, lambda centres: -np.abs(points - centres.T))
    # Of eight unseen rows, round one draws four and round two draws eight.
    np.testing.assert_allclose(taught[:, 0], [-10, 0, (4 * 10 + 12 * 7) / 16])


def test_a_skewed_pool_that_lacks_classes_helps_other_rows():
    world, random = rough_world(), np.random.default_rng(0)
    offered, outside = np.array_split(random.permutation(world.test), 2)
    pool = offered[random.random(len(offered)) < random.choice([0, 0.05, 1, 1], 64)[world.labels[offered]]]
    alone, adapted = (quick(training_data(world, pool=rows)).model for rows in (None, world.features[pool]))
    assert score(adapted, world, outside).h > score(alone, world, outside).h


@pytest.mark.parametrize("is_unseen", [False, True])
def test_a_pool_of_one_row_does_no_harm(is_unseen):
    model = quick(training_data(pool=WORLD.features[WORLD.test_unseen[:1]], pool_is_unseen=is_unseen)).model
    assert score(model, WORLD).h > 85


def test_with_too_few_classes_it_takes_safe_values_and_says_so():
    result = train(training_data(rows=WORLD.trainval[WORLD.labels[WORLD.trainval] < 6]))
    assert "safe values" in result.notes[0]
    assert result.expected.t1 is None
    assert result.expected.accuracy > 95
    assert (
        result.model.rejects(WORLD.features[np.isin(WORLD.labels, range(6)) & WORLD.seen[WORLD.labels]], 0.1).mean()
        < 0.2
    )


def test_logistic_regression_separates_classes_that_are_not_gaussian():
    """Each class has two clusters, and one is far off, so that its mean lies where few of its rows do."""
    random, labels = np.random.default_rng(0), np.arange(1600) % 8
    near, far = random.standard_normal((2, 8, 12))
    rows = near[labels] + 0.25 * random.standard_normal((1600, 12))
    rows += np.where(random.random((1600, 1)) < 0.25, 4 * far[labels] - near[labels], 0)
    data = TrainingData(rows[:1000], labels[:1000], list("abcdefgh"), np.eye(8))
    result, plain = quick(data), train(data, "gaussian")
    accuracy, plain_accuracy = (evaluate(one.model, rows[1000:], labels[1000:]).accuracy for one in (result, plain))
    assert accuracy > plain_accuracy + 3
    assert result.expected.accuracy == pytest.approx(accuracy, abs=4)


def test_weak_new_classes_are_not_lifted_at_any_cost_to_the_seen():
    random, labels = np.random.default_rng(0), np.arange(4000) % 20
    seen = np.arange(20) < 15
    scores = random.standard_normal((4000, 20)) + np.where(seen, 4, 0.3)[labels, None] * np.eye(20)[labels]
    scores[:, ~seen] += 2 * random.standard_normal((4000, 1))
    folds = [FoldScores(scores, labels, seen)]
    fair, for_h = (expected_metrics(folds, choose(folds)) for choose in (fair_score_offset, best_score_offset))
    assert fair.s - for_h.s > 1.5 * (for_h.u - fair.u) > 0


@pytest.mark.parametrize(
    ("counts", "needs_rows", "scarce"),
    [
        ([40] * 24 + [1] * 200, True, [1]),
        ([40] * 24 + [20] * 8, True, []),
        ([10_000] + [8] * 100, True, []),
        ([40] * 5 + [15] * 7 + [2], True, [2]),
        ([40] * 5 + [1] * 7, True, [1]),
        ([5] * 8, True, []),
        ([5] * 8, False, [5]),
        ([5] * 40, False, []),
        ([30, 20, 1], False, [1, 20]),
    ],
)
def test_which_classes_are_scarce(counts, needs_rows, scarce):
    labels, names = np.repeat(np.arange(len(counts)), counts), list(map(str, range(len(counts) + 1)))
    data = TrainingData(np.ones((len(labels), 1)), labels, names, np.ones((len(names), 1)))
    assert sorted(set(np.array([*counts, 0])[scarce_classes(data, needs_rows)])) == scarce


def test_it_says_what_validation_could_not_show():
    rows = np.unique(WORLD.labels, return_index=True)[1][:12]
    notes = " ".join(train(training_data(rows=rows), "gaussian").notes)
    assert "No class had a row to spare" in notes
    assert "Among 20 unseen ones, expect less" in notes
    assert trained("gaussian").notes == ()


@pytest.mark.parametrize("method", ["auto", "gaussian"])
@pytest.mark.parametrize("count", [1, 5])
def test_training_on_a_few_rows_of_a_class_is_the_same_as_giving_it_examples(method, count):
    given = np.flatnonzero(WORLD.labels == 1)[:count]
    with shortcuts(folds=1):
        result = train(training_data(rows=np.concatenate([WORLD.trainval, given])), method)
        plain = train(training_data(), method)
    adapted, rows = plain.model.with_examples({"class 01": WORLD.features[given]}), WORLD.features[WORLD.test]
    np.testing.assert_allclose(result.model.predict_proba(rows), adapted.predict_proba(rows), atol=1e-4)
    assert "class 01" not in result.model.class_names("unseen")
    assert "such as 'class 01', have few rows" in result.notes[-1]
