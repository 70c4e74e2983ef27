"""Calibrates a network's model by training a second one, with some seen classes playing the unseen."""

from dataclasses import asdict, replace

from zslengine.evaluation.calibration import Trial, calibrate
from zslengine.evaluation.folds import TOO_FEW_CLASSES, class_folds
from zslengine.methods.settings import NetworkSettings
from zslengine.methods.task import Fit, Task, Trainer
from zslengine.model.core import GZSL_HEAD, Model
from zslengine.monitor import Monitor

_HELD_OUT_ONE_IN = 4


def train_calibrated(settings: NetworkSettings, inner: Trainer, task: Task, monitor: Monitor) -> Fit:
    """The rehearsal leaves boosts out, so that a boost and its base are compared at one calibration."""
    data = task.data
    temperature, offset = settings.temperature, settings.unseen_offset
    # A parent has met every seen class, so its calibration is better than a new one; but a gate leaves it none.
    if task.parent is not None and not task.parent.core.gate:
        inherited = task.parent.core.calibration
        temperature, offset = (
            temperature or inherited.temperature,
            inherited.unseen_offset if offset is None else offset,
        )
    wanted = temperature is None or offset is None
    trials = []
    for fold in class_folds(data.labels, _HELD_OUT_ONE_IN, task.seed)[:1] if wanted else []:
        smaller = fold.training_data(data)
        model = inner(Task(smaller, task.seed, task.device), monitor.stage("rehearsal", 0, 0.5)).model
        scores = model.scores(data.features[fold.check_rows], model.core.heads.index(GZSL_HEAD))
        trials.append(Trial(scores, fold.check_labels(data.labels), smaller.seen))

    calibration, rejector, expected = calibrate(trials, temperature, offset)
    if rejector is None and task.parent is not None:
        rejector = task.parent.core.rejector
    fit = inner(task, monitor.stage("", 0.5 if trials else 0, 1))
    return replace(
        fit,
        model=Model(replace(fit.model.core, calibration=calibration, rejector=rejector), fit.model.classes),
        expected=expected,
        chosen={**fit.chosen, **asdict(calibration)},
        notes=(*fit.notes, TOO_FEW_CLASSES) if wanted and not trials else fit.notes,
    )
