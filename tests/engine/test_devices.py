"""What a GPU demands, held without one: the checks of a device, and training on a second device."""

import re
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from tests.engine.recipes import MIXED_POOL, ONE_STEP, UNSEEN_POOL, WORLD, shortcuts, training_data
from tests.engine.second_device import DeviceFault, second_device
from zslencoders.errors import DeviceError
from zslencoders.running import sessions
from zslengine import InvalidInputError, Monitor, train
from zslengine.methods.catalogue import AUTO, BASES, BOOSTS, resolve
from zslengine.methods.devices import check_device
from zslengine.monitor import Checkpoints

ROOT = Path(__file__).parents[2]
# Each loop takes at least two steps for each report, or the second device would see none.
TINY = {
    "epochs": 1,
    "iterations": 4,
    "hidden": 8,
    "critic_steps": 1,
    "adaptive_penalty": True,
    "synthetic_rows": 8,
    "zsl_synthetic_rows": 8,
    "classifier_epochs": 1,
    "classifier_batch_size": 60,
    "temperature": 1,
    "unseen_offset": 0,
    "lsa.hidden": 8,
    "lsa.concentration": 1,
    "harst.rounds": 1,
}


def tiny(method, pool=None, preset="quick", settings=None, **options):
    known = resolve(method, preset).settings
    settings = {key: value for key, value in TINY.items() if key in known} | (settings or {})
    data = training_data(rows=WORLD.trainval[:144], **pool or {})
    with shortcuts(folds=1):
        return train(data, method, preset=preset, settings=settings, **options)


def assert_alike(left, right):
    rows = WORLD.features[WORLD.test]
    np.testing.assert_allclose(left.model.predict_proba(rows), right.model.predict_proba(rows), atol=1e-4)


def assert_trains_as_on_the_cpu(*arguments, **options):
    with second_device() as device:
        result = tiny(*arguments, device="cuda:0", **options)
    assert_alike(result, tiny(*arguments, **options))
    assert any("GPU was not used" in note for note in result.notes) == (device.steps == 0)
    return device.steps


def with_every_boost(base):
    return "+".join([base, *(name for name in BOOSTS if BASES[base].generates or not BOOSTS[name].needs_generator)])


@pytest.mark.parametrize("base", [name for name in BASES if name != AUTO])
def test_every_base_with_every_boost(base):
    assert bool(assert_trains_as_on_the_cpu(with_every_boost(base), MIXED_POOL)) == (base != "gaussian")


def test_the_papers_space_and_softmax():
    assert assert_trains_as_on_the_cpu("f-clswgan+hars", preset="paper-cub")


def test_a_large_layer_which_writes_its_own_gradient():
    with second_device() as device:
        tiny("cada-vae", settings={"latent": 64, "prototype_hidden": 8192, "iterations": 2}, device="cuda")
    assert device.steps == 2


@pytest.mark.parametrize("training", ["cautious", "published"])
def test_the_second_critic(training):
    settings = {"fakes": "posterior", "second_critic_training": training, "epochs": 2, "iterations": 2}
    assert assert_trains_as_on_the_cpu("f-vaegan-d2", UNSEEN_POOL, settings=settings)


def test_the_gate():
    assert_trains_as_on_the_cpu("gaussian+harst", UNSEEN_POOL)


def test_the_calibration_run():
    once = assert_trains_as_on_the_cpu("dem")
    assert assert_trains_as_on_the_cpu("dem", settings={"temperature": None}) == 2 * once


def test_fine_tuning():
    parent = tiny("f-clswgan", settings={"learning_rate": 0.1}).model
    assert assert_trains_as_on_the_cpu("f-clswgan", start_from=parent, seed=1)


@pytest.mark.parametrize("first_device", ["cpu", "cuda"])
def test_resuming_from_a_checkpoint_of_either_device(first_device):
    def run(device, checkpoints):
        settings = {"epochs": 2, "iterations": 2, "learning_rate": 0.01}
        return tiny("f-clswgan+lsa", settings=settings, device=device, monitor=Monitor(checkpoints=checkpoints))

    written = []
    with second_device() if first_device == "cuda" else nullcontext():
        whole = run(first_device, Checkpoints(write=written.append, interval_seconds=0))
    with second_device() as device:
        assert_alike(run("cuda", Checkpoints(written[0])), whole)
    assert device.steps == 2 * 3  # one epoch of the critic, the generator and LSA's classifier


def test_auto_trains_its_networks_on_the_device_or_says_that_it_trained_none(monkeypatch):
    monkeypatch.setitem(BASES, "dem", replace(BASES["dem"], presets={"quick": ONE_STEP | {"iterations": 2}}))
    assert not assert_trains_as_on_the_cpu(AUTO)
    monkeypatch.setattr("zslengine.methods.auto.plan._ROWS_WORTH_A_NETWORK", 0)
    with second_device() as device:
        result = tiny(AUTO, settings={"budget": 5}, device="cuda")
    assert device.steps
    assert "dem" in [candidate.name for candidate in result.candidates]
    assert not any("GPU" in note for note in result.notes)
    assert "dem" not in [candidate.name for candidate in tiny(AUTO, settings={"budget": 5}).candidates]


FAULTS = {
    "mixes": [
        lambda rows: rows + torch.ones(3),
        lambda rows: torch.cat([rows, torch.ones(3)]),
        lambda rows: torch.ones(3)[rows.long()],
        lambda rows: torch.zeros(()).add_(rows.sum()),
    ],
    "generator of the wrong device": [
        lambda rows: rows.normal_(generator=torch.Generator()),
        lambda _: torch.rand(3, generator=torch.Generator("cuda")),
    ],
    "wait for the device's values": [
        lambda rows: rows.sum().item(),
        lambda rows: bool(rows[0]),
        lambda rows: rows[rows > 0],
        lambda rows: rows.nonzero(),
        lambda rows: rows.unique(),
    ],
    "a copy to the host": [
        lambda rows: rows.cpu(),
        lambda rows: rows.tolist(),
        lambda rows: rows.numpy(force=True),
        lambda rows: torch.ones(3).copy_(rows),
    ],
    "a copy from the host": [lambda _: torch.tensor([1.0], device="cuda"), lambda rows: rows[[0, 2]]],
    "NumPy cannot see": [np.asarray],
    "trains on the host": [lambda _: torch.optim.SGD([torch.ones(1, requires_grad=True)]).step()],
}


def two_steps(between):
    with second_device():
        weight = torch.ones(3, device="cuda", requires_grad=True)
        optimizer = torch.optim.SGD([weight], lr=0.25)
        for _ in range(2):
            optimizer.zero_grad()
            weight.sum().backward()
            optimizer.step()
            between(weight.detach().clone())
        return weight.tolist()


@pytest.mark.parametrize(("words", "fault"), [(words, fault) for words, faults in FAULTS.items() for fault in faults])
def test_the_second_device_refuses(words, fault):
    with pytest.raises(DeviceFault, match=words):
        two_steps(fault)


def test_the_second_device_allows_a_number_from_the_host_and_reading_for_a_report():
    assert two_steps(lambda rows: rows * torch.tensor(2.0)) == [0.5] * 3
    assert two_steps(lambda rows: Monitor().report(1, 2, {"loss": rows.sum().item()})) == [0.5] * 3
    with second_device() as device, device.marked_step(), pytest.raises(DeviceFault, match="inside a step"):
        torch.ones((), device="cuda").item()


def failing(message):
    def fail(*_, **__):
        raise RuntimeError(message)

    return fail


@pytest.mark.parametrize(
    ("name", "replacement", "words"),
    [
        ("torch.backends.cuda.is_built", lambda: False, "built without CUDA; install a CUDA build"),
        ("torch.cuda.init", failing("Found no NVIDIA driver on your system."), "no NVIDIA driver; install"),
        ("torch.cuda.init", failing("The NVIDIA driver on your system is too old (found version 12040)."), "upgrade"),
        ("torch.cuda.device_count", lambda: 0, "finds 0 GPUs"),
        ("torch.Tensor.item", failing("CUDA error: no kernel image is available for execution"), "no kernels for"),
        ("torch.Tensor.item", failing("CUDA error: unheard of"), "unheard of; check the card"),
        ("torch.Tensor.item", lambda _: 0.0, "wrongly"),
    ],
)
def test_a_gpu_that_cannot_multiply_is_refused_with_cause_and_cure(name, replacement, words):
    with second_device(), pytest.MonkeyPatch.context() as patch:
        check_device("cuda:0")
        patch.setattr(name, replacement)
        with pytest.raises(InvalidInputError, match=words):
            check_device("cuda:0")


def test_the_serving_probe_runs_its_graph_and_checks_the_answer(monkeypatch):
    def on_cpu(graph, *_):
        return sessions.open_session(graph, onnxruntime.SessionOptions(), "cpu")

    check, probe = sessions.check_gpu.__wrapped__, sessions._probe()
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: [sessions.CUDA])
    monkeypatch.setattr("onnxruntime.preload_dlls", lambda: None)
    monkeypatch.setattr(sessions, "_open_on_gpu", on_cpu)
    check("cuda")
    monkeypatch.setattr(sessions, "_probe", lambda: probe.replace(b"ReduceL2", b"ReduceL1"))
    with pytest.raises(DeviceError, match="wrong answer"):
        check("cuda")
    monkeypatch.setattr(sessions, "_open_on_gpu", failing("CUDA failure 35: CUDA driver version is insufficient"))
    with pytest.raises(DeviceError, match="driver is too old"):
        check("cuda")


def test_the_manual_states_the_needs_of_the_builds_that_are_locked():
    """When this fails, look up the driver and the cards of the new builds."""
    locked = dict(re.findall(r"^([\w-]+)==(\S+)", (ROOT / "requirements.lock").read_text(), re.MULTILINE))
    manual = (ROOT / "docs/guides/deploy.md").read_text()
    assert f"torch {locked['torch']}" in manual
    assert f"onnxruntime-gpu {locked['onnxruntime']}" in manual
    assert f"CUDA {locked['cuda-toolkit'].split('.')[0]}" in manual
