"""A linear softmax, trained as the papers train theirs."""

import numpy as np
import torch
from torch.nn import functional

from zslengine.arrays import Floats, Indexes
from zslengine.methods.neural.parts import adam, descend
from zslengine.methods.task import Task
from zslengine.monitor import Monitor


def fit_softmax(
    rows: Floats, labels: Indexes, epochs: int, rate: float, batch_size: int, task: Task, monitor: Monitor
) -> Floats:
    """Return a row for each label from 0 up: its weights, then its bias."""
    random = torch.Generator(task.device).manual_seed(task.seed)
    inputs, targets = torch.as_tensor(rows, device=task.device), torch.as_tensor(labels, device=task.device)
    weight = inputs.new_empty(int(labels.max()) + 1, rows.shape[1]).normal_(std=0.02, generator=random)
    bias = inputs.new_zeros(len(weight))
    optimizer = adam([weight.requires_grad_(), bias.requires_grad_()], rate)
    for epoch in range(epochs):
        total = inputs.new_zeros(())
        for picks in torch.randperm(len(rows), generator=random, device=task.device).split(batch_size):
            loss = functional.cross_entropy(functional.linear(inputs[picks], weight, bias), targets[picks])
            descend(loss, optimizer)
            total += loss.detach() * len(picks)
        monitor.report(epoch + 1, epochs, {"cross-entropy": total.item() / len(rows)})
    return np.column_stack([weight.numpy(force=True), bias.numpy(force=True)])
