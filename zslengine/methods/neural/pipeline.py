"""The path from a task to a calibrated model, for every base that trains a network."""

import math
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from zslengine.evaluation.calibration import FoldScores, calibrate
from zslengine.evaluation.folds import TOO_FEW_CLASSES
from zslengine.methods.devices import fast_products, threads_for
from zslengine.methods.neural import fine_tuning
from zslengine.methods.neural.learner import Learner
from zslengine.methods.neural.lengths import SAFE_CLASSIFIER_EPOCHS, EarlyStopping, HeldOut, best_classifier
from zslengine.methods.neural.loop import load_weights, run_epochs, weights_fit, weights_of
from zslengine.methods.neural.products import has_bfloat16, use_bfloat16
from zslengine.methods.neural.setup import Setup, fit_space, prepare, steps_an_epoch
from zslengine.methods.settings import GeneratorSettings, NetworkSettings
from zslengine.methods.task import Fit, Task
from zslengine.model.classes import Classes
from zslengine.model.core import GZSL_HEAD, Calibration, Core
from zslengine.model.model import Model
from zslengine.monitor import Monitor

Build = Callable[[Any, Setup], Learner]  # a learner's class, which takes its settings and a setup

_HELD_OUT_ONE_IN = 4
_CALIBRATION_STAGE = "rehearsal"  # stored checkpoints are keyed by this name
_NOT_CONVERGED = (
    "The final classifier had not converged after {} epochs: its loss was high, and still falling. "
    "Raise classifier_epochs or classifier_rate, or have validation choose, with classifier_epochs=null."
)
_STILL_IMPROVING = "Held-out classes did best after all of the {} epochs allowed; a higher most_epochs may do better."


def train_network(settings: NetworkSettings, build: Build, task: Task, monitor: Monitor) -> Fit:
    """Train twice. The calibration run holds out some seen classes, to choose whichever settings are None.

    That run leaves boosts out, so that a boost and its base are compared at the same calibration and length.
    """
    data, temperature, offset = task.data, settings.temperature, settings.unseen_offset
    # A parent has trained on every seen class, so none can be held out from it. A gated parent has no offset to give.
    if task.parent is not None and not task.parent.core.gate:
        temperature = temperature or task.parent.core.calibration.temperature
        offset = task.parent.core.calibration.unseen_offset if offset is None else offset
    wanted = temperature is None or offset is None or settings.epochs is None or _softmax_epochs(settings) is None
    held_out, lengths = [], dict[str, float | str]()
    with fast_products(task.device):
        for fold in task.class_folds(_HELD_OUT_ONE_IN)[:1] if wanted else []:
            smaller = Task(fold.training_data(data), task.seed, task.device)
            validation = HeldOut(fold.validation_features(data), fold.validation_labels(data), smaller.data.seen)
            trial = _train_once(settings, build, smaller, monitor.stage(_CALIBRATION_STAGE, 0, 0.5), validation)
            scores = trial.model.scores(validation.rows, trial.model.core.heads.index(GZSL_HEAD))
            held_out.append(FoldScores(scores, validation.labels, validation.seen))
            lengths = dict(trial.chosen)
            settings = settings.model_copy(update=lengths)
        fit = _train_once(settings, build, task, monitor.stage("", 0.5 if held_out else 0, 1))

    calibration, rejector, expected = calibrate(held_out, temperature, offset)
    if rejector is None and task.parent is not None:
        rejector = task.parent.core.rejector
    model = Model(replace(fit.model.core, calibration=calibration, rejector=rejector), fit.model.classes)
    notes = [TOO_FEW_CLASSES] if wanted and not held_out else []
    if lengths.get("epochs") == settings.most_epochs:
        notes.append(_STILL_IMPROVING.format(settings.most_epochs))
    if "classifier_epochs" not in lengths:  # validation may well stop a softmax early
        notes += fit.notes
    chosen = {**asdict(calibration), **lengths, **fit.chosen}
    return Fit(model, chosen, notes=tuple(notes), weights=fit.weights, expected=expected)


def _train_once(
    settings: NetworkSettings, build: Build, task: Task, monitor: Monitor, held_out: HeldOut | None = None
) -> Fit:
    """A length that is None is chosen on `held_out` or, with none, takes a safe value. `chosen` has those lengths."""
    data, chosen = task.data, {}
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
        if not weights_fit(learner, task.weights):  # they are from another release's checkpoint
            return _train_once(settings, build, replace(task, weights={}, epoch_share=1.0), monitor)
        load_weights(learner, task.weights)

    held_out = held_out and held_out.through(space.trunk)
    epochs = _train_epochs(settings, learner, held_out, monitor.stage("network", 0.02, 0.96))
    if settings.epochs is None:
        chosen["epochs"] = epochs

    frozen, stage = learner.result.frozen(space, task.seed), monitor.stage("classifier", 0.96, 1)
    fit_heads, softmax_epochs = partial(learner.heads, frozen), _softmax_epochs(settings)
    if softmax_epochs is None and held_out:
        softmax_epochs, heads = best_classifier(fit_heads, held_out.through(frozen.trunk), stage)
    else:
        softmax_epochs = softmax_epochs or SAFE_CLASSIFIER_EPOCHS
        heads = fit_heads(softmax_epochs, stage)
    if _softmax_epochs(settings) is None:
        chosen["classifier_epochs"] = softmax_epochs
    if task.parent is not None:
        fine_tuning.check_same_head(task.parent, heads.builder)
    core = Core(data.features.shape[1], (*space.trunk, *frozen.trunk), heads.names, Calibration(), heads.builder)
    model = Model(core, Classes(data.class_names, data.prototypes, data.seen, heads.records))
    notes = () if heads.converged else (_NOT_CONVERGED.format(softmax_epochs),)
    return Fit(model, chosen, notes=notes, weights=weights_of(learner))


def _train_epochs(settings: NetworkSettings, learner: Learner, held_out: HeldOut | None, monitor: Monitor) -> int:
    """Return the number of epochs that the learner's result has had."""
    epochs = math.ceil((settings.epochs or settings.most_epochs) * learner.setup.task.epoch_share)
    iterations = steps_an_epoch(settings, learner.setup)
    stopping = EarlyStopping(learner, held_out, iterations) if settings.epochs is None and held_out else None
    learner.add_module("stopping", stopping)
    with threads_for(settings.batch_size * max(weight.numel() for weight in learner.parameters())):
        run_epochs(learner, epochs, iterations, monitor, stopping)
    if stopping is None:
        return epochs
    learner.result.load_state_dict(stopping.network.state_dict())
    return stopping.best_epoch


def _softmax_epochs(settings: NetworkSettings) -> int | None:
    if isinstance(settings, GeneratorSettings) and settings.classifier == "softmax":
        return settings.classifier_epochs
    return SAFE_CLASSIFIER_EPOCHS
