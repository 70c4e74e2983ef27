"""The path from a task to a calibrated model, for every base that trains a network."""

import math
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from zslengine.evaluation.calibration import FoldScores, calibrate
from zslengine.evaluation.folds import TOO_FEW_CLASSES
from zslengine.methods.devices import fast_products, threads_for
from zslengine.methods.neural import fine_tuning
from zslengine.methods.neural.learner import Learner
from zslengine.methods.neural.loop import load_weights, run_epochs, weights_of
from zslengine.methods.neural.products import has_bfloat16, use_bfloat16
from zslengine.methods.neural.setup import Setup, fit_space, prepare
from zslengine.methods.settings import NetworkSettings
from zslengine.methods.task import Fit, Task
from zslengine.model.classes import Classes
from zslengine.model.core import GZSL_HEAD, Calibration, Core
from zslengine.model.model import Model
from zslengine.monitor import Monitor

Build = Callable[[Any, Setup], Learner]  # a learner's class, which takes its settings and a setup

_HELD_OUT_ONE_IN = 4
_CALIBRATION_STAGE = "rehearsal"  # stored checkpoints are keyed by this name


def train_network(settings: NetworkSettings, build: Build, task: Task, monitor: Monitor) -> Fit:
    """Train twice. The calibration run holds out some seen classes, to choose the temperature and the offset.

    That run leaves boosts out, so that a boost and its base are compared at the same calibration.
    """
    data, temperature, offset = task.data, settings.temperature, settings.unseen_offset
    # A parent has trained on every seen class, so none can be held out from it. A gated parent has no offset to give.
    if task.parent is not None and not task.parent.core.gate:
        temperature = temperature or task.parent.core.calibration.temperature
        offset = task.parent.core.calibration.unseen_offset if offset is None else offset
    wanted, held_out = temperature is None or offset is None, []
    with fast_products(task.device):
        for fold in task.class_folds(_HELD_OUT_ONE_IN)[:1] if wanted else []:
            smaller = Task(fold.training_data(data), task.seed, task.device)
            model = _train_once(settings, build, smaller, monitor.stage(_CALIBRATION_STAGE, 0, 0.5)).model
            scores = model.scores(fold.validation_features(data), model.core.heads.index(GZSL_HEAD))
            held_out.append(FoldScores(scores, fold.validation_labels(data), smaller.data.seen))
        fit = _train_once(settings, build, task, monitor.stage("", 0.5 if held_out else 0, 1))

    calibration, rejector, expected = calibrate(held_out, temperature, offset)
    if rejector is None and task.parent is not None:
        rejector = task.parent.core.rejector
    model = Model(replace(fit.model.core, calibration=calibration, rejector=rejector), fit.model.classes)
    notes = (TOO_FEW_CLASSES,) if wanted and not held_out else ()
    return Fit(model, asdict(calibration), notes=notes, weights=fit.weights, expected=expected)


def _train_once(settings: NetworkSettings, build: Build, task: Task, monitor: Monitor) -> Fit:
    data = task.data
    space = fit_space(settings, data)
    if task.parent is not None:
        space = fine_tuning.inherited_space(task.parent, space)
    learner = build(settings, prepare(settings, task, space, monitor.stage("", 0, 0.02)))
    if task.parent is not None:
        fine_tuning.inherit_weights(task.parent, space, learner.network)
    learner.start(settings.averaging)
    if settings.bfloat16 and has_bfloat16(task.device):
        use_bfloat16(learner)
    if task.weights:
        load_weights(learner, task.weights)

    epochs = math.ceil(settings.epochs * task.epoch_share)
    iterations = settings.iterations or settings.passes * math.ceil(len(learner.setup.batches) / settings.batch_size)
    with threads_for(settings.batch_size * max(weight.numel() for weight in learner.parameters())):
        run_epochs(learner, epochs, iterations, monitor.stage("network", 0.02, 0.96))

    frozen = learner.result.frozen(space, task.seed)
    heads = learner.heads(frozen, monitor.stage("classifier", 0.96, 1))
    if task.parent is not None:
        fine_tuning.check_same_head(task.parent, heads.builder)
    core = Core(data.features.shape[1], (*space.trunk, *frozen.trunk), heads.names, Calibration(), heads.builder)
    model = Model(core, Classes(data.class_names, data.prototypes, data.seen, heads.records))
    return Fit(model, weights=weights_of(learner))
