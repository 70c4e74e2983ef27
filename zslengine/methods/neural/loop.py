"""The epoch loop that every network shares: progress, checkpoints, and resuming to the same result."""

from collections import defaultdict
from functools import partial

import numpy as np
import torch
from torch import Tensor

from zslengine.arrays import Arrays, random_stream
from zslengine.methods.neural.learner import Learner, Losses
from zslengine.methods.neural.lengths import EarlyStopping
from zslengine.monitor import Monitor


def run_epochs(
    learner: Learner, epochs: int, iterations: int, monitor: Monitor, stopping: EarlyStopping | None = None
) -> None:
    task = learner.setup.task
    first_epoch = _restore(learner, monitor.restore())
    # Each epoch has a seed, so that a checkpoint needs no random state.
    seeds = random_stream(task.seed, "epochs").integers(2**63, size=epochs).tolist()
    random = torch.Generator(task.device)
    for epoch in range(first_epoch, epochs):
        if stopping and stopping.is_over(epoch):
            return
        random.manual_seed(seeds[epoch])
        totals: Losses = {}
        for iteration in range(iterations):
            monitor.stop_if_cancelled()
            losses = learner(random, epoch + iteration / iterations)
            totals = {name: totals.get(name, 0) + loss for name, loss in losses.items()}
        figures = {name: total.item() / iterations for name, total in totals.items()}
        if stopping:
            figures["held-out T1"] = stopping.watch(learner, epoch + 1)
        monitor.report(epoch + 1, epochs, figures)
        is_last = epoch + 1 == epochs or bool(stopping and stopping.is_over(epoch + 1))
        monitor.checkpoint(partial(_snapshot, learner, epoch + 1), final=is_last)


def weights_of(learner: Learner) -> Arrays:
    """On the CPU, the arrays share the learner's memory."""
    return {_key(f"weights/{name}"): tensor.numpy(force=True) for name, tensor in learner.state_dict().items()}


def weights_fit(learner: Learner, weights: Arrays) -> bool:
    shapes = {name: array.shape for name, array in weights.items()}
    return all(shapes.get(_key(f"weights/{name}")) == tensor.shape for name, tensor in learner.state_dict().items())


def load_weights(learner: Learner, weights: Arrays) -> None:
    learner.load_state_dict({name: torch.tensor(weights[_key(f"weights/{name}")]) for name in learner.state_dict()})


def _key(path: str) -> str:
    """Stored checkpoints know two parts by other names."""
    return path.replace("inference_network", "encoder").replace("noise_scale", "spread")


def _snapshot(learner: Learner, epochs_done: int) -> Arrays:
    arrays = weights_of(learner) | {"epochs": np.array(epochs_done)}
    for name, optimizer in learner.optimizers.items():
        for index, state in optimizer.state_dict()["state"].items():
            arrays |= {_key(f"{name}/{index}/{key}"): tensor.numpy(force=True) for key, tensor in state.items()}
    return {name: array.copy() for name, array in arrays.items()}


def _restore(learner: Learner, saved: Arrays) -> int:
    """Return the epochs done. Another release's checkpoint may not fit; then the stage starts over."""
    if not weights_fit(learner, saved):
        return 0
    load_weights(learner, saved)
    for name, optimizer in learner.optimizers.items():
        states: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for path, array in saved.items():
            if path.startswith(_key(f"{name}/")):
                _, index, key = path.split("/")
                states[int(index)][key] = torch.tensor(array)
        optimizer.load_state_dict(optimizer.state_dict() | {"state": states})
    return int(saved["epochs"])
