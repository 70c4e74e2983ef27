"""The epoch loop that every GAN shares: progress, checkpoints, and resuming to the same result."""

from collections import defaultdict
from functools import partial

import numpy as np
import torch
from torch import Tensor

from zslengine.arrays import Arrays, random_stream
from zslengine.gan.wgan import Wgan
from zslengine.monitor import Monitor


def run_epochs(gan: Wgan, epochs: int, iterations: int, seed: int, device: str, monitor: Monitor) -> None:
    saved = monitor.restore()
    first_epoch = _restore(gan, saved) if saved else 0
    # A seed for each epoch, so that a checkpoint needs no random state.
    seeds = random_stream(seed, "epochs").integers(2**63, size=epochs).tolist()
    random = torch.Generator(device)
    for epoch in range(first_epoch, epochs):
        random.manual_seed(seeds[epoch])
        totals: dict[str, Tensor] = {}
        for _ in range(iterations):
            monitor.stop_if_cancelled()
            totals = {name: totals.get(name, 0) + loss for name, loss in gan(random).items()}
        monitor.report(epoch + 1, epochs, {name: total.item() / iterations for name, total in totals.items()})
        monitor.keep(partial(_snapshot, gan, epoch + 1), final=epoch + 1 == epochs)


def _snapshot(gan: Wgan, epochs_done: int) -> Arrays:
    tensors = {f"weights/{name}": tensor for name, tensor in gan.state_dict().items()}
    for name, optimizer in gan.optimizers.items():
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{name}/{index}/{key}": tensor for key, tensor in state.items()}
    return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()} | {
        "epochs": np.array(epochs_done)
    }


def _restore(gan: Wgan, saved: Arrays) -> int:
    gan.load_state_dict({name: torch.tensor(saved[f"weights/{name}"]) for name in gan.state_dict()})
    for name, optimizer in gan.optimizers.items():
        states: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for path, array in saved.items():
            if path.startswith(f"{name}/"):
                _, index, key = path.split("/")
                states[int(index)][key] = torch.tensor(array)
        optimizer.load_state_dict(optimizer.state_dict() | {"state": states})
    return int(saved["epochs"])
