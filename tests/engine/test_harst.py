from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import torch

from tests.engine.recipes import (
    BRIEF_NETWORK,
    MIXED_POOL,
    SMALL_NETWORK,
    UNSEEN_POOL,
    WORLD,
    onnx_session,
    seen_only,
    setup_for,
    shortcuts,
    trained,
    training_data,
)
from zslengine import Monitor, TrainingData, evaluate, load_model, save_model, to_onnx, train
from zslengine.arrays import unit_rows
from zslengine.evaluation.pools import PoolPredictions
from zslengine.methods.boosts import harst
from zslengine.methods.boosts.harst_gate import best_cosine
from zslengine.methods.boosts.harst_selection import Selection
from zslengine.methods.covariance import whitening
from zslengine.methods.settings import HarstSettings
from zslengine.methods.task import Fit, PseudoLabels, Task
from zslengine.model.classes import Classes
from zslengine.model.core import Calibration, Core
from zslengine.model.layers import Dense, forward
from zslengine.model.model import Model
from zslengine.monitor import Checkpoints

CALIBRATED = {"temperature": 1, "unseen_offset": 0}
# A model that gives a row the class of its largest column. "s" is seen; "a" to "d" get 6, 4, 2 and 0 of the pool.
NAMES, SEEN = tuple("sabcd"), np.arange(5) == 0
PROTOTYPES = np.float32([[1, 0, 0], [0, 1, 0], [0, 1, 0.1], [1, 0, 0.1], [0, -1, 1]])
MODEL = Model(
    Core(5, (), ("gzsl",), Calibration(), None), Classes(NAMES, PROTOTYPES, SEEN, np.eye(5, 6, dtype="f4")[:, None])
)
ASSIGNED = np.repeat([1, 2, 3], [6, 4, 2])
POOL = np.eye(5, dtype=np.float32)[ASSIGNED]
POOL[[1, 7], 4] = 0.9  # nearly "d"
TASK = Task(TrainingData(np.eye(1, 5), [0], NAMES, PROTOTYPES, pool=POOL, pool_is_unseen=True), 0, "cpu")


def choose(number=1, **settings):
    return Selection(HarstSettings(**{"rounds": 3, "fill_empty": True} | settings), TASK).choose(
        PoolPredictions(MODEL, POOL, ~SEEN), number
    )


def scores(ranking):
    return [(entry.name, entry.score, entry.hard) for entry in ranking.classes]


def test_cf_counts_the_rows_assigned_to_each_class():
    ranking, _ = choose(2)
    assert (ranking.metric, ranking.round) == ("cf", 2)
    assert scores(ranking) == [("d", 0, True), ("c", 2, True), ("b", 4, False), ("a", 6, False)]


def test_pncf_divides_by_the_given_priors():
    ranking, _ = choose(selection="pncf", priors={"a": 12, "b": 2, "c": 1, "d": 1})
    assert scores(ranking) == [("d", 0, True), ("a", 8, True), ("b", 32, False), ("c", 32, False)]


def test_priors_are_estimated_from_clusters_and_not_from_the_models_counts():
    random = np.random.default_rng(0)
    points = np.float32(np.repeat([[0, 5, 4.8, 0, 0], [0, -5, 5, 0, 0]], [80, 18], axis=0))
    points += 0.5 * random.standard_normal(points.shape, np.float32)
    predictions = PoolPredictions(MODEL, points, np.isin(NAMES, ["a", "b"]))
    assert predictions.counts[1] < 60
    np.testing.assert_allclose(predictions.estimated_priors(points), [0, 0.81, 0.19, 0, 0])


@pytest.mark.parametrize(("number", "k", "each"), [(1, 2, 2), (2, 2, 4), (3, 2, 6), (2, 3, 2), (1, 99, 1)])
def test_each_hard_class_draws_t_m_over_t_k_rows(number, k, each):
    _, drawn = choose(number, k=k)
    assert np.bincount(drawn.labels, minlength=5).tolist() == [each * (label >= max(5 - k, 1)) for label in range(5)]
    assigned = drawn.labels != 4
    assert (ASSIGNED[drawn.rows[assigned]] == drawn.labels[assigned]).all()


def test_a_hard_class_with_no_rows_takes_those_that_score_highest_for_it():
    _, drawn = choose()
    assert set() < set(drawn.rows[drawn.labels == 4]) <= {1, 7}


@pytest.mark.parametrize(("base", "settings"), [("gaussian", {}), ("dem", SMALL_NETWORK)])
def test_classes_absent_from_the_pool_are_named_and_left_alone(base, settings):
    absent = WORLD.labels[WORLD.test_unseen] == 1
    rows = WORLD.features[WORLD.test_unseen]
    data = training_data(pool=rows[~absent], pool_is_unseen=True)
    result = train(data, f"{base}+harst", settings=settings | {"harst.gate": False, "harst.k": 100})
    assert result.model.predict(rows[absent], "unseen").count("class 01") >= 23
    assert "1 of the unseen classes, such as 'class 01'" in result.notes[0]
    assert result.settings["harst.k"] == 8


def test_random_draws_as_many_rows_from_the_whole_pool():
    ranking, drawn = choose(2, selection="random")
    assert len(drawn.rows) == 8
    assert (drawn.labels == ASSIGNED[drawn.rows]).all()
    assert not ranking.hard_names


@pytest.mark.parametrize(
    ("selection", "k", "hard"),
    [("ss", 2, "ab"), ("ss-or-cf", 2, "abcd"), ("ss-and-cf", 3, "bd"), ("ss-and-cf", 2, "cd")],
)
def test_selections_with_ss(selection, k, hard):
    ranking, drawn = choose(selection=selection, k=k)
    assert ranking.hard_names == set(hard) == {NAMES[label] for label in drawn.labels}


def tasks_given_to_the_base(**settings):
    tasks = []

    def base(task, monitor):
        tasks.append(task)
        return Fit(MODEL, {"ridge": len(tasks)}, weights={"weights/w": np.array(len(tasks))})

    plain = HarstSettings(rounds=3, gate=False, fill_empty=True, as_examples=False, **settings)
    fit = harst.train(plain, base, TASK, Monitor())
    assert [ranking.round for ranking in fit.rankings] == [1, 2, 3]
    assert tasks[0].pseudo_labels is None
    return tasks[1:]


@pytest.mark.parametrize(("keep", "sizes"), [(False, [4, 8, 12]), (True, [4, 12, 24])])
def test_a_draw_replaces_the_last_unless_kept(keep, sizes):
    assert [len(task.pseudo_labels.rows) for task in tasks_given_to_the_base(keep=keep)] == sizes


def test_later_rounds_take_the_first_ones_choices_and_the_last_ones_weights():
    warm, cold = tasks_given_to_the_base(epoch_share=0.5), tasks_given_to_the_base(warm_start=False)
    assert [(task.fixed_settings["ridge"], task.weights["weights/w"], task.epoch_share) for task in warm] == [
        (1, number, 0.5) for number in (1, 2, 3)
    ]
    assert [(task.weights, task.epoch_share) for task in cold] == [({}, 1)] * 3


@pytest.mark.parametrize(("base", "settings"), [("gaussian", {}), ("dem", SMALL_NETWORK)])
def test_it_mends_rough_prototypes(base, settings):
    noise = np.random.default_rng(7).standard_normal(WORLD.prototypes.shape)
    rough = replace(WORLD, prototypes=WORLD.prototypes + 0.5 * noise)
    pool, labels = UNSEEN_POOL["pool"], WORLD.labels[WORLD.test_unseen]
    alone = train(training_data(rough), base, settings=settings)
    boosted = train(training_data(rough, **UNSEEN_POOL), f"{base}+harst", settings=settings | {"harst.gate": False})
    errors_before, errors_after = (100 - evaluate(result.model, pool, labels).t1 for result in (alone, boosted))
    assert errors_after < errors_before / 2
    assert boosted.model.class_names("unseen") == alone.model.class_names("unseen")


def test_drawn_rows_mend_the_classes_of_a_network_that_learns_nothing_from_them():
    noise = np.random.default_rng(7).standard_normal(WORLD.prototypes.shape)
    rough = replace(WORLD, prototypes=WORLD.prototypes + 0.5 * noise)
    first = train(training_data(rough), "dem", settings=SMALL_NETWORK | CALIBRATED).model
    data, stuck = training_data(rough, **UNSEEN_POOL), Fit(first, weights={"weights/w": np.ones(1)})

    def errors(as_examples, offset=0.0):
        settings, fit = (
            HarstSettings(gate=False, as_examples=as_examples),
            replace(stuck, model=first.with_offset(offset)),
        )
        model = harst.train(settings, lambda *_: fit, Task(data, 0, "cpu"), Monitor()).model
        return 100 - evaluate(model, data.pool, WORLD.labels[WORLD.test_unseen]).t1

    assert errors(True) < errors(False) / 2
    assert errors(True, offset=5.0) == pytest.approx(errors(True))  # it favours no unseen class over another


def test_a_checkpoint_of_another_width_starts_its_round_afresh():
    data, written = training_data(**MIXED_POOL), []
    settings = BRIEF_NETWORK | CALIBRATED | {"directions": 8, "harst.rounds": 2}
    monitor = Monitor(checkpoints=Checkpoints(write=written.append, interval_seconds=0))
    narrow = train(data, "dem+harst", settings=settings | {"pool_directions": False}, monitor=monitor)
    for saved in (written[1], written[-1]):
        resumed = train(data, "dem+harst", settings=settings, monitor=Monitor(checkpoints=Checkpoints(saved)))
        assert resumed.model.classes.records.shape[2] == narrow.model.classes.records.shape[2] + 8


def test_the_whitened_space_adds_the_directions_in_which_only_the_pool_varies():
    random, labels = np.random.default_rng(0), np.arange(400) % 4
    rows = 6 * np.eye(4, 12)[labels] + random.standard_normal((400, 12))
    pool = 6 * np.eye(12)[10 + labels % 2] + random.standard_normal((400, 12))
    data = TrainingData(rows, labels, tuple("abcdxy"), np.eye(6), pool=pool, pool_is_unseen=True)

    def gap(from_pool):
        points = forward(whitening(data, directions=3, from_pool=from_pool), data.pool)
        return np.linalg.norm(points[::2].mean(axis=0) - points[1::2].mean(axis=0)) / points[::2].std(axis=0).max()

    assert gap(False) < 1 < 4 < gap(True)


def test_as_much_of_a_mixed_pool_stays_unseen_as_at_first():
    def unseen_rows(model):
        return np.isin(model.predict(MIXED_POOL["pool"]), model.class_names("unseen")).sum()

    boosted = trained("dem+harst, mixed")
    assert abs(unseen_rows(boosted.model) - unseen_rows(trained("dem").model)) <= 1
    assert f"moved unseen_offset to {boosted.model.core.calibration.unseen_offset:.4g}" in boosted.notes[-1]


def test_a_gate_sets_the_odds_between_the_sides_and_leaves_those_within_them():
    gate = (Dense(np.zeros((1, 5), np.float32), np.log(np.float32([3]))),)
    row = np.log(np.float32([[100, 1, 2, 3, 4]]))
    gated = Model(replace(MODEL.core, gate=gate), MODEL.classes)
    np.testing.assert_allclose(gated.predict_proba(row), [[0.25, 0.075, 0.15, 0.225, 0.3]], rtol=1e-5)
    np.testing.assert_allclose(gated.predict_proba(row, ["s", "d"]), [[25 / 55, 30 / 55]], rtol=1e-5)


@pytest.mark.parametrize("count", [1, 2, 7, 256, 601])
def test_layers_find_the_best_cosine(count):
    random = np.random.default_rng(count)
    directions, rows = (unit_rows(random.standard_normal((size, 9), np.float32)) for size in (count, 20))
    expected = 1 + (rows @ directions.T).max(axis=1, keepdims=True)
    np.testing.assert_allclose(forward(best_cosine(directions), rows), expected, atol=1e-5)


def test_class_means_carry_a_gate_whose_network_learned_nothing_and_it_exports(tmp_path):
    world = replace(WORLD, features=np.exp(WORLD.features / 3))
    pool, outside = world.test_unseen, world.test_seen
    with patch("zslengine.methods.boosts.harst_gate._RATE", 0.0), shortcuts():
        data = training_data(world, pool=world.features[pool], pool_is_unseen=True)
        save_model(train(data, "gaussian+harst", settings={"harst.rounds": 1}).model, tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert (forward(model.core.gate, world.features[pool]) > 0).mean() > 0.9
    assert (forward(model.core.gate, world.features[outside]) < 0).mean() > 0.9
    rows = np.vstack([world.features[world.test], -world.features[:3], np.zeros((1, 24), np.float32)])
    exported = onnx_session(to_onnx(model)).run(None, {"features": rows})[0]
    np.testing.assert_allclose(exported, model.predict_proba(rows), atol=1e-4)


def test_a_gate_with_too_few_rows_to_check_says_so():
    with shortcuts():
        result = train(training_data(pool=UNSEEN_POOL["pool"][:1], pool_is_unseen=True), "gaussian+harst")
    assert "too few rows to be checked" in result.notes[-1]
    assert np.isfinite(result.model.predict_proba(WORLD.features)).all()


def test_only_a_pool_of_unseen_classes_trains_a_gate():
    gated = trained("gaussian+harst, gated")
    assert gated.model.core.gate and "It misrouted 0%" in gated.notes[0]
    assert not trained("dem+harst, mixed").model.core.gate


def test_a_checkpoint_does_not_grow_with_the_rounds():
    written = []
    monitor = Monitor(checkpoints=Checkpoints(write=written.append))
    train(training_data(**MIXED_POOL), "dem+harst", settings=BRIEF_NETWORK | {"harst.rounds": 6}, monitor=monitor)
    assert len(written[-1]) == len(written[3])


def test_with_no_unseen_class_it_does_nothing_and_says_so():
    assert "HarST did nothing" in train(seen_only(**MIXED_POOL), "gaussian+harst").notes[0]


def test_it_works_with_no_training_rows_in_a_shared_space():
    data = TrainingData(np.empty((0, 5)), [], NAMES, np.eye(5), shared_space=True, pool=POOL)
    model = train(data, "gaussian+harst", settings={"harst.selection": "pncf", "harst.k": 1}).model
    assert model.predict(np.eye(5)[:4]) == list("sabc")


def test_only_the_seen_classes_prototypes_get_noise():
    data = training_data(**UNSEEN_POOL)
    pseudo = PseudoLabels(np.arange(len(data.pool)), np.resize(np.flatnonzero(~data.seen), len(data.pool)))
    batches = setup_for("f-clswgan", data, pseudo_labels=pseudo)[1].batches
    batch = batches.draw(1, 200, torch.Generator()).step(0)
    labels = batch.labels[:, 0]
    noisy = (batch.prototypes != batches.prototypes[labels]).any(dim=1)
    assert 0 < noisy.sum() < 200
    assert noisy.tolist() == data.seen[labels].tolist()
