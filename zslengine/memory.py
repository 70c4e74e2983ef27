"""Estimates the memory that training takes, from the data's sizes alone. `./run bench memory` holds it to measurement.

Each part counts float32 values, so a float64 counts twice. Parts that never coexist are still added, which errs high.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from zslengine.arrays import Indexes
from zslengine.evaluation import folds
from zslengine.methods.auto import self_training
from zslengine.methods.auto.from_names import MOST_MEASURED_ROWS, has_few_known_classes
from zslengine.methods.auto.plan import Plan, plan_for
from zslengine.methods.auto.training import MOST_POOL_ROWS
from zslengine.methods.catalogue import Recipe, resolve
from zslengine.methods.scarce import scarce_among
from zslengine.methods.settings import AutoSettings
from zslengine.model.records.regression import MOST_COPIED_CLASSES
from zslengine.training import needs_rows

# The parts are named by what to do if one is too large.
ROWS = "train on fewer samples"
POOL = "use a smaller pool"
WIDTH = "use narrower features"
CLASSES = "use fewer classes"
NETWORK = "lower the settings hidden and batch_size"
SYNTHESIS = "lower the setting synthetic_rows"
ENCODER = "tune a smaller encoder"

_VALUE_BYTES = 4
_BLOCK_VALUES = 4 << 20  # the temporary arrays of work that is done in blocks
_GATE_ROWS = 30_000  # of each side


@dataclass(frozen=True, eq=False)
class Sizes:
    counts: Indexes  # of each class's training rows
    width: int
    prototype_width: int
    shared_space: bool = False
    pool_rows: int = 0
    pool_is_unseen: bool = False
    encoder_bytes: int = 0  # of the prepared encoder, for `+tune`


@dataclass(frozen=True)
class Estimate:
    parts: Counter[str]  # bytes, by the advice to give if that part is too large
    needs_torch: bool


def estimate(recipe: Recipe, sizes: Sizes, device: str = "cpu") -> Estimate:
    """The peak of the data and of all that training makes. It leaves out the libraries themselves."""
    settings, job = recipe.settings, _Job(recipe, sizes)
    if isinstance(recipe.base_settings, AutoSettings):
        affordable = plan_for(job.rows, sizes.width, job.seen, sizes.shared_space, settings["budget"], device)
        has_network = bool(affordable.networks) and not job.from_names
        (job.add_from_names if job.from_names else job.add_auto)(affordable)
        if has_network:  # they train in turn, and the last is the largest
            job.add_network(resolve(affordable.networks[-1]).settings)
    elif has_network := "hidden" in settings:
        job.add_network(settings)
    else:
        job.add_closed_form(settings["folds"])
    if "harst" in recipe.boosts:
        job.add_harst(settings)
    if recipe.tunes:
        job.add_tuning(settings)
    parts = Counter({advice: int(_VALUE_BYTES * values) for advice, values in job.values.items()})
    return Estimate(parts, has_network or bool(recipe.boosts) or recipe.tunes)


class _Job:
    def __init__(self, recipe: Recipe, sizes: Sizes) -> None:
        counts, width = sizes.counts, sizes.width
        self.from_names = isinstance(recipe.base_settings, AutoSettings) and sizes.shared_space
        self.from_names &= has_few_known_classes(counts)
        scarce = scarce_among(counts, needs_rows(recipe, sizes.shared_space)) & (not self.from_names)
        self.sizes, self.classes = sizes, len(counts)
        self.rows, self.seen = int(counts[~scarce].sum()), int(np.count_nonzero(counts[~scarce]))
        self.pool_classes = self.classes - self.seen * sizes.pool_is_unseen
        self.fold_classes = min(self.seen, folds.MOST_CLASSES)
        self.fold_rows = min(self.rows * self.fold_classes // max(self.seen, 1), folds.MOST_ROWS)
        self.validation_rows = min(self.fold_rows // 2, 2 * folds.MOST_VALIDATION_ROWS)
        self.values: dict[str, float] = dict.fromkeys((ROWS, POOL, WIDTH, CLASSES, NETWORK, SYNTHESIS, ENCODER), 0.0)
        self.values[ROWS] = int(counts.sum()) * (width * (2 if scarce.any() else 1) + 20)
        self.values[POOL] = sizes.pool_rows * (width + 20)
        # A covariance and its eigenvectors, in float64, and the rows that are added to it at once.
        self.values[WIDTH] = _BLOCK_VALUES + 14 * width**2 + 3 * min(self.rows, 2 * max(width, 2048)) * width
        self.values[CLASSES] = self.classes * (2 * sizes.prototype_width + 200)

    def add_closed_form(self, fold_count: int) -> None:
        width = self.sizes.width
        self._add_regression(width)
        self.values[CLASSES] += 5 * self.classes * width
        self.values[WIDTH] += 2 * fold_count * width**2
        self.values[ROWS] += self.validation_rows * (
            (fold_count + 2) * width + (2 * fold_count + 3) * self.fold_classes
        )

    def add_auto(self, plan: Plan) -> None:
        width = self.sizes.width
        self.add_closed_form(plan.folds)
        self.values[ROWS] += plan.folds * self.validation_rows * (width * plan.tries_roots + self.fold_classes)
        self._add_logistic(plan)
        if self.seen < self.classes:  # EM holds the pool's scores, and several steps towards its responsibilities
            self.values[POOL] += min(self.sizes.pool_rows, MOST_POOL_ROWS) * (4 * width + 7 * self.pool_classes)

    def add_from_names(self, plan: Plan) -> None:
        width, measured = self.sizes.width, min(self.rows, MOST_MEASURED_ROWS)
        self.values[CLASSES] += self.classes * (9 * width + 2 * measured)
        self._add_logistic(plan)
        rows = min(self.sizes.pool_rows, self_training.MOST_ROWS, self_training.MOST_SCORES // self.classes)
        self.values[POOL] += rows * (4 * width + 14 * self.pool_classes) + 36 * self.pool_classes * width * (rows > 0)

    def add_network(self, settings: dict[str, Any]) -> None:
        width, prototype_width, unseen = self.sizes.width, self.sizes.prototype_width, self.classes - self.seen
        self.values[ROWS] += (
            self.fold_rows + self.validation_rows
        ) * width + 5 * self.validation_rows * self.fold_classes
        self.values[CLASSES] += 8 * self.seen * (width + prototype_width)
        if settings["space"] == "whitened":
            width = min(width, settings["directions"] * (2 if self.sizes.pool_rows else 1))
            prototype_width = min(prototype_width, settings["prototype_directions"])
        self.values[ROWS] += self.rows * (width + 20)
        self.values[POOL] += self.sizes.pool_rows * 2 * width
        if settings.get("hars.hss") or settings.get("lsa.target") == "means":
            self._add_regression(width)
            self.values[CLASSES] += 60 * settings.get("hars.alpha", 0) * unseen * self.rows / max(self.seen, 1)
        hidden = max(value for key, value in settings.items() if key.endswith("hidden"))
        noise_width = settings.get("noise_width") or settings.get("latent") or prototype_width
        # At most a generator, an inference network, a decoder and two critics.
        networks = 4 if "vae_weight" in settings or "latent" in settings else 2 if "critic_steps" in settings else 1
        weights, head_width = networks * hidden * (width + prototype_width + noise_width), width
        if "feedback_weight" in settings:
            weights += 2 * hidden**2
            head_width += hidden + prototype_width  # its classifier also reads the decoder's layers
            self.values[ROWS] += 2 * self.rows * head_width
        # The weights, their gradients, average and Adam's two moments; and a checkpoint, as arrays and as a file.
        self.values[NETWORK] += 13 * weights + settings["batch_size"] * (32 * (hidden + width) + 4 * self.classes)
        self.values[CLASSES] += 5 * self.classes * head_width
        if settings.get("classifier") == "softmax":
            each = max(settings["synthetic_rows"], settings["zsl_synthetic_rows"] or 0) * settings.get("hars.beta", 1)
            self.values[SYNTHESIS] += 2 * unseen * each * head_width + 4 * each * hidden
            self.values[ROWS] += 2 * self.rows * head_width
            self.values[CLASSES] += self.classes * (4 * head_width + 4 * (settings["classifier_batch_size"] or each))
        else:
            self.values[NETWORK] += 10 * head_width**2

    def add_harst(self, settings: dict[str, Any]) -> None:
        width, pool_rows, unseen = self.sizes.width, self.sizes.pool_rows, self.classes - self.seen
        self.values[CLASSES] += 400 * unseen * settings["harst.rounds"]  # a ranking a round, also in the checkpoint
        self.values[POOL] += pool_rows * (width + 5 * unseen * settings["harst.fill_empty"])
        if "hidden" in settings:
            drawn = pool_rows * ((settings["harst.rounds"] + 1) / 2 if settings["harst.keep"] else 1)
            self.values[POOL] += (
                2 * drawn * (min(width, 2 * settings["directions"]) if settings["space"] == "whitened" else width)
            )
        if settings["harst.gate"] and self.sizes.pool_is_unseen:
            self.values[POOL] += 2 * (min(self.rows, _GATE_ROWS) + min(pool_rows, _GATE_ROWS)) * width

    def add_tuning(self, settings: dict[str, Any]) -> None:
        sizes = self.sizes
        self.values[ENCODER] += 40 * sizes.encoder_bytes / _VALUE_BYTES
        # The texts and their tokens, and the vectors of each tuned encoder.
        self.values[ROWS] += self.rows * (500 + (2 + (settings["tune.folds"] or 1)) * sizes.width)
        self.values[POOL] += sizes.pool_rows * (100 + sizes.width)

    def _add_regression(self, width: int) -> None:
        """The kernel between the seen classes, and the regression's inputs and solution, all in float64."""
        kernels = 1 if self.seen > MOST_COPIED_CLASSES else 4
        self.values[CLASSES] += 2 * self.seen * (kernels * self.seen + 2 * width + 2 * self.sizes.prototype_width)

    def _add_logistic(self, plan: Plan) -> None:
        width, validated = self.sizes.width, min(min(self.rows, folds.MOST_ROWS) // 5 * self.classes, folds.MOST_SCORES)
        self.values[CLASSES] += 6 * validated + 6 * min(self.seen, 5000) * width
        if rows := min(self.rows, plan.logistic_rows * self.seen):
            # L-BFGS keeps eighteen copies of the weights, in float64.
            self.values[CLASSES] += 40 * self.seen * width
            self.values[ROWS] += (rows + self.seen) * (4 * width + 5 * self.seen)
