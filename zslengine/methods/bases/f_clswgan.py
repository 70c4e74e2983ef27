"""f-CLSWGAN, from "Feature Generating Networks for Zero-Shot Learning" (Xian et al., 2018),
https://arxiv.org/abs/1712.00981

A Wasserstein GAN learns to make a class's rows from its prototype, and a frozen classifier of the seen classes
keeps those rows discriminative. The final classifier then trains on generated rows for the unseen classes.
"""

import numpy as np
import torch

from zslengine.arrays import Floats
from zslengine.methods.covariance import means_and_precision
from zslengine.methods.gan.generator import Generator
from zslengine.methods.gan.wgan import Wgan
from zslengine.methods.neural.batches import Batch, mixed_cross_entropy
from zslengine.methods.neural.heads import fit_softmax
from zslengine.methods.neural.learner import Losses
from zslengine.methods.neural.pipeline import train_network
from zslengine.methods.neural.setup import Setup
from zslengine.methods.settings import FClswganSettings
from zslengine.methods.task import Fit, Task
from zslengine.model.records.mahalanobis import discriminant_head
from zslengine.monitor import Monitor

_NEVER = -1e9
_CLASSIFIER_SHRINKAGE = 0.1


def train(settings: FClswganSettings, task: Task, monitor: Monitor) -> Fit:
    return train_network(settings, FClswgan, task, monitor)


class FClswgan(Wgan):
    settings: FClswganSettings

    def __init__(self, settings: FClswganSettings, setup: Setup) -> None:
        super().__init__(settings, setup, Generator(settings, setup, "relu"))
        head, device = _seen_classifier(settings, setup), setup.task.device
        self._classifier_weights = torch.tensor(head[:, :-1].T, device=device)
        self._classifier_biases = torch.tensor(head[:, -1], device=device)

    def train_generator(self, batch: Batch, random: torch.Generator) -> Losses:
        fake = self.fakes(batch, random)
        logits = torch.addmm(self._classifier_biases, fake, self._classifier_weights)
        known = self._classifier_biases[batch.labels[:, 0]] > _NEVER  # the classes of HarS's shifted rows are not
        mistakes = (mixed_cross_entropy(logits, batch.labels, batch.share) * known).mean()
        terms = {
            "generator": (1.0, -self.critic(fake, batch.prototypes).mean()),
            "classification": (self.settings.classification_weight, mistakes),
        }
        return self.step(terms, batch, random, "generator")


def _seen_classifier(settings: FClswganSettings, setup: Setup) -> Floats:
    """Return a head with a row for each class. A class with no training rows is never predicted."""
    present, labels = np.unique(setup.labels, return_inverse=True)
    head = np.zeros((len(setup.task.data.seen), setup.rows.shape[1] + 1), np.float32)
    head[:, -1] = _NEVER
    if settings.classifier == "softmax":
        monitor = setup.monitor.stage("seen classifier", 0, 1)
        head[present] = fit_softmax(setup.rows, labels, 50, 1e-3, 100, setup.task, monitor)[0]
    else:
        means, precision = means_and_precision(setup.rows, labels, _CLASSIFIER_SHRINKAGE)
        head[present] = discriminant_head(means, means @ precision)
    return head
