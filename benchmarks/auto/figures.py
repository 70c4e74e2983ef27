"""What is measured on one split. Each function returns its figures by name."""

import time
from statistics import fmean

import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.auto.splits import Split
from zslengine import Metrics, Model, train
from zslengine.arrays import Floats, Indexes, Mask
from zslengine.evaluation.folds import rows_by_class
from zslengine.evaluation.suggestions import suggest

Figures = dict[str, float | None]

_BINS = 15
_FALSE_REJECT_RATE = 0.05
_EXAMPLE_COUNTS = (1, 5, 20)
_SUGGESTIONS_A_CLASS = 2


def accuracy(split: Split) -> tuple[Model, Figures]:
    started = time.perf_counter()
    result = train(split.data(), seed=split.number)
    seconds, model = time.perf_counter() - started, result.model
    auto = split.score(model, split.test)
    plain = split.score(train(split.data(), "gaussian", seed=split.number).model, split.test)
    return model, {
        "T1": auto.t1,
        "H": auto.h,
        "T1 over gaussian": _gain(auto.t1, plain.t1),
        "H over gaussian": _gain(auto.h, plain.h),
        "expected T1": result.expected.t1 if result.expected else None,
        "expected H": result.expected.h if result.expected else None,
        "seconds": seconds,
    }


def calibration(split: Split, model: Model, outliers: Floats | None) -> Figures:
    rows = split.rows(split.test)
    probabilities = model.predict_proba(rows)
    hits = probabilities.argmax(axis=1) == split.dataset.labels[split.test]
    figures: Figures = {"calibration error, %": 100 * calibration_error(probabilities.max(axis=1), hits)}
    if model.core.rejector is not None:
        figures["rejected at a rate of 5%, %"] = 100 * float(model.rejects(rows, _FALSE_REJECT_RATE).mean())
        if outliers is not None:
            figures["rows of no class: AUROC, %"] = auroc(model, rows, outliers)
    return figures


def auroc(model: Model, rows: Floats, outliers: Floats) -> float:
    """How often, in percent, a row of some class is more familiar to the model than a row of none."""
    known, unknown = (model.familiarity(part, model.classes.in_scope("all")) for part in (rows, outliers))
    return float(100 * mannwhitneyu(known, unknown)[0] / (len(known) * len(unknown)))


def calibration_error(confidences: Floats, hits: Mask) -> float:
    """The mean gap between confidence and accuracy, over bins of equal width."""
    bins = np.minimum((confidences * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, confidences - hits)).sum() / len(hits))


def pools(split: Split, model: Model) -> Figures:
    even = train(split.data(pool=split.unseen_test, is_unseen=True), seed=split.number).model
    skewed, outside = train(split.data(pool=split.skewed_pool), seed=split.number).model, split.halves[1]
    return {
        "T1 with the pool test-unseen": split.score(even, split.test).t1,
        "H gained from a skewed pool": _gain(split.score(skewed, outside).h, split.score(model, outside).h),
    }


def suggestions(split: Split, model: Model) -> Figures:
    (pool, scored), count = split.halves, _SUGGESTIONS_A_CLASS * int((~split.seen).sum())
    chosen = pool[[suggestion.row for suggestion in suggest(model, split.rows(pool), False, count)]]
    suggested, random = (split.score(split.with_examples(model, rows), scored) for rows in (chosen, pool[:count]))
    return {
        "T1, suggested over random rows": _gain(suggested.t1, random.t1),
        "H, suggested over random rows": _gain(suggested.h, random.h),
    }


def examples(split: Split, model: Model) -> Figures:
    """Every other unseen class gets examples. The figure is those classes' gain in accuracy among all."""
    rows = split.unseen_test
    by_class = list(rows_by_class(split.dataset.labels[rows]).items())[::2]
    well_sampled = {label: rows[places] for label, places in by_class if len(places) > max(_EXAMPLE_COUNTS)}
    if not well_sampled:
        return {}
    scored: Indexes = np.concatenate([members[max(_EXAMPLE_COUNTS) :] for members in well_sampled.values()])
    figures: Figures = {}
    for count in _EXAMPLE_COUNTS:
        given = np.concatenate([members[:count] for members in well_sampled.values()])
        improved = split.with_examples(model, given)
        after, before = (_mean_accuracy(split.score(scorer, scored)) for scorer in (improved, model))
        figures[f"gain from {count} examples"] = after - before
    return figures


def _mean_accuracy(metrics: Metrics) -> float:
    return fmean(entry.accuracy for entry in metrics.classes)


def _gain(after: float | None, before: float | None) -> float | None:
    return None if after is None or before is None else after - before
