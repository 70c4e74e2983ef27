import copy

import pytest
import torch
from torch.nn import functional

from tests.engine.recipes import ONE_STEP, same_model, training_data
from tests.engine.test_critic import random_critic
from tests.worlds import SMALL_GAN
from zslengine import train
from zslengine.methods.neural import parts, pipeline, products


@pytest.fixture
def every_weight_is_large(monkeypatch):
    for module in (parts, products):
        monkeypatch.setattr(module, "LARGE_WEIGHT", 1)


def relative_error(found, exact):
    return ((found - exact).norm() / exact.norm()).item()


@pytest.mark.usefixtures("every_weight_is_large")
@pytest.mark.parametrize(("narrow", "least", "most"), [(False, 0, 1e-6), (True, 1e-4, 1e-2)])
def test_a_layer_used_twice_gets_autograds_gradients_at_every_step(narrow, least, most):
    random, layer = torch.Generator().manual_seed(0), parts.Affine(32, 32)
    parts.initialise_by_fan_in([layer], random)
    if narrow:
        products.use_bfloat16(layer)
    optimizer = torch.optim.SGD(layer.parameters(), 0.5)
    for _ in range(3):
        rows = torch.randn(2, 16, 32, generator=random)
        weight, bias = (value.detach().clone().requires_grad_() for value in layer.parameters())
        functional.linear(functional.linear(rows, weight, bias).tanh(), weight, bias).square().mean().backward()
        parts.descend(layer(layer(rows).tanh()).square().mean(), optimizer)
        assert layer.weight.dtype == layer.weight.grad.dtype == torch.float32
        assert least <= relative_error(layer.weight.grad, weight.grad) < most
        assert relative_error(layer.bias.grad, bias.grad) < most


@pytest.mark.usefixtures("every_weight_is_large")
def test_the_critics_gradients_in_bfloat16_point_the_same_way():
    exact = random_critic(128, 24, 256, 0.05)
    rounded = copy.deepcopy(exact)
    products.use_bfloat16(rounded)
    batch = torch.rand(64, 128), torch.rand(64, 128) / 2, torch.randn(64, 24), torch.rand(64, 1), 10.0
    torch.testing.assert_close(rounded.set_gradients(*batch), exact.set_gradients(*batch), rtol=0.02, atol=1e-3)
    for found, expected in zip(rounded.parameters(), exact.parameters(), strict=True):
        assert 0 < relative_error(found.grad, expected.grad) < 0.1


def test_only_large_layers_are_rounded_and_only_if_processor_and_setting_allow(monkeypatch):
    def model(has_it, **changes):
        monkeypatch.setattr(pipeline, "has_bfloat16", lambda _: has_it)
        settings = SMALL_GAN | ONE_STEP | {"temperature": 1, "unseen_offset": 0} | changes
        return train(training_data(), "f-clswgan", settings=settings).model

    assert same_model(model(True), model(False))
    for module in (parts, products):
        monkeypatch.setattr(module, "LARGE_WEIGHT", 1)
    assert same_model(model(True, bfloat16=False), model(False))
    assert not same_model(model(True), model(False))
