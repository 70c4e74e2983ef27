"""HarST's gate: a small network that tells the training rows from a pool of unseen classes."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from zslengine.arrays import Floats, random_stream
from zslengine.methods.covariance import whitening
from zslengine.methods.neural.parts import SLOPE, Affine, adam, descend, draw, initialise_by_fan_in, leaky, noise_like
from zslengine.methods.task import Task
from zslengine.model.layers import Dense, LeakyRelu, TrunkLayer, forward, forward_in_blocks
from zslengine.monitor import Monitor

_HIDDEN = 512
_EPOCHS, _ITERATIONS, _ROWS_A_SIDE = 10, 150, 128
_RATE = 2e-3
_INPUT_NOISE = 0.5  # relative to columns of unit variance
_HELD_BACK_ONE_IN, _FEWEST_HELD_BACK = 10, 20


def fit_gate(task: Task, monitor: Monitor) -> tuple[tuple[TrunkLayer, ...], float | None]:
    """Return layers that map a raw row to the log-odds that it is unseen, and their error on rows held back."""
    data, order = task.data, random_stream(task.seed, "gate")
    assert data.pool is not None
    whiten = whitening(data)
    sides = [order.permutation(forward_in_blocks(whiten, rows)) for rows in (data.features, data.pool)]
    held_back = [side[: len(side) // _HELD_BACK_ONE_IN] for side in sides]
    fitted = [torch.as_tensor(side[len(side) // _HELD_BACK_ONE_IN :], device=task.device) for side in sides]
    hidden, output = _train(fitted, task, monitor)
    body, error = (hidden, LeakyRelu(SLOPE)), None
    if min(map(len, held_back)) >= _FEWEST_HELD_BACK:
        threshold, error = equal_error(*(forward((*body, output), rows)[:, 0] for rows in held_back))
        output = Dense(output.weight, output.bias - threshold)
    return (*whiten, *body, output), error


def _train(sides: list[Tensor], task: Task, monitor: Monitor) -> tuple[Dense, Dense]:
    hidden, output = Affine(sides[0].shape[1], _HIDDEN), Affine(_HIDDEN, 1)
    initialise_by_fan_in((hidden, output), torch.Generator().manual_seed(task.seed))
    optimizer = adam(nn.ModuleList([hidden, output]).to(task.device).parameters(), _RATE, momentum=0.9)
    random = torch.Generator(task.device).manual_seed(task.seed)
    targets = torch.tensor([0.0, 1.0], device=task.device).repeat_interleave(_ROWS_A_SIDE)[:, None]
    for epoch in range(_EPOCHS):
        optimizer.param_groups[0]["lr"] = _RATE * (1 - epoch / _EPOCHS)
        for _ in range(_ITERATIONS):
            rows = torch.cat([draw(side, (_ROWS_A_SIDE,), random) for side in sides])
            logits = output(leaky(hidden(rows.add(noise_like(rows, random), alpha=_INPUT_NOISE))))
            loss = functional.binary_cross_entropy_with_logits(logits, targets)
            descend(loss, optimizer)
        monitor.report(epoch + 1, _EPOCHS, {"cross-entropy": loss.item()})
    return hidden.frozen(), output.frozen()


def equal_error(seen: Floats, unseen: Floats) -> tuple[float, float]:
    """Return the threshold at which seen and unseen rows are misrouted equally often, and how often that is."""
    scores = np.sort(np.concatenate([seen, unseen]))
    thresholds = (scores[1:] + scores[:-1]) / 2
    seen_errors = 1 - np.searchsorted(np.sort(seen), thresholds) / len(seen)
    unseen_errors = np.searchsorted(np.sort(unseen), thresholds) / len(unseen)
    best = np.argmin(np.abs(seen_errors - unseen_errors))
    return float(thresholds[best]), float(seen_errors[best] + unseen_errors[best]) / 2
