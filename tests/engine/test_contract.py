"""What every method promises."""

import json
from dataclasses import replace
from functools import cache, partial

import numpy as np
import onnx
import pytest

from tests.engine.recipes import (
    RECIPES,
    WORLD,
    onnx_session,
    run,
    same_model,
    seen_only,
    shortcuts,
    trained,
    training_data,
)
from zslengine import Monitor, TrainingCancelledError, evaluate, load_model, save_model, to_onnx
from zslengine.monitor import Checkpoints

pytestmark = pytest.mark.parametrize("recipe", RECIPES)

ROWS = WORLD.features[WORLD.test]
CHANCE = 100 / 8
FEW_STEPS = 2


def t1(model, world=WORLD):
    return evaluate(model, world.features[world.test_unseen], world.names(world.test_unseen)).t1


def lead_of_the_last_class(model, rows):
    """Return by how much its logit exceeds the best other unseen class's, on average."""
    logits = model.logits(rows, model.classes.in_scope("unseen"))
    return (logits[:, -1] - logits[:, :-1].max(axis=1)).mean()


def run_briefly(recipe, **options):
    """Every epoch, round and stage, with few steps in each: enough for runs that are compared bit for bit."""
    settings = RECIPES[recipe][0]["settings"] or {}
    if "iterations" in settings:
        settings = settings | {"iterations": FEW_STEPS}
    if "classifier_epochs" in settings:
        settings = settings | {"classifier_epochs": 2, "synthetic_rows": 10, "zsl_synthetic_rows": 10}
    with shortcuts(folds=2):
        return run(recipe, **{"settings": settings} | options)


def run_for_t1(recipe, data):
    """Train networks in full. A gate has no say among unseen classes, so it may be cut short."""
    with shortcuts(folds=2):
        return run(recipe, data)


@cache
def trained_briefly(recipe):
    return run_briefly(recipe)


def test_it_clearly_beats_chance_on_signed_features(recipe):
    assert WORLD.features.min() < -1
    metrics = evaluate(trained(recipe).model, ROWS, WORLD.labels[WORLD.test])
    assert metrics.t1 > 4 * CHANCE
    assert metrics.h > 35


def test_another_seed_gives_another_model(recipe):
    assert not same_model(run_briefly(recipe, seed=1).model, trained_briefly(recipe).model)


def test_the_recorded_settings_train_the_same_model(recipe):
    first = trained_briefly(recipe)
    assert same_model(run_briefly(recipe, preset="quick", settings=first.settings).model, first.model)


@pytest.mark.parametrize("scope", ["all", "unseen", ["class 05", "class 00", "class 01"]], ids=str)
def test_the_export_equals_the_engine(recipe, scope):
    model = trained(recipe).model
    content = to_onnx(model, scope)
    onnx.checker.check_model(content, full_check=True)
    session = onnx_session(content)
    (probabilities,) = session.run(["probabilities"], {"features": ROWS})
    np.testing.assert_allclose(probabilities, model.predict_proba(ROWS, scope), atol=1e-4)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert json.loads(session.get_modelmeta().custom_metadata_map["class_names"]) == model.class_names(scope)


def test_a_row_scores_the_same_alone(recipe):
    model = trained(recipe).model
    alone = np.concatenate([model.predict_proba(row[None]) for row in ROWS[:20]])
    np.testing.assert_allclose(alone, model.predict_proba(ROWS)[:20], atol=1e-4)


def test_classes_can_be_registered_afterwards(recipe):
    before = run_for_t1(recipe, seen_only).model
    after = before.with_classes(WORLD.classes(~WORLD.seen))
    assert t1(after) > 4 * CHANCE
    seen = before.class_names()
    np.testing.assert_allclose(after.predict_proba(ROWS, seen), before.predict_proba(ROWS), atol=1e-4)


@pytest.mark.parametrize("count", [1, 5, 20])
def test_examples_mend_a_class_with_a_poor_prototype(recipe, count):
    rows = WORLD.features[WORLD.labels == 1]
    poor = (WORLD.prototypes[1] + 2 * WORLD.prototypes[5]) / 3
    model = trained(recipe).model
    before = replace(model, classes=model.classes.subset(np.arange(32) != 1)).with_classes({"new": poor})
    after = before.with_examples({"new": rows[:count]})
    hits_before, hits_after = (model.predict(rows[20:], "unseen").count("new") for model in (before, after))
    assert hits_after >= hits_before
    assert count < 20 or hits_after >= 4
    # Hits cannot rise where the poor prototype already wins every row, but the lead over other classes must.
    assert lead_of_the_last_class(after, rows[20:]) > lead_of_the_last_class(before, rows[20:])


def test_a_saved_model_opens_whole(recipe, tmp_path):
    model = trained(recipe).model
    save_model(model, tmp_path / "model")
    newcomer = {"newcomer": WORLD.prototypes[:2].mean(axis=0)}
    assert same_model(load_model(tmp_path / "model").with_classes(newcomer), model.with_classes(newcomer))


def test_it_repeats_reports_progress_and_resumes_from_a_checkpoint(recipe):
    written, first_steps = [], []
    checkpoints = Checkpoints(write=written.append, interval_seconds=0)
    again = run_briefly(recipe, monitor=Monitor(first_steps.append, checkpoints=checkpoints))
    assert same_model(again.model, trained_briefly(recipe).model)
    fractions = [step.fraction for step in first_steps]
    assert fractions == sorted(fractions)
    assert fractions[-1] == pytest.approx(1)

    assert written or recipe in ("gaussian", "auto", "auto, mixed")  # which have nothing worth keeping
    for saved in written[len(written) // 3 :: len(written) // 3 + 1]:
        steps = []
        resumed = run_briefly(recipe, monitor=Monitor(steps.append, checkpoints=Checkpoints(saved)))
        assert same_model(resumed.model, again.model)
        assert (resumed.rankings, resumed.settings, resumed.notes) == (again.rankings, again.settings, again.notes)
        assert len(steps) < len(first_steps)


def test_it_can_be_cancelled(recipe):
    steps = []
    with pytest.raises(TrainingCancelledError):
        run_briefly(recipe, monitor=Monitor(steps.append, lambda: len(steps) >= 2))
    assert len(steps) == 2


def test_tiny_classes_constant_columns_and_zero_rows_do_no_harm(recipe):
    def widened(rows):
        return np.column_stack([rows, np.zeros(len(rows)), np.ones(len(rows))])

    features = widened(WORLD.features)
    features[WORLD.trainval[-1]] = 0
    world = replace(WORLD, features=features, prototypes=np.pad(WORLD.prototypes, ((0, 0), (0, 1))))
    rows = [row for row in world.trainval if world.labels[row] not in (0, 2) or row < len(world.class_names)]

    def data(pool=None, **options):
        return training_data(world, rows, pool=None if pool is None else widened(pool), **options)

    assert t1(run_for_t1(recipe, data).model, world) > 4 * CHANCE


def test_one_training_row_is_enough_to_make_a_model(recipe):
    model = run_briefly(recipe, data=partial(training_data, rows=WORLD.trainval[:1])).model
    np.testing.assert_allclose(model.predict_proba(ROWS).sum(axis=1), 1, atol=1e-5)
