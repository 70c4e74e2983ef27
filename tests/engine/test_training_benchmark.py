"""The baselines do the engine's work, and the command for GPUs holds together."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from benchmarks import gpu, training
from tests.engine.second_device import second_device
from zslengine.methods.catalogue import BASES
from zslengine.methods.settings import NetworkSettings

ROOT = Path(__file__).parents[2]
NETWORKS = [name for name, base in BASES.items() if issubclass(base.schema, NetworkSettings)]


def shapes_trained(iterate):
    """For each step of an optimizer, the shapes of the weights that have a gradient."""
    steps = []

    def record(optimizer, *_):
        weights = [weight for weight in optimizer.param_groups[0]["params"] if weight.grad is not None]
        assert all(weight.grad.isfinite().all() for weight in weights)
        steps.append([tuple(weight.shape) for weight in weights if weight.grad.any()])

    with register_optimizer_step_pre_hook(record):
        iterate()
    return steps


@pytest.mark.parametrize("base", NETWORKS)
def test_a_baseline_trains_the_engines_shapes_as_often(base):
    size, hidden = training.SMALL, training.SMALL.settings["hidden"]
    # The engine keeps the critic's first layer in two parts.
    ours = [(hidden, size.features), (hidden, size.attributes), (hidden,), (hidden,)]
    theirs = [(hidden, size.features + size.attributes), (hidden,), (1, hidden)]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        learner, plain = training.rivals_for(base, 16, size, "cpu")
        for epoch in (0.0, 0.5):
            expected = shapes_trained(lambda: learner(torch.Generator(), epoch))  # noqa: B023
            found = shapes_trained(lambda: plain.iterate(epoch))  # noqa: B023
            assert any(found)
            assert sorted(found) == sorted(theirs if step == ours else step for step in expected)


@pytest.mark.parametrize("base", NETWORKS)
def test_a_baseline_is_not_slowed_by_waiting_for_a_gpu(base):
    size = replace(training.SMALL, settings={**training.SMALL.settings, "critic_steps": 1})
    with second_device() as device:
        plain = training.rivals_for(base, 16, size, "cuda")[1]
        plain.iterate(0.5)
        plain.iterate(0.5)
    assert device.steps >= 2


def test_the_command_times_every_base_even_if_a_test_fails(monkeypatch, capsys):
    monkeypatch.setattr(gpu, "_SOURCES", [])
    monkeypatch.setattr(gpu, "_test", lambda _: "The tests failed")
    assert gpu.main(["--device", "cpu", "--small"]) == 1
    assert set(re.findall(r"^(\S+), batch .* ratio \d", capsys.readouterr().out, re.MULTILINE)) == set(NETWORKS)


def test_the_command_names_tests_that_exist():
    for test in gpu._TESTS:
        path, _, name = test.partition("[")[0].partition("::")
        assert f"def {name}" in (ROOT / path).read_text()
