"""Each formula of the bases that train a network, against a value worked out by hand or by torch.distributions."""

import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

from tests.engine.recipes import MIXED_POOL, SMALL_VAE_GAN, UNSEEN_POOL, WORLD, same_model, setup_for, training_data
from zslengine import Monitor, TrainingError, train
from zslengine.methods.bases.cada_vae import CadaVae, gaussian_distance, ramp
from zslengine.methods.bases.dem import Dem
from zslengine.methods.bases.f_clswgan import FClswgan
from zslengine.methods.bases.f_vaegan_d2 import FVaegan
from zslengine.methods.bases.tf_vaegan import TfVaegan, weighted_l1
from zslengine.methods.boosts.lsa import Ambiguity
from zslengine.methods.catalogue import BASES, resolve
from zslengine.methods.devices import fast_products
from zslengine.methods.gan.wgan import penalty_factor
from zslengine.methods.neural import parts
from zslengine.methods.presets import PRESETS
from zslengine.methods.settings import LsaSettings
from zslengine.model.layers import forward

LEARNERS = {"dem": Dem, "f-clswgan": FClswgan, "f-vaegan-d2": FVaegan, "tf-vaegan": TfVaegan, "cada-vae": CadaVae}


def learner_for(base, data=None, extra_losses=None, **changes):
    learner = LEARNERS[base](*setup_for(base, data, extra_losses, hidden=16, **changes))
    learner.start(averaging=0.5)
    return learner


def test_the_divergence_is_summed_over_columns_and_averaged_over_rows():
    mean, log_variance = torch.randn(2, 5, 3, generator=torch.Generator().manual_seed(0))
    expected = kl_divergence(Normal(mean, (log_variance / 2).exp()), Normal(0.0, 1.0)).sum() / 5
    torch.testing.assert_close(parts.divergence_from_prior(mean, log_variance), expected)


def test_reconstruction_is_binary_cross_entropy_with_clipped_targets():
    generator = learner_for("f-vaegan-d2", space="min-max").network
    error = generator.reconstruction_error(
        torch.tensor([[0.8, 0.5]] * 2).logit(), torch.tensor([[1.7, 0.0], [0.25, 1.0]])
    )
    assert error.item() == pytest.approx(-(1.25 * np.log(0.8) + 0.75 * np.log(0.2) + 2 * np.log(0.5)) / 2)


def test_reconstruction_of_signed_rows_is_gaussian():
    generator = learner_for("f-vaegan-d2").network
    generator.noise_scale.data.fill_(2)
    error = generator.reconstruction_error(torch.zeros(3, 24), torch.full((3, 24), 4.0))
    assert error.item() == pytest.approx(24 * (2 + np.log(2)), rel=1e-4)


def test_the_decoders_loss():
    errors = torch.tensor([[3.0, -4.0], [0.0, 0.0]], requires_grad=True)
    loss = weighted_l1(errors)
    loss.backward()
    assert loss.item() == pytest.approx((27 + 64) / 5 / 2)
    assert errors.grad.flatten().tolist() == pytest.approx(
        [(27 / 5 - 91 * 3 / 125) / 2, (-48 / 5 + 91 * 4 / 125) / 2, 0, 0]
    )


def test_the_penalty_weight_adapts():
    assert penalty_factor(torch.tensor([1.06, 1.02, 0.9])).tolist() == pytest.approx([1.1, 1, 1 / 1.1])
    for adaptive, expected in ((True, 10 / 1.1), (False, 10)):
        learner = learner_for("f-vaegan-d2", adaptive_penalty=adaptive)
        learner(torch.Generator(), 0)
        assert learner.penalty_weight.item() == pytest.approx(expected)


def test_cadas_alignment_and_ramps():
    mean, zero = torch.tensor([[3.0, 0.0], [0.0, 0.0]], requires_grad=True), torch.zeros(2, 2)
    distance = gaussian_distance(mean, torch.tensor([[1.0, 25.0], [1.0, 1.0]]).log(), zero, zero)
    distance.backward()
    assert distance.item() == pytest.approx(2.5, abs=1e-5)
    assert mean.grad.isfinite().all()
    assert [ramp(epoch, 6, 22) for epoch in (0, 6, 10, 22, 99)] == [0, 0, 0.25, 1, 1]


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_dem_predicts_the_nearest_centre(distance):
    settings = {"space": "raw", "distance": distance, "epochs": 1, "temperature": 1, "unseen_offset": 0}
    positive = np.abs(WORLD.features)
    model = train(training_data(type(WORLD)(**vars(WORLD) | {"features": positive})), "dem", settings=settings).model
    first, _, second = model.core.record_builder.synthesiser.network[:3]
    centres = np.maximum(
        np.maximum(WORLD.prototypes @ first.weight.T + first.bias, 0) @ second.weight.T + second.bias, 0
    )
    if distance == "cosine":
        nearest = (positive @ centres.T / np.linalg.norm(centres, axis=1)).argmax(axis=1)
    else:
        nearest = np.linalg.norm(positive[:, None] - centres, axis=2).argmin(axis=1)
    assert model.predict(positive) == [WORLD.class_names[label] for label in nearest]


@pytest.mark.parametrize("space", ["whitened", "min-max"])
def test_the_frozen_tf_vaegan_refines_once_and_widens_a_row(space):
    learner = learner_for("tf-vaegan", space=space, synthesis_feedback_weight=0.5)
    network, random = learner.network.requires_grad_(False), torch.Generator().manual_seed(0)
    for parameter in network.parameters():
        parameter.normal_(std=0.3, generator=random)
    frozen, inputs = network.frozen(learner.setup.space, 0), torch.randn(4, 16 + 6, generator=random)

    def leaky(rows):
        return torch.where(rows > 0, rows, 0.2 * rows)

    def output(hidden):
        return network.output(hidden) if space == "whitened" else network.output(hidden).sigmoid()

    hidden = leaky(network.hidden(inputs))
    feedback = leaky(
        network.feedback_output(leaky(network.feedback_hidden(leaky(network.decoder_hidden(output(hidden))))))
    )
    rows = output(hidden + 0.5 * feedback)
    network.feedback_weight = 0.5
    torch.testing.assert_close(network.activate(network.decode(inputs[:, :16], inputs[:, 16:])), rows)
    np.testing.assert_allclose(forward(frozen.synthesiser.network, inputs.numpy()), rows, atol=1e-5)
    read = leaky(network.decoder_hidden(rows))
    decoded = network.decoder_output(read)
    wide = torch.cat([rows, decoded / decoded.norm(dim=1, keepdim=True), read], dim=1)
    np.testing.assert_allclose(forward(frozen.trunk, rows.numpy()), wide, atol=1e-5)


def test_feedback_trains_only_in_the_second_half_of_an_epoch():
    learner = learner_for("tf-vaegan")
    weight = learner.network.feedback_hidden.weight
    first = weight.clone()
    learner(torch.Generator(), 3.49)
    assert torch.equal(weight, first)
    learner(torch.Generator(), 3.5)
    assert not torch.equal(weight, first)


@pytest.mark.parametrize("base", ["f-vaegan-d2", "tf-vaegan"])
def test_the_second_critic_learns_from_the_pool(base):
    def model(pool):
        settings = SMALL_VAE_GAN | {"epochs": 1, "iterations": 3, "second_critic_training": "published"}
        return train(training_data(pool=pool, pool_is_unseen=True), base, settings=settings).model

    assert not same_model(model(UNSEEN_POOL["pool"]), model(-UNSEEN_POOL["pool"]))


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        self.calls.append(
            (str(function), [tuple(value.shape) for value in arguments if isinstance(value, torch.Tensor)])
        )
        return function(*arguments, **keywords or {})


@pytest.mark.parametrize("base", LEARNERS)
def test_every_iteration_has_the_same_operations_and_shapes(base):
    """A CUDA graph could replay nothing else."""
    extra = {"ambiguity": lambda *made: Ambiguity(LsaSettings(concentration=1.0), *made)} if base != "dem" else {}
    changes = {"adaptive_penalty": True} if "gan" in base else {}
    learner, random = learner_for(base, training_data(**MIXED_POOL), extra, **changes), torch.Generator()
    learner(random, 0.5)
    with Recorder() as first:
        learner(random, 0.6)
    with Recorder() as second:
        learner(random, 0.7)
    assert first.calls == second.calls


def test_tf32_is_on_for_a_gpu_and_only_while_training():
    with fast_products("cuda"):
        assert torch.backends.cuda.matmul.allow_tf32
    assert not torch.backends.cuda.matmul.allow_tf32


@pytest.mark.parametrize("base", LEARNERS)
def test_a_loss_that_turns_nan_fails_training(base, monkeypatch):
    iterate = LEARNERS[base].iterate

    def diverge(self, random, epoch):
        next(self.network.parameters()).data.fill_(torch.inf)
        return iterate(self, random, epoch)

    monkeypatch.setattr(LEARNERS[base], "iterate", diverge)
    with pytest.raises(TrainingError, match=r"loss became (nan|inf) .* lower the learning rate"):
        train(training_data(), base, settings={"iterations": 2, "hidden": 16})


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("base", [name for name in BASES if name != "auto"])
def test_every_preset_is_valid_and_a_boost_leaves_the_bases_settings_alone(base, preset):
    boosted = resolve(base + ("+hars+lsa" if BASES[base].generates else "") + "+harst", preset)
    assert BASES[base].presets.get(preset, {}).keys() - boosted.settings.keys() <= {
        "lsa.target",
        "lsa.hidden",
        "lsa.weight",
        "hars.hss_rows",
        "hars.alpha",
        "hars.beta",
    }
    changed = dict(boosted.base_settings.model_dump().items() - resolve(base, preset).settings.items())
    assert changed.keys() <= {"em_rounds", "second_critic"}


def test_a_large_layer_has_autograds_gradients():
    random = torch.Generator().manual_seed(0)
    learning, frozen = parts.Affine(1024, 1024), parts.Affine(1024, 1024)
    parts.initialise_by_fan_in((learning, frozen), random)
    standing_still = torch.optim.SGD(learning.parameters(), lr=0)
    for _ in range(2):  # the second step must not add to the first
        rows = torch.randn(2, 3, 1024, generator=random)
        parts.descend(learning(parts.leaky(frozen(learning(rows)))).square().sum(), standing_still)

        weight, bias = (parameter.detach().requires_grad_() for parameter in learning.parameters())
        middle = functional.linear(rows @ weight.T + bias, frozen.weight.detach(), frozen.bias.detach())
        (functional.leaky_relu(middle, 0.2) @ weight.T + bias).square().sum().backward()
        torch.testing.assert_close(learning.weight.grad, weight.grad)
        torch.testing.assert_close(learning.bias.grad, bias.grad)
    assert frozen.weight.grad is None


@pytest.mark.parametrize(("batch_size", "threads"), [(8, 1), (4096, 2)])
def test_a_small_network_trains_on_one_thread_and_leaves_the_callers_count(batch_size, threads):
    before, by_stage = torch.get_num_threads(), {}
    monitor = Monitor(on_progress=lambda step: by_stage.update({step.stage: torch.get_num_threads()}))
    settings = {"hidden": 512, "batch_size": batch_size, "epochs": 1, "iterations": 1}
    torch.set_num_threads(2)
    try:
        train(training_data(), "dem", settings=settings, monitor=monitor)
        assert (by_stage["network"], torch.get_num_threads()) == (threads, 2)
    finally:
        torch.set_num_threads(before)
