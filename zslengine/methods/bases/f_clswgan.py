"""f-CLSWGAN, from "Feature Generating Networks for Zero-Shot Learning" (Xian et al., 2018).

A Wasserstein GAN learns to make a class's rows from its prototype, and a frozen classifier of the seen classes
keeps those rows discriminative. The final classifier then trains on generated rows for the unseen classes.
"""

from functools import partial

import numpy as np
import torch

from zslengine.arrays import Floats
from zslengine.methods.gan.generator import Generator
from zslengine.methods.gan.wgan import Wgan
from zslengine.methods.neural.batches import Batch
from zslengine.methods.neural.heads import means_and_precision
from zslengine.methods.neural.learner import Losses
from zslengine.methods.neural.pipeline import train_network
from zslengine.methods.neural.setup import Setup
from zslengine.methods.neural.softmax import fit_softmax
from zslengine.methods.settings import FClswganSettings
from zslengine.methods.task import Fit, Task
from zslengine.model.records.regression import discriminant_rows
from zslengine.monitor import Monitor

_NEVER = -1e9
_JUDGE_SHRINKAGE = 0.1


def train(settings: FClswganSettings, task: Task, monitor: Monitor) -> Fit:
    return train_network(settings, partial(FClswgan, settings), task, monitor)


class FClswgan(Wgan):
    settings: FClswganSettings

    def __init__(self, settings: FClswganSettings, setup: Setup) -> None:
        super().__init__(settings, setup, Generator(settings, setup, "relu"))
        judge, device = _seen_classifier(settings, setup), setup.task.device
        self._judge_weights = torch.tensor(judge[:, :-1].T, device=device)
        self._judge_biases = torch.tensor(judge[:, -1], device=device)

    def train_generator(self, batch: Batch, random: torch.Generator) -> Losses:
        fake = self.fakes(batch, random)
        mistakes = batch.cross_entropy(torch.addmm(self._judge_biases, fake, self._judge_weights))
        terms = {
            "generator": (1.0, -self.critic(fake, batch.prototypes).mean()),
            "classification": (self.settings.classification_weight, mistakes),
        }
        return self.step(terms, batch, random, "generator")


def _seen_classifier(settings: FClswganSettings, setup: Setup) -> Floats:
    """A row for each class. One with no training rows is never predicted."""
    present, labels = np.unique(setup.labels, return_inverse=True)
    head = np.zeros((len(setup.task.data.seen), setup.rows.shape[1] + 1), np.float32)
    head[:, -1] = _NEVER
    if settings.classifier == "softmax":
        monitor = setup.monitor.stage("seen classifier", 0, 1)
        head[present] = fit_softmax(setup.rows, labels, 50, 1e-3, 100, setup.task, monitor)
    else:
        means, precision = means_and_precision(setup.rows, labels, _JUDGE_SHRINKAGE)
        head[present] = discriminant_rows(means, means @ precision)
    return head
