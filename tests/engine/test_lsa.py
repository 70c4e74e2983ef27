import numpy as np
import pytest
import torch

from tests.engine.recipes import (
    ONE_STEP,
    SMALL_VAE_GAN,
    UNSEEN_POOL,
    WORLD,
    same_model,
    seen_only,
    setup_for,
    trained,
    training_data,
)
from tests.worlds import SMALL_GAN, make_world
from zslengine import InvalidInputError, evaluate, train
from zslengine.methods.boosts.lsa import Ambiguity, MixtureMeans
from zslengine.methods.catalogue import resolve
from zslengine.methods.settings import LsaSettings

CLASSES = len(WORLD.class_names)


def mixtures(data=None, **changes):
    """Each generated row's shares of the classes, and the loss of a classifier that is sure of class 0."""
    setup = setup_for("f-clswgan", data)[1]
    count = len(setup.task.data.seen)
    setup.batches.prototypes = torch.eye(count)
    loss, given, random = Ambiguity(LsaSettings(**changes), setup, count), [], torch.Generator().manual_seed(0)
    with torch.no_grad():
        loss.output.weight.zero_()
        loss.output.bias.copy_(torch.tensor([0.9] + [0.1 / (count - 1)] * (count - 1)).log())
    value = loss(
        lambda prototypes: given.append(prototypes) or prototypes, setup.batches.draw(1, 2000, random).step(0), random
    )
    return given[0].numpy(), value.item()


def test_the_label_is_the_same_mixture_as_the_prototype():
    shares, loss = mixtures(concentration=1.0)
    first = shares[:, 0].mean()
    assert loss == pytest.approx(-first * np.log(0.9) - (1 - first) * np.log(0.1 / (CLASSES - 1)), rel=1e-5)


def test_lambda_is_fixed_or_drawn():
    assert set(mixtures()[0].flat) == {0, 0.5, 1}
    assert set(mixtures(mix=0.25)[0].flat) == {0, 0.25, 0.75, 1}
    larger = mixtures(concentration=1.0)[0].max(axis=1)
    assert larger[larger < 1].mean() == pytest.approx(0.75, abs=0.01)


def test_half_of_the_classes_mixed_are_unseen_and_drawn_uniformly():
    shares = mixtures()[0].mean(axis=0)
    assert shares[~WORLD.seen].sum() == pytest.approx(0.5)
    np.testing.assert_allclose(shares[~WORLD.seen], 0.5 / 8, atol=0.015)


def test_seen_only_mixes_no_unseen_class():
    assert not mixtures(seen_only=True)[0][:, ~WORLD.seen].any()
    assert mixtures(seen_only())[0].sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("target", ["means", "labels"])
def test_the_loss_reaches_the_generator(target):
    def model(weight):
        settings = SMALL_VAE_GAN | ONE_STEP | {"lsa.weight": weight, "lsa.target": target}
        return train(training_data(), "f-clswgan+lsa", settings=settings).model

    assert not same_model(model(0), model(1))


def test_the_loss_on_means_punishes_a_wrong_mean_but_not_variety():
    setup = setup_for("f-clswgan")[1]
    loss, width = MixtureMeans(LsaSettings(), setup, 0), setup.batches.widths[0]
    batch = setup.batches.draw(1, 20_000, torch.Generator().manual_seed(0)).step(0)

    def value(shift, deviation):
        rows = shift + deviation * torch.randn(40_000, width, generator=torch.Generator().manual_seed(1))
        return loss(lambda prototypes: rows, batch, torch.Generator().manual_seed(0)).item()

    assert value(0, 1) == pytest.approx(value(0, 0), rel=0.03)
    assert value(1, 0) > 1.5 * value(0, 0)


@pytest.mark.parametrize(
    ("method", "preset", "settings", "target"),
    [
        ("f-clswgan", "quick", {"lsa.weight": 2}, "means"),
        ("f-clswgan", "quick", {"lsa.mix": 0.25}, "labels"),
        ("f-clswgan", "paper-cub", {}, "labels"),
        ("f-clswgan", "validated", {"lsa.target": "means"}, "means"),
        ("cada-vae", "quick", {}, "labels"),
    ],
)
def test_the_target_follows_from_what_is_asked(method, preset, settings, target):
    resolved = resolve(f"{method}+lsa", preset, settings).settings
    assert resolved["lsa.target"] == target
    assert resolve(f"{method}+lsa", settings=resolved).settings == resolved


def test_a_base_that_makes_no_rows_cannot_aim_at_means():
    with pytest.raises(InvalidInputError, match="cada-vae makes codes, not rows; use 'labels'"):
        resolve("cada-vae+lsa", settings={"lsa.target": "means"})


@pytest.mark.parametrize("recipe", ["f-clswgan", "f-vaegan-d2+lsa, transductive", "tf-vaegan, paper"])
def test_fine_tuning_starts_where_the_parent_ended(recipe):
    parent, base = trained(recipe), recipe.split("+")[0].split(",")[0]
    settings = parent.settings | {"epochs": 1, "iterations": 1, "learning_rate": 1e-9}
    settings |= {"feedback_rate": 1e-9, "decoder_rate": 1e-9} if base == "tf-vaegan" else {}
    # Fewer rows would give another space, in which the parent's weights would mean nothing.
    child = train(training_data(rows=WORLD.trainval[:300]), f"{base}+lsa", settings=settings, start_from=parent.model)
    made = [result.model.core.record_builder.synthesiser.means(WORLD.prototypes, 50) for result in (child, parent)]
    np.testing.assert_allclose(*made, atol=1e-4)
    assert evaluate(child.model, WORLD.features[WORLD.test], WORLD.labels[WORLD.test]).t1 > 50


@pytest.mark.parametrize(
    ("parent", "method", "changes", "message"),
    [
        ("gaussian", "f-clswgan", {}, "another kind of network"),
        ("dem", "f-clswgan", {}, "another kind of network"),
        ("f-clswgan", "f-clswgan", {"hidden": 32}, "another kind of network"),
        ("f-clswgan", "f-clswgan", {"space": "min-max"}, "another kind of network"),
        (
            "f-clswgan",
            "f-clswgan",
            {"classifier": "softmax", "classifier_epochs": 1} | ONE_STEP,
            "another kind of network",
        ),
        ("f-clswgan", "tf-vaegan", {}, "another kind of network"),
        ("dem", "dem", {}, "dem cannot start from a trained model"),
    ],
)
def test_a_parent_that_does_not_fit_is_refused(parent, method, changes, message):
    with pytest.raises(InvalidInputError, match=message):
        train(training_data(), method, settings={"hidden": 64} | changes, start_from=trained(parent).model)


def test_a_gated_parent_hands_down_no_offset(monkeypatch):
    monkeypatch.setattr("zslengine.methods.boosts.harst_gate._ITERATIONS", 1)
    settings = SMALL_GAN | ONE_STEP
    parent = train(training_data(**UNSEEN_POOL), "f-clswgan+harst", settings=settings | {"harst.rounds": 1})
    child = train(training_data(), "f-clswgan", settings=settings, start_from=parent.model)
    assert child.settings["unseen_offset"] == parent.settings["unseen_offset"] != 0


def test_a_parent_of_other_widths_is_refused():
    with pytest.raises(InvalidInputError, match=r"widths \(24, 6\), but the data have \(10, 6\)"):
        train(training_data(make_world(feature_width=10)), "f-clswgan", start_from=trained("f-clswgan").model)
