"""HarST's gate, which tells the training rows from a pool of unseen classes.

It weighs two opinions: a small network's, and how much nearer a row is to an unseen class's mean than to a seen one's.
The network learns a class's shape, but where classes overlap it mostly memorises rows, and the means do better.
"""

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor, nn
from torch.nn import functional

from zslengine.arrays import Floats, Indexes, Mask, class_balanced_weights, random_stream, unit_rows
from zslengine.data import TrainingData
from zslengine.methods.covariance import class_means, whitening
from zslengine.methods.neural.parts import SLOPE, Affine, adam, descend, draw, initialise_by_fan_in, leaky, noise_like
from zslengine.methods.task import Task
from zslengine.model.layers import Concat, Dense, LeakyRelu, SignedRoot, TrunkLayer, UnitLength, forward_in_blocks
from zslengine.monitor import Monitor

_HIDDEN = 512
_EPOCHS, _ITERATIONS, _ROWS_A_SIDE = 10, 150, 128
_RATE = 2e-3
_INPUT_NOISE = 0.5  # relative to columns of unit variance
_HELD_BACK_ONE_IN, _FEWEST_HELD_BACK = 10, 20
_MOST_ROWS_A_SIDE = 30_000
_PENALTY = 0.1  # on the opinions' weights, against the loss of all held-back rows together
_MOST_COMPARED = 256  # layers that compare more values at once would be large


def fit_gate(task: Task, pool_labels: Indexes, monitor: Monitor) -> tuple[tuple[TrunkLayer, ...], float | None]:
    """Return layers that map a raw row to the log-odds that it is unseen, and their error on rows held back."""
    fitted, held_back = _split(task, pool_labels)
    whiten = _whitening(fitted)
    rows, is_seen = forward_in_blocks(whiten, fitted.features), task.data.seen[fitted.labels]
    sides = [torch.as_tensor(rows[side], device=task.device) for side in (is_seen, ~is_seen)]
    hidden, output = _train(sides, task, monitor)
    network = (hidden, LeakyRelu(SLOPE), output)
    if min(map(len, held_back)) < _FEWEST_HELD_BACK:
        return (*whiten, *network), None

    seen, unseen = (unit_rows(class_means(rows[side], fitted.labels[side])) for side in (is_seen, ~is_seen))
    difference = _linear(np.array([[-1, 1]]))
    opinions = (*whiten, Concat(network, (UnitLength(), Concat(best_cosine(seen), best_cosine(unseen)), difference)))
    scores = forward_in_blocks(opinions, np.concatenate(held_back))
    is_unseen = np.arange(len(scores)) >= len(held_back[0])
    verdict = _logistic_regression(scores, is_unseen)
    is_wrong = (verdict(scores)[:, 0] > 0) != is_unseen
    return (*opinions, verdict), float(class_balanced_weights(is_unseen.astype(int)) @ is_wrong)


def _split(task: Task, pool_labels: Indexes) -> tuple[TrainingData, list[Floats]]:
    """Return labelled rows of both sides to fit, and each side's rows to hold back.

    Those stay out of the whitening too, or they would look more like their side than new rows do.
    """
    data, random = task.data, random_stream(task.seed, "gate")
    assert data.pool is not None
    rows, labels, held_back = [], [], []
    for side_rows, side_labels in ((data.features, data.labels), (data.pool, pool_labels)):
        order = random.permutation(len(side_rows))[:_MOST_ROWS_A_SIDE]
        spared, kept = np.split(order, [len(order) // _HELD_BACK_ONE_IN])
        rows.append(side_rows[kept])
        labels.append(side_labels[kept])
        held_back.append(side_rows[spared])
    return TrainingData(np.concatenate(rows), np.concatenate(labels), data.class_names, data.prototypes), held_back


def _whitening(data: TrainingData) -> tuple[TrunkLayer, ...]:
    """Features that are never negative have long tails, which square roots shorten."""
    if data.features.min() < 0:
        return whitening(data)
    return SignedRoot(), *whitening(data.with_vectors(np.sqrt(data.features), data.prototypes, None))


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


def best_cosine(directions: Floats) -> tuple[TrunkLayer, ...]:
    """Return layers that map a unit row to one plus its largest cosine with any of these directions."""
    if len(directions) <= _MOST_COMPARED:
        return Dense(directions, np.ones(len(directions), np.float32)), *_largest(len(directions))
    return Concat(*map(best_cosine, np.array_split(directions, 2))), *_largest(2)


def _largest(count: int) -> tuple[TrunkLayer, ...]:
    """Find the largest of values that are not negative, pair by pair, as max(a, b) = a + relu(b - a)."""
    layers, values = list[TrunkLayer](), np.eye(count)  # each row of `values` reads one from the last layer's output
    while len(values) > 1:
        first, second = np.array_split(values, 2)
        layers += _linear(np.vstack([first, second - first[: len(second)]])), LeakyRelu(0.0)
        values = np.hstack([np.eye(len(first)), np.eye(len(first), len(second))])
    return *layers, _linear(values)


def _linear(weight: Floats) -> Dense:
    return Dense(weight.astype(np.float32), np.zeros(len(weight), np.float32))


def _logistic_regression(scores: Floats, is_unseen: Mask) -> Dense:
    """Both sides count equally, as they do in H."""
    scale = np.maximum(scores.std(axis=0), 1e-6)
    signed = np.column_stack([scores / scale, np.ones(len(scores))]) * np.where(is_unseen, 1, -1)[:, None]
    weights = len(scores) * class_balanced_weights(is_unseen.astype(int))

    def loss(values: Floats) -> float:
        return float(weights @ np.logaddexp(0, -signed @ values) + _PENALTY * values @ values / 2)

    values = minimize(loss, np.zeros(signed.shape[1])).x
    return Dense((values[:-1] / scale).astype(np.float32)[None], values[-1:].astype(np.float32))
