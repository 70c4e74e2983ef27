"""f-CLSWGAN, from "Feature Generating Networks for Zero-Shot Learning" (Xian et al., 2018).

A Wasserstein GAN learns to make a class's rows from its prototype, and a frozen classifier of the seen classes
keeps those rows discriminative. The final classifier then trains on generated rows for the unseen classes.
"""

import math
from functools import partial

import numpy as np
import torch

from zslengine.arrays import Floats, Indexes
from zslengine.classes import Classes
from zslengine.encoders.regression import discriminant_rows
from zslengine.gan.batches import Batches
from zslengine.gan.heads import fit_heads, means_and_precision
from zslengine.gan.loop import run_epochs
from zslengine.gan.rehearsal import train_calibrated
from zslengine.gan.softmax import fit_softmax
from zslengine.gan.space import fit_space
from zslengine.gan.wgan import ExtraLoss, Wgan
from zslengine.layers import forward, forward_in_blocks
from zslengine.model import Combiner, Core, Model
from zslengine.monitor import Monitor
from zslengine.settings import FClswganSettings
from zslengine.task import Fit, Task


def train(settings: FClswganSettings, task: Task, monitor: Monitor) -> Fit:
    return train_calibrated(settings, partial(_train_once, settings), task, monitor)


def classification_loss(weight: float, head: Floats, device: str) -> ExtraLoss:
    weights, biases = torch.tensor(head[:, :-1].T, device=device), torch.tensor(head[:, -1], device=device)
    return ExtraLoss(weight, lambda rows, batch: batch.cross_entropy(torch.addmm(biases, rows, weights)))


def _train_once(settings: FClswganSettings, task: Task, monitor: Monitor) -> Fit:
    data = task.data
    space = fit_space(settings, data)
    rows = forward_in_blocks(space.trunk, data.features)
    labels = np.searchsorted(np.flatnonzero(data.seen), data.labels)
    prototypes = forward(space.conditioning, data.prototypes[data.seen])

    judge = _seen_classifier(settings, rows, labels, task, monitor.stage("seen classifier", 0, 0.02))
    losses = {"classification": classification_loss(settings.classification_weight, judge, task.device)}
    noise = settings.prototype_noise * space.prototype_length
    batches = Batches(rows, labels, prototypes, task.mixed_rows, noise, task.device)
    gan = Wgan(settings, batches, space.signed, losses, task.seed)
    iterations = settings.iterations or math.ceil(len(batches) / settings.batch_size)
    run_epochs(gan, settings.epochs, iterations, task.seed, task.device, monitor.stage("generator", 0.02, 0.96))

    synthesiser = gan.result.frozen(space.conditioning, task.seed)
    heads = fit_heads(settings, task, rows, synthesiser, monitor.stage("classifier", 0.96, 1))
    core = Core(data.features.shape[1], space.trunk, heads.names, Combiner(), heads.encoder)
    model = Model(core, Classes(data.class_names, data.prototypes, data.seen, heads.records))
    return Fit(model, {"iterations": iterations, "noise_width": synthesiser.noise_width})


def _seen_classifier(settings: FClswganSettings, rows: Floats, labels: Indexes, task: Task, monitor: Monitor) -> Floats:
    if settings.classifier == "softmax":
        return fit_softmax(rows, labels, epochs=50, rate=1e-3, batch_size=100, task=task, monitor=monitor)
    means, precision = means_and_precision(rows, labels)
    return discriminant_rows(means, means @ precision)
