"""`auto` in a shared space with few rows, or none: it starts from the prototypes, and adds what the rows can teach."""

from dataclasses import asdict, replace
from itertools import compress
from statistics import NormalDist

import numpy as np

from zslengine.arrays import Floats, Indexes, Mask, blocks, log_sum_exp, random_stream, unit_rows
from zslengine.data import TrainingData
from zslengine.evaluation.calibration import FoldScores, best_temperature, expected_accuracy, out_of_fold_answers
from zslengine.evaluation.metrics import Metrics
from zslengine.methods.auto.cosines import CosineScale, cosine_scale
from zslengine.methods.auto.examples import LAYERS, PRIOR_COUNT, Learned, learn_from_examples
from zslengine.methods.auto.plan import FOLDS, plan
from zslengine.methods.auto.self_training import learn_from_pool
from zslengine.methods.scarce import ENOUGH_ROWS
from zslengine.methods.settings import AutoSettings
from zslengine.methods.task import Fit, Task
from zslengine.model.classes import Classes
from zslengine.model.core import GZSL_HEAD, Calibration, Core
from zslengine.model.model import Model
from zslengine.model.records.cosine import CosineBuilder
from zslengine.model.rejection import RATES, Rejector, thresholds_of
from zslengine.monitor import Monitor

_WELL_KNOWN_CLASSES, _ROWS_OF_A_WELL_KNOWN_CLASS = 20, 15
_ROWS_WORTH_A_DEFAULT = 15  # a measured figure and its default count the same at this many rows
MOST_MEASURED_ROWS = 2000
_ENLARGEMENT = 16
_TYPICAL_RATE = 0.1  # of false rejections
_NORMAL_POINTS = 2000  # evenly spaced quantiles stand for a normal distribution


def starts_from_names(data: TrainingData) -> bool:
    """In a shared space, learning how prototypes relate to rows pays only when most classes, and many, have rows."""
    return data.shared_space and has_few_known_classes(np.bincount(data.labels, minlength=len(data.seen)))


def has_few_known_classes(counts: Indexes) -> bool:
    return bool((counts >= _ROWS_OF_A_WELL_KNOWN_CLASS).sum() < max(_WELL_KNOWN_CLASSES, len(counts) / 2))


def train(settings: AutoSettings, task: Task, monitor: Monitor) -> Fit:
    data, scale = task.data, cosine_scale(task.data)
    cosines, labels = _cosines_of_new_rows(task)
    scale = replace(scale, sharpness=_sharpness(scale.sharpness, cosines, labels))
    builder = CosineBuilder(scale.sharpness, unit_rows(data.prototypes).mean(axis=0), scale.spread, scale.cross_modal)
    examples = learn_from_examples(builder, task, plan(data, settings.budget), monitor.stage("examples", 0, 0.6))
    temperature, expected = _temperature(examples.validation, data), None
    rejector = _rejector(scale, cosines.max(axis=1), examples.validation, data)
    if examples.validation:
        expected = expected_accuracy(Metrics.of_means([], [], []), examples.validation)
    notes = _what_it_did(data, examples, cosines.argmax(axis=1) == labels)
    records, is_adapted = builder.build(data.prototypes)[:, 0] + examples.contrasts, False
    if data.pool is not None:
        stage = monitor.stage("pool", 0.6, 0.95)
        taught = learn_from_pool(data, records + examples.moves, temperature, rejector, task.seed, stage)
        records, temperature, rejector = records + taught.change, taught.temperature, taught.rejector
        is_adapted = bool(taught.trust)
        notes.append(
            _pool_note(taught.trust) + (" The estimate leaves the pool out." if taught.trust and expected else "")
        )
    monitor.stage("fit", 0.95, 1).report(1, 1)

    calibration = Calibration(settings.temperature or temperature, settings.unseen_offset or 0.0)
    counts = np.bincount(data.labels, minlength=len(data.seen))
    scarce = data.seen & (counts < ENOUGH_ROWS)
    core = Core(
        data.features.shape[1],
        LAYERS,
        (GZSL_HEAD,),
        calibration,
        builder,
        rejector=rejector,
        prior_count=PRIOR_COUNT,
        scarce_names=tuple(compress(data.class_names, scarce)),
        scarce_records=records[scarce, None] if scarce.any() else (),
    )
    records = records + examples.moves
    records[scarce, -1] += calibration.score_offset * PRIOR_COUNT / (counts[scarce] + PRIOR_COUNT)
    model = Model(core, Classes(data.class_names, data.prototypes, data.seen, records[:, None]))
    like, unlike = ((), examples.validation) if is_adapted else (examples.validation, ())
    answers = out_of_fold_answers(calibration, like, unlike)
    return Fit(
        model,
        asdict(calibration),
        notes=tuple(notes),
        expected=expected,
        candidates=examples.candidates,
        out_of_fold=answers,
    )


def _cosines_of_new_rows(task: Task) -> tuple[Floats, Indexes]:
    """The prototypes have met no row, so any can test them. A tuned encoder has met all but those held out from it."""
    data = task.data
    sample = random_stream(task.seed, "sample").permutation(len(data.labels))[:MOST_MEASURED_ROWS]
    parts: list[tuple[TrainingData, Indexes]] = [(data, sample)]
    if task.folds:
        parts = [(fold.source(data), fold.unseen_rows) for fold in task.class_folds(FOLDS)]
        parts = parts or [(fold.source(data), fold.seen_rows) for fold in task.row_folds(FOLDS)]
    cosines = [unit_rows(source.features[rows]) @ unit_rows(source.prototypes).T for source, rows in parts]
    return np.concatenate(cosines), np.concatenate([source.labels[rows] for source, rows in parts])


def _sharpness(default: float, cosines: Floats, labels: Indexes) -> float:
    if not len(labels):
        return default
    # It weighs the examples too, so even names that are mere codes may lower it only so far.
    tried, own = default * np.geomspace(1 / 2, 2, 17), cosines[np.arange(len(labels)), labels]

    def loss(value: float) -> float:
        totals = np.concatenate([log_sum_exp(value * cosines[block]) for block in blocks(*cosines.shape)])
        return float(np.mean(totals - value * own))

    best = min(tried.tolist(), key=loss)
    # Rows of one class tell much the same, since what varies is how well each class is named.
    weight = min(_weight(len(labels)), _weight(len(np.unique(labels))))
    return float(default ** (1 - weight) * best**weight)


def _weight(rows: int) -> float:
    return rows / (rows + _ROWS_WORTH_A_DEFAULT)


def _temperature(validation: tuple[FoldScores, ...], data: TrainingData) -> float:
    """The prototypes' scores are logits already, so the rows decide only as far as their classes make up the model."""
    if not validation:
        return 1.0
    weight = data.seen.mean() * _weight(sum(len(fold.labels) for fold in validation))
    # The search expects scores that are larger than logits.
    enlarged = [replace(fold, scores=_ENLARGEMENT * fold.scores) for fold in validation]
    return float((best_temperature(enlarged, 0, smoothed=True) / _ENLARGEMENT) ** weight)


def _rejector(
    scale: CosineScale, best_cosines: Floats, validation: tuple[FoldScores, ...], data: TrainingData
) -> Rejector | None:
    """Mix the familiarity that the encoder's defaults lead one to expect with that of the rows."""
    if scale.best is None:
        return None
    mean, deviation = scale.best
    weight = _weight(len(np.unique(data.labels)))
    normal = np.array([NormalDist().inv_cdf((index + 0.5) / _NORMAL_POINTS) for index in range(_NORMAL_POINTS)])
    unseen = [(scale.sharpness * (mean + deviation * normal), 1 - weight)]
    unseen += [(scale.sharpness * best_cosines, weight)] if weight else []
    if not validation:
        return Rejector(0.0, thresholds := _quantiles(unseen), thresholds)
    measured = np.concatenate([fold.scores.max(axis=1) for fold in validation])
    # A class without rows scores lower on its own rows than one with rows does, and must not be rejected for that.
    gap = np.quantile(measured, _TYPICAL_RATE) - np.interp(_TYPICAL_RATE, RATES, _quantiles(unseen))
    weight = _weight(len(measured))
    shift = float(weight * gap)
    unseen, weight = [(values + shift, share) for values, share in unseen], weight * data.seen.mean()
    everyone = [(measured, weight), *((values, (1 - weight) * share) for values, share in unseen)]
    return Rejector(shift, _quantiles(everyone), _quantiles(unseen))


def _quantiles(mixture: list[tuple[Floats, float]]) -> Floats:
    values = np.concatenate([part for part, _ in mixture])
    weights = np.concatenate([np.full(len(part), share / len(part)) for part, share in mixture])
    return thresholds_of(values, weights)


def _what_it_did(data: TrainingData, examples: Learned, nearest_is_right: Mask) -> list[str]:
    if not data.seen.any():
        return [
            "With no labelled rows, a row takes the class of the nearest prototype, and its probability rests on "
            "defaults. A few labelled rows a class would raise the accuracy, and let training measure it."
        ]
    classes = "every class" if data.seen.all() else f"{data.seen.sum():,} of the {len(data.seen):,} classes"
    notes = [f"auto started from the classes' prototypes, and learned from the rows of {classes}."]
    if not examples.validation:
        notes.append("Training can measure its own accuracy once two classes have two different rows each.")
    elif not data.seen.all():
        notes.append(
            "Its estimate is of the classes that have rows. The prototypes alone put "
            f"{nearest_is_right.mean():.0%} of those rows in the right class, which is a rough guide to the others."
        )
    return notes


def _pool_note(trust: float) -> str:
    if not trust:
        return "The pool was left unused: it is too small, lacks too many of the classes, or is about other things."
    if trust < 1:
        return "It made careful use of the pool, which is small, or seems to hold more of some classes than of others."
    return "It made full use of the pool, which seems to hold all the classes about equally."
