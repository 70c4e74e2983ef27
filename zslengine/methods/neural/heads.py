"""The final classifier: real rows stand for the seen classes, and the generator's for the unseen."""

from dataclasses import dataclass

import numpy as np

from zslengine.arrays import Floats, Indexes
from zslengine.evaluation.folds import rows_by_class
from zslengine.methods.neural.softmax import fit_softmax
from zslengine.methods.settings import GeneratorSettings
from zslengine.methods.task import Task
from zslengine.model.core import GZSL_HEAD, ZSL_HEAD, RecordBuilder
from zslengine.model.records.discriminant import DiscriminantBuilder
from zslengine.model.records.softmax import SoftmaxBuilder
from zslengine.model.records.synthesis import Synthesiser
from zslengine.monitor import Monitor


@dataclass(frozen=True)
class Heads:
    names: tuple[str, ...]
    records: Floats
    encoder: RecordBuilder


def fit_heads(
    settings: GeneratorSettings, task: Task, rows: Floats, labels: Indexes, synthesiser: Synthesiser, monitor: Monitor
) -> Heads:
    """`rows` are real ones, as the trunk leaves them. Pseudo-labelled ones stand for no class: the generator's do."""
    factors = np.ones(len(task.data.seen)) if task.synthesis_factors is None else task.synthesis_factors
    if settings.classifier == "softmax":
        real = task.data.seen[labels]
        return _softmax_heads(settings, task, rows[real], labels[real], synthesiser, factors, monitor)
    data = task.data
    real_means, precision = means_and_precision(rows, labels, settings.classifier_shrinkage)
    encoder = DiscriminantBuilder(synthesiser, settings.synthetic_rows, precision)
    means = np.empty((len(data.seen), rows.shape[1]), np.float32)
    means[np.unique(labels)] = real_means
    if not data.seen.all():
        means[~data.seen] = synthesiser.means(data.prototypes[~data.seen], settings.synthetic_rows)
    records = encoder.records(means)
    # In a discriminant, a class's share of the rows enters only as its prior.
    records[:, 0, -1] += np.log(factors)
    monitor.report(1, 1)
    return Heads((GZSL_HEAD,), records, encoder)


def means_and_precision(rows: Floats, labels: Indexes, shrinkage: float) -> tuple[Floats, Floats]:
    """The means in the order of the sorted labels, and the inverse of the pooled covariance."""
    members = rows_by_class(labels).values()
    means = np.stack([rows[own].mean(axis=0) for own in members])
    covariance = np.zeros((rows.shape[1], rows.shape[1]))
    for mean, own in zip(means, members, strict=True):
        covariance += (rows[own] - mean).T @ (rows[own] - mean) / len(rows)
    # With one row a class there is no spread to measure, and any direction is as telling as another.
    floor = shrinkage * covariance.trace() / len(covariance) if covariance.trace() > 1e-6 else 1.0
    return means, np.linalg.inv((1 - shrinkage) * covariance + floor * np.eye(len(covariance))).astype(np.float32)


def _softmax_heads(
    settings: GeneratorSettings,
    task: Task,
    rows: Floats,
    labels: Indexes,
    synthesiser: Synthesiser,
    factors: Floats,
    monitor: Monitor,
) -> Heads:
    data = task.data
    unseen = np.flatnonzero(~data.seen)

    def fit(real: slice, count: int, stage: Monitor) -> Floats:
        counts = np.rint(count * factors[unseen]).astype(int)
        made = [synthesiser.rows(data.prototypes[label], own) for label, own in zip(unseen, counts, strict=True)]
        targets = np.unique(np.concatenate([labels[real], unseen.repeat(counts)]), return_inverse=True)[1]
        epochs, rate, batch_size = settings.classifier_epochs, settings.classifier_rate, settings.classifier_batch_size
        return fit_softmax(np.concatenate([rows[real], *made]), targets, epochs, rate, batch_size or count, task, stage)

    names = (GZSL_HEAD, ZSL_HEAD) if len(unseen) > 1 else (GZSL_HEAD,)
    records = np.zeros((len(data.seen), len(names), rows.shape[1] + 1), np.float32)
    records[:, 0] = fit(slice(None), settings.synthetic_rows, monitor.stage(GZSL_HEAD, 0, 1 / len(names)))
    if ZSL_HEAD in names:
        records[unseen, 1] = fit(slice(0), settings.zsl_synthetic_rows, monitor.stage(ZSL_HEAD, 0.5, 1))
    return Heads(names, records, SoftmaxBuilder(synthesiser, names))
