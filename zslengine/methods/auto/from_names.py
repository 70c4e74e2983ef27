"""`auto` in a shared space with few rows, or none: it starts from the prototypes, and adds what the rows can teach."""

import math
from dataclasses import asdict, dataclass, replace
from itertools import compress
from statistics import NormalDist

import numpy as np

from zslengine.arrays import Floats, Indexes, log_sum_exp, random_stream, unit_rows
from zslengine.data import TrainingData
from zslengine.evaluation.calibration import FoldScores, best_temperature, expected_accuracy
from zslengine.evaluation.folds import row_folds, rows_by_class, some_rows
from zslengine.evaluation.metrics import Metrics
from zslengine.methods.auto.cosines import CosineScale, cosine_scale
from zslengine.methods.auto.logistic import Logistic
from zslengine.methods.auto.plan import plan
from zslengine.methods.auto.seen_classes import SeenBlend, choose_seen_blend, logistic_head
from zslengine.methods.auto.self_training import learn_from_pool, rival_shift
from zslengine.methods.closed_form.search import MeasuredFold
from zslengine.methods.covariance import measure_classes
from zslengine.methods.scarce import ENOUGH_ROWS
from zslengine.methods.settings import AutoSettings
from zslengine.methods.task import Candidate, Fit, Task
from zslengine.model.classes import Classes, linear_scores
from zslengine.model.core import GZSL_HEAD, Calibration, Core
from zslengine.model.layers import UnitLength
from zslengine.model.model import Model
from zslengine.model.records.cosine import CosineBuilder
from zslengine.model.rejection import RATES, Rejector
from zslengine.monitor import Monitor

_LAYERS = (UnitLength(),)
_PRIOR_COUNT = 2.0
_ROWS_WORTH_A_DEFAULT = 15  # a measured figure and its default count the same at this many rows
_MOST_MEASURED_ROWS = 2000
_NORMAL_SAMPLE = np.array([NormalDist().inv_cdf((index + 0.5) / 2000) for index in range(2000)])


@dataclass(frozen=True)
class _Examples:
    """What the labelled rows add to the prototypes."""

    moves: Floats  # of each class towards its examples, as after training
    contrasts: Floats  # what sets the seen classes apart, beyond that
    validation: tuple[FoldScores, ...] = ()  # held-out rows, scored among all classes
    candidates: tuple[Candidate, ...] = ()


def train(settings: AutoSettings, task: Task, monitor: Monitor) -> Fit:
    data, scale = task.data, cosine_scale(task.data)
    sample = random_stream(task.seed, "sample").permutation(len(data.labels))[:_MOST_MEASURED_ROWS]
    # The prototypes have met no row, so every labelled row can test them.
    cosines = unit_rows(data.features[sample]) @ unit_rows(data.prototypes).T
    scale = replace(scale, sharpness=_sharpness(scale.sharpness, cosines, data.labels[sample]))
    builder = CosineBuilder(scale.sharpness, unit_rows(data.prototypes).mean(axis=0), scale.spread, scale.cross_modal)
    bare = builder.build(data.prototypes)[:, 0]
    examples = _learn_from_examples(builder, bare, task, settings.budget, monitor.stage("examples", 0, 0.6))
    temperature, expected = _temperature(examples.validation, data), None
    rejector = _rejector(scale, cosines.max(axis=1), examples.validation, data)
    if examples.validation:
        expected = expected_accuracy(Metrics.of_means([], [], []), examples.validation)
    notes, records = [_origin(data, examples)], bare + examples.contrasts
    if data.pool is not None:
        stage = monitor.stage("pool", 0.6, 0.95)
        change, temperature, rejector, trust = learn_from_pool(
            data, records + examples.moves, temperature, rejector, task.seed, stage
        )
        records += change
        notes.append(_pool_note(trust))
    monitor.stage("fit", 0.95, 1).report(1, 1)

    calibration = Calibration(settings.temperature or temperature, settings.unseen_offset or 0.0)
    counts = np.bincount(data.labels, minlength=len(data.seen))
    scarce = data.seen & (counts < ENOUGH_ROWS)
    core = Core(
        data.features.shape[1],
        _LAYERS,
        (GZSL_HEAD,),
        calibration,
        builder,
        rejector=rejector,
        prior_count=_PRIOR_COUNT,
        scarce_names=tuple(compress(data.class_names, scarce)),
        scarce_records=records[scarce, None] if scarce.any() else (),
    )
    records = records + examples.moves
    records[scarce, -1] += calibration.score_offset * _PRIOR_COUNT / (counts[scarce] + _PRIOR_COUNT)
    model = Model(core, Classes(data.class_names, data.prototypes, data.seen, records[:, None]))
    return Fit(model, asdict(calibration), notes=tuple(notes), expected=expected, candidates=examples.candidates)


def _sharpness(default: float, cosines: Floats, labels: Indexes) -> float:
    if not len(labels):
        return default
    tried, own = default * np.geomspace(1 / 8, 2, 33), cosines[np.arange(len(labels)), labels]
    best = min(tried.tolist(), key=lambda value: float(np.mean(log_sum_exp(value * cosines) - value * own)))
    # Rows of one class tell much the same, since what varies is how well each class is named.
    weight = min(_weight(len(labels)), _weight(len(np.unique(labels))))
    return float(default ** (1 - weight) * best**weight)


def _weight(rows: int) -> float:
    return rows / (rows + _ROWS_WORTH_A_DEFAULT)


def _learn_from_examples(builder: CosineBuilder, bare: Floats, task: Task, budget: float, monitor: Monitor) -> _Examples:
    data, everything = task.data, np.arange(len(task.data.labels))

    def moves(rows: Indexes) -> Floats:
        moved = np.zeros_like(bare)
        for label, members in rows_by_class(data.labels[rows]).items():
            share, examples = len(members) / (len(members) + _PRIOR_COUNT), unit_rows(data.features[rows[members]])
            moved[label] = builder.move_record(moved[label], data.prototypes[label], examples, share)
        return moved

    affordable, all_moves, contrasts = plan(data, budget), moves(everything), np.zeros_like(bare)
    if data.seen.sum() < 2 or not affordable.logistic_rows:
        return _Examples(all_moves, contrasts)
    splits = row_folds(data.labels, affordable.row_folds, task.seed)
    folds = [MeasuredFold.of(data, split, _LAYERS) for split in splits]
    starts = [_centred(bare + moves(fold.split.fit_rows), fold.statistics.centre) for fold in folds]
    blend, validation, candidates = SeenBlend(Logistic(uses_prototypes=True), 1.0, 1.0), [], ()
    if folds:
        seen_starts = [start[fold.split.kept] for fold, start in zip(folds, starts, strict=True)]
        choice = choose_seen_blend(data, folds, seen_starts, _LAYERS, affordable.logistic_rows, monitor)
        blend, candidates = choice.blend, choice.candidates

    statistics, start = measure_classes(data.features, data.labels), (bare + all_moves)[data.seen]
    rows = some_rows(data.labels, everything, affordable.logistic_rows)
    logistic = _centred(logistic_head(blend.logistic, data, rows, statistics, _LAYERS, monitor), -statistics.centre)
    rows = rows[:: math.ceil(len(rows) / _MOST_MEASURED_ROWS)]
    points, labels = unit_rows(data.features[rows]), np.searchsorted(np.flatnonzero(data.seen), data.labels[rows])
    before = linear_scores(points, start)
    if not folds:
        spreads = (scores.std(axis=1).mean() for scores in (before, linear_scores(points, logistic)))
        blend = replace(blend, scale=float(next(spreads) / max(next(spreads), 1e-6)))
    head = blend.mix(start, logistic)
    shift = rival_shift(before, linear_scores(points, head), labels)
    head[:, -1] += shift
    contrasts[data.seen] = head - start
    for fold, start, head in zip(folds, starts, choice.heads if folds else (), strict=True):
        start[fold.split.kept] = head
        start[fold.split.kept, -1] += shift
        validation.append(FoldScores(linear_scores(fold.rows, start), fold.split.kept[fold.labels], data.seen))
    return _Examples(all_moves, contrasts, tuple(validation), candidates)


def _centred(head: Floats, centre: Floats) -> Floats:
    """Return the head that gives the same scores to rows from which `centre` has been taken."""
    return np.column_stack([head[:, :-1], head[:, -1] + head[:, :-1] @ centre])


def _temperature(validation: tuple[FoldScores, ...], data: TrainingData) -> float:
    """The prototypes' scores are logits already, so the rows decide only as far as their classes make up the model."""
    if not validation:
        return 1.0
    weight = data.seen.mean() * _weight(sum(len(fold.labels) for fold in validation))
    return float(best_temperature(validation, 0, smoothed=True) ** weight)


def _rejector(
    scale: CosineScale, best_cosines: Floats, validation: tuple[FoldScores, ...], data: TrainingData
) -> Rejector | None:
    """Mix the familiarity that the encoder's defaults lead one to expect with that of the rows."""
    if scale.best is None:
        return None
    mean, deviation = scale.best
    weight = _weight(len(np.unique(data.labels)))
    unseen = [(scale.sharpness * (mean + deviation * _NORMAL_SAMPLE), 1 - weight)]
    unseen += [(scale.sharpness * best_cosines, weight)] if weight else []
    everyone = unseen
    if validation:
        measured = np.concatenate([fold.scores.max(axis=1) for fold in validation])
        weight = data.seen.mean() * _weight(len(measured))
        everyone = [(measured, weight), *((values, (1 - weight) * share) for values, share in unseen)]
    return Rejector(0.0, _quantiles(everyone), _quantiles(unseen))


def _quantiles(mixture: list[tuple[Floats, float]]) -> Floats:
    values = np.concatenate([part for part, _ in mixture])
    weights = np.concatenate([np.full(len(part), share / len(part)) for part, share in mixture])
    return np.quantile(values, RATES, weights=weights, method="inverted_cdf").astype(np.float32)


def _origin(data: TrainingData, examples: _Examples) -> str:
    if not data.seen.any():
        return (
            "With no labelled rows, a row takes the class of the nearest prototype, and its probability rests on "
            "defaults. A few labelled rows a class would raise the accuracy, and let training measure it."
        )
    checked = "" if examples.validation else " Training can check itself once two classes have two rows each."
    return (
        f"auto started from the prototypes, and learned from {len(data.labels):,} labelled rows "
        f"of {data.seen.sum():,} of the {len(data.seen):,} classes.{checked}"
    )


def _pool_note(trust: float) -> str:
    if not trust:
        return "The pool was left unused: it is too small, lacks too many of the classes, or is about other things."
    if trust < 1:
        return "It made careful use of the pool, which is small, or holds much more of some classes than of others."
    return "It made full use of the pool, which seems to hold all the classes about equally."
