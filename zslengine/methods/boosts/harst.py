"""HarST, from "HardBoost: Boosting Zero-Shot Learning with Hard Classes" (Liu et al., 2022),
https://arxiv.org/abs/2201.05479

This is self-training that favours hard classes. A class is hard if the model assigns it few of the pool's rows,
but those few pseudo-labels are mostly right. Each round retrains on more of them.
"""

import json
from dataclasses import asdict, dataclass, replace

import numpy as np

from zslengine.arrays import Arrays
from zslengine.evaluation.folds import rows_by_class
from zslengine.evaluation.hardness import Ranking
from zslengine.evaluation.metrics import Metrics
from zslengine.evaluation.pools import PoolPredictions
from zslengine.methods.boosts.harst_gate import fit_gate
from zslengine.methods.boosts.harst_selection import Selection
from zslengine.methods.settings import HarstSettings
from zslengine.methods.task import Chosen, Fit, PseudoLabels, Task, Trainer
from zslengine.model.model import Model
from zslengine.model.rejection import Rejector
from zslengine.monitor import Monitor

_CHECKED_GATE = "A gate takes the place of unseen_offset. It misrouted {:.0%} of the rows that were held back from it."
_UNCHECKED_GATE = "A gate takes the place of unseen_offset, but had too few rows to be checked; try harst.gate=false."
_ABSENT_SHARE = 0.05  # an unseen class seems absent from the pool if it gets this share of the mean row count


@dataclass(frozen=True)
class _RoundState:
    """All that one round leaves to the next, and so all that a checkpoint needs."""

    chosen: Chosen
    notes: tuple[str, ...]
    unseen_share: float  # the share of the pool that the first model gave to unseen classes
    rankings: tuple[Ranking, ...]  # one a round so far
    pseudo_labels: PseudoLabels
    weights: Arrays
    expected: Metrics | None
    rejector: Rejector | None

    def to_arrays(self) -> Arrays:
        rankings, expected = list(map(asdict, self.rankings)), self.expected and asdict(self.expected)
        plain = json.dumps([dict(self.chosen), self.notes, self.unseen_share, rankings, expected]).encode()
        rejector = {key: np.asarray(value) for key, value in vars(self.rejector).items()} if self.rejector else {}
        return {"plain": np.frombuffer(plain, np.uint8), **vars(self.pseudo_labels), **rejector, **self.weights}

    @classmethod
    def from_arrays(cls, saved: Arrays) -> "_RoundState":
        chosen, notes, share, rankings, expected = json.loads(saved.pop("plain").tobytes())
        rankings = [Ranking.from_plain(**ranking) for ranking in rankings]
        pseudo_labels = PseudoLabels(saved.pop("rows"), saved.pop("labels"))
        expected, rejector = expected and Metrics(**expected | {"classes": ()}), None
        if "thresholds" in saved:
            thresholds = saved.pop("thresholds"), saved.pop("unseen_thresholds")
            rejector = Rejector(float(saved.pop("unseen_shift")), *thresholds)
        return cls(chosen, tuple(notes), share, tuple(rankings), pseudo_labels, saved, expected, rejector)


def train(settings: HarstSettings, inner: Trainer, task: Task, monitor: Monitor) -> Fit:
    data = task.data
    assert data.pool is not None
    if data.seen.all():
        fit = inner(task, monitor)
        return replace(fit, notes=(*fit.notes, "HarST did nothing: there is no unseen class to teach."))

    selection, saved = Selection(settings, task), monitor.restore()
    last = _RoundState.from_arrays(saved) if saved else None
    gated = settings.gate and data.pool_is_unseen and data.seen.any()
    epoch_share = settings.epoch_share if settings.warm_start else 1.0
    edges = np.cumsum([0, 2, *[epoch_share] * settings.rounds, 0.2 if gated else 0])
    edges = (edges / edges[-1]).tolist()
    for number in range(len(last.rankings) if last else 0, settings.rounds + 1):
        stage = monitor.stage(f"round {number}", edges[number], edges[number + 1])
        fit = _next_fit(settings, inner, task, last, epoch_share, stage) if last else inner(task, stage)
        if number < settings.rounds:
            last = _state_after(settings, selection, task, fit, last)
            monitor.replace_checkpoint(last.to_arrays)

    assert last is not None
    model, notes = Model(replace(fit.model.core, rejector=last.rejector), fit.model.classes), last.notes
    if gated:
        gate, error = fit_gate(task, _predictions(task, model).labels, monitor.stage("gate", edges[-2], 1))
        model = Model(replace(model.core, gate=gate), model.classes).with_offset(0.0)
        notes += (_UNCHECKED_GATE if error is None else _CHECKED_GATE.format(error),)
    elif (offset := model.core.calibration.unseen_offset) != last.chosen.get("unseen_offset"):
        notes += (f"To hold the pool's balance, HarST moved unseen_offset to {offset:.4g} after the first round.",)
    unseen_count = int((~data.seen).sum())
    chosen = {**last.chosen, "harst.k": min(settings.k or (unseen_count + 1) // 2, unseen_count)}
    return Fit(model, chosen, (*fit.rankings, *last.rankings), notes, fit.weights, last.expected)


def _next_fit(
    settings: HarstSettings, inner: Trainer, task: Task, last: _RoundState, epoch_share: float, monitor: Monitor
) -> Fit:
    # With the same seed, a warm start would replay the last round's batches.
    seed = (task.seed + 7919 * len(last.rankings)) % 2**32
    later = replace(task, seed=seed, pseudo_labels=last.pseudo_labels, fixed_settings=last.chosen)
    fit = inner(replace(later, weights=last.weights, epoch_share=epoch_share), monitor)
    if settings.as_examples and fit.weights:  # a base with no network has already moved its means
        fit = replace(fit, model=_with_examples(fit.model, task, last.pseudo_labels))
    if not (settings.hold_balance and 0 < last.unseen_share < 1):
        return fit
    # The unseen classes now fit the pool better, and with the first offset would take the seen classes' rows.
    shift = np.quantile(_predictions(task, fit.model, everything=True).seen_margins(), last.unseen_share)
    return replace(fit, model=fit.model.with_offset(fit.model.core.calibration.unseen_offset + float(shift)))


def _with_examples(model: Model, task: Task, drawn: PseudoLabels) -> Model:
    """A short round moves a network only part of the way to the drawn rows, and its classifier never meets them."""
    data = task.data
    assert data.pool is not None
    examples = {
        data.class_names[label]: data.pool[np.unique(drawn.rows[places])]
        for label, places in rows_by_class(drawn.labels).items()
        if not data.seen[label]
    }
    # Examples would cost a class its offset, and the classes that were never drawn would then take its rows.
    return model.with_offset(0.0).with_examples(examples).with_offset(model.core.calibration.unseen_offset)


def _state_after(
    settings: HarstSettings, selection: Selection, task: Task, fit: Fit, last: _RoundState | None
) -> _RoundState:
    predictions = _predictions(task, fit.model)
    ranking, drawn = selection.choose(predictions, len(last.rankings) + 1 if last else 1)
    weights = fit.weights if settings.warm_start else {}
    if last is None:
        share = float((~task.data.seen)[_predictions(task, fit.model, everything=True).labels].mean())
        notes, rejector = (*fit.notes, *_note_on_absent_classes(predictions)), fit.model.core.rejector
        return _RoundState(fit.chosen, notes, share, (ranking,), drawn, weights, fit.expected, rejector)
    if settings.keep:
        earlier = last.pseudo_labels
        drawn = PseudoLabels(np.concatenate([earlier.rows, drawn.rows]), np.concatenate([earlier.labels, drawn.labels]))
    return replace(last, rankings=(*last.rankings, ranking), pseudo_labels=drawn, weights=weights)


def _note_on_absent_classes(predictions: PoolPredictions) -> tuple[str, ...]:
    classes, counts = predictions.model.classes, predictions.counts
    absent = np.flatnonzero(~classes.seen & (counts <= _ABSENT_SHARE * counts[~classes.seen].mean()))
    if len(absent) == 0:
        return ()
    return (
        f"The pool seems to hold next to no rows of {len(absent)} of the unseen classes, such as "
        f"{classes.names[absent[0]]!r}. HarST may teach a class that is absent the rows of others.",
    )


def _predictions(task: Task, model: Model, everything: bool = False) -> PoolPredictions:
    assert task.data.pool is not None
    return PoolPredictions(model, task.data.pool, task.data.pool_classes | everything)
