import numpy as np
import pytest
from scipy.special import softmax

from tests.engine.recipes import WORLD, onnx_session, trained, training_data
from tests.worlds import make_world
from zslengine import InvalidInputError, to_onnx, train

ROWS = WORLD.features[WORLD.test]
ROWS_OF_NO_CLASS = np.random.default_rng(0).standard_normal((300, 24)).astype(np.float32)
CALIBRATED = ["auto", "gaussian", "gaussian+harst, gated", "dem+harst, mixed", "f-clswgan+hars"]


@pytest.mark.parametrize("recipe", CALIBRATED)
@pytest.mark.parametrize("scope", ["all", "unseen", ["class 00", "class 01"]], ids=str)
def test_the_export_rejects_and_is_biased_as_the_engine_is(recipe, scope):
    model, rows = trained(recipe).model, np.concatenate([ROWS, ROWS_OF_NO_CLASS])
    session = onnx_session(to_onnx(model, scope, unseen_bias=-1.5, false_reject_rate=0.1))
    probabilities, rejected = session.run(["probabilities", "rejected"], {"features": rows})
    np.testing.assert_allclose(probabilities, model.predict_proba(rows, scope, unseen_bias=-1.5), atol=1e-4)
    np.testing.assert_array_equal(rejected, model.rejects(rows, 0.1, scope))
    assert rejected[len(ROWS) :].mean() > 0.75 > rejected[np.flatnonzero(WORLD.labels[WORLD.test] == 1)].mean()


@pytest.mark.parametrize("recipe", ["auto", "gaussian+harst, gated"])
def test_the_bias_multiplies_the_odds_of_the_unseen_classes(recipe):
    model = trained(recipe).model
    with np.errstate(divide="ignore"):
        expected = softmax(np.log(model.predict_proba(ROWS)) + 2 * ~WORLD.seen, axis=1)
    np.testing.assert_allclose(model.predict_proba(ROWS, unseen_bias=2), expected, atol=1e-4)
    assert set(model.predict(ROWS, unseen_bias=1e4)) <= set(model.class_names("unseen"))


@pytest.mark.parametrize("rate", [0.05, 0.2])
def test_about_the_chosen_share_is_rejected_falsely(rate):
    world = make_world(classes=160)
    model = train(training_data(world), "gaussian").model
    for rows, scope in ((world.test, "all"), (world.test_unseen, "unseen")):
        assert model.rejects(world.features[rows], rate, scope).mean() == pytest.approx(rate, rel=0.5)


@pytest.mark.parametrize(
    ("recipe", "options", "message"),
    [
        ("auto", {"false_reject_rate": 0.9}, "false_reject_rate is 0.9; give a share from"),
        ("auto", {"false_reject_rate": float("nan")}, "false_reject_rate is nan"),
        ("auto", {"unseen_bias": float("inf")}, "unseen_bias is inf"),
        ("dem, paper", {"false_reject_rate": 0.1}, "was not calibrated; train again"),
    ],
)
def test_what_cannot_be_done_is_named(recipe, options, message):
    with pytest.raises(InvalidInputError, match=message):
        to_onnx(trained(recipe).model, **options)
