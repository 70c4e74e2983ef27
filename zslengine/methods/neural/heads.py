"""The final classifier: real rows stand for the seen classes, and the generator's for the unseen."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from zslengine.arrays import Floats, Indexes
from zslengine.methods.covariance import means_and_precision
from zslengine.methods.neural.parts import adam, descend
from zslengine.methods.settings import GeneratorSettings
from zslengine.methods.task import Task
from zslengine.model.core import GZSL_HEAD, ZSL_HEAD, RecordBuilder
from zslengine.model.records.discriminant import DiscriminantBuilder
from zslengine.model.records.softmax import SoftmaxBuilder
from zslengine.model.records.synthesis import Synthesiser
from zslengine.monitor import Monitor

# A softmax has not converged if its loss is above this share of a blind guess's, and is still falling.
_HIGH_LOSS = 0.2
_LEAST_FALL = 0.005  # over the last quarter of the epochs, as a share of the loss


@dataclass(frozen=True)
class Heads:
    names: tuple[str, ...]
    records: Floats
    builder: RecordBuilder
    converged: bool = True


def fit_heads(
    settings: GeneratorSettings,
    softmax_epochs: int,
    task: Task,
    rows: Floats,
    labels: Indexes,
    synthesiser: Synthesiser,
    monitor: Monitor,
) -> Heads:
    """`rows` are the trunk's output for real rows. Unseen classes use generated rows, even with pseudo-labels."""
    if settings.classifier == "softmax":
        real = task.data.seen[labels]
        return _softmax_heads(settings, softmax_epochs, task, rows[real], labels[real], synthesiser, monitor)
    data = task.data
    real_means, precision = means_and_precision(rows, labels, settings.classifier_shrinkage)
    builder = DiscriminantBuilder(synthesiser, settings.synthetic_rows, precision)
    means = np.empty((len(data.seen), rows.shape[1]), np.float32)
    means[np.unique(labels)] = real_means
    if not data.seen.all():
        means[~data.seen] = synthesiser.means(data.prototypes[~data.seen], settings.synthetic_rows)
    records = builder.records(means)
    # In a discriminant, a class's share of the rows enters only as its prior.
    records[:, 0, -1] += 0 if task.synthesis_factors is None else np.log(task.synthesis_factors)
    monitor.report(1, 1)
    return Heads((GZSL_HEAD,), records, builder)


def _softmax_heads(
    settings: GeneratorSettings,
    epochs: int,
    task: Task,
    rows: Floats,
    labels: Indexes,
    synthesiser: Synthesiser,
    monitor: Monitor,
) -> Heads:
    data = task.data
    unseen = np.flatnonzero(~data.seen)
    factors = np.ones(len(unseen)) if task.synthesis_factors is None else task.synthesis_factors[unseen]

    def fit(real: slice, count: int, stage: Monitor) -> tuple[Floats, bool]:
        counts = np.rint(count * factors).astype(int)
        made = [synthesiser.rows(data.prototypes[label], size) for label, size in zip(unseen, counts, strict=True)]
        targets = np.unique(np.concatenate([labels[real], unseen.repeat(counts)]), return_inverse=True)[1]
        rate, batch_size = settings.classifier_rate, settings.classifier_batch_size
        return fit_softmax(np.concatenate([rows[real], *made]), targets, epochs, rate, batch_size or count, task, stage)

    zsl_rows = settings.zsl_synthetic_rows if len(unseen) > 1 else None
    names = (GZSL_HEAD, ZSL_HEAD) if zsl_rows else (GZSL_HEAD,)
    records = np.zeros((len(data.seen), len(names), rows.shape[1] + 1), np.float32)
    records[:, 0], converged = fit(slice(None), settings.synthetic_rows, monitor.stage(GZSL_HEAD, 0, 1 / len(names)))
    if zsl_rows:
        records[unseen, 1], zsl_converged = fit(slice(0), zsl_rows, monitor.stage(ZSL_HEAD, 0.5, 1))
        converged &= zsl_converged
    return Heads(names, records, SoftmaxBuilder(synthesiser, names), converged)


def fit_softmax(
    rows: Floats, labels: Indexes, epochs: int, rate: float, batch_size: int, task: Task, monitor: Monitor
) -> tuple[Floats, bool]:
    """Train a linear softmax with Adam, as the papers do.

    Return each label's weights followed by its bias, and whether the loss has converged.
    """
    random = torch.Generator(task.device).manual_seed(task.seed)
    inputs, targets = torch.as_tensor(rows, device=task.device), torch.as_tensor(labels, device=task.device)
    weight = inputs.new_empty(int(labels.max()) + 1, rows.shape[1]).normal_(std=0.02, generator=random)
    bias = inputs.new_zeros(len(weight))
    optimizer = adam([weight.requires_grad_(), bias.requires_grad_()], rate)
    losses = [math.log(len(weight))]  # a blind guess's, and then each epoch's
    for epoch in range(epochs):
        total = inputs.new_zeros(())
        for picks in torch.randperm(len(rows), generator=random, device=task.device).split(batch_size):
            loss = functional.cross_entropy(functional.linear(inputs[picks], weight, bias), targets[picks])
            descend(loss, optimizer)
            total += loss.detach() * len(picks)
        losses.append(total.item() / len(rows))
        monitor.report(epoch + 1, epochs, {"cross-entropy": losses[-1]})
    converged = losses[-1] <= _HIGH_LOSS * losses[0] or losses[-1] > (1 - _LEAST_FALL) * losses[3 * epochs // 4]
    return np.column_stack([weight.numpy(force=True), bias.numpy(force=True)]), converged
