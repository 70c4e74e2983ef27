"""The path from a task to a model, for every base that trains a network."""

import math
from collections.abc import Callable
from functools import partial

from zslengine.methods.devices import fast_products, threads_for
from zslengine.methods.neural import fine_tuning
from zslengine.methods.neural.learner import Learner
from zslengine.methods.neural.loop import load_weights, run_epochs, weights_of
from zslengine.methods.neural.rehearsal import train_calibrated
from zslengine.methods.neural.setup import Setup, prepare
from zslengine.methods.neural.space import fit_space
from zslengine.methods.settings import NetworkSettings
from zslengine.methods.task import Fit, Task
from zslengine.model.classes import Classes
from zslengine.model.core import Calibration, Core, Model
from zslengine.monitor import Monitor


def train_network(settings: NetworkSettings, build: Callable[[Setup], Learner], task: Task, monitor: Monitor) -> Fit:
    with fast_products(task.device):
        return train_calibrated(settings, partial(_train_once, settings, build), task, monitor)


def _train_once(settings: NetworkSettings, build: Callable[[Setup], Learner], task: Task, monitor: Monitor) -> Fit:
    data = task.data
    space = fit_space(settings, data)
    if task.parent is not None:
        space = fine_tuning.inherited_space(task.parent, space)
    learner = build(prepare(settings, task, space, monitor.stage("", 0, 0.02)))
    if task.parent is not None:
        fine_tuning.inherit_weights(task.parent, space, learner.network)
    learner.start(settings.averaging)
    if task.weights:
        load_weights(learner, task.weights)

    epochs = math.ceil(settings.epochs * task.epoch_share)
    iterations = settings.iterations or settings.passes * math.ceil(len(learner.setup.batches) / settings.batch_size)
    with threads_for(settings.batch_size * max(weight.numel() for weight in learner.parameters())):
        run_epochs(learner, epochs, iterations, monitor.stage("network", 0.02, 0.96))

    frozen = learner.result.frozen(space, task.seed)
    heads = learner.heads(frozen, monitor.stage("classifier", 0.96, 1))
    if task.parent is not None:
        fine_tuning.check_same_head(task.parent, heads.encoder)
    core = Core(data.features.shape[1], (*space.trunk, *frozen.trunk), heads.names, Calibration(), heads.encoder)
    model = Model(core, Classes(data.class_names, data.prototypes, data.seen, heads.records))
    return Fit(model, weights=weights_of(learner))
