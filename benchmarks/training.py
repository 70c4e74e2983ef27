"""One GAN iteration at the papers' size: the engine's against plain autograd's, in the same run."""

import time
from collections.abc import Callable
from statistics import median

import numpy as np
import torch

from benchmarks.plain_autograd import PlainFClswgan
from zslengine.arrays import unit_rows
from zslengine.bases.f_clswgan import classification_loss
from zslengine.devices import check_device
from zslengine.neural.batches import Batches
from zslengine.gan.wgan import Wgan
from zslengine.methods import resolve
from zslengine.settings import FClswganSettings

_ROWS, _FEATURES, _CLASSES, _ATTRIBUTES = 7057, 2048, 150, 312
_BATCH_SIZES = (64, 128)  # f-CLSWGAN's, and HardBoost's
_ITERATIONS_A_ROUND = 3


def run(device: str, rounds: int) -> None:
    check_device(device)
    print(f"f-CLSWGAN, {_FEATURES} features, {_ATTRIBUTES} attributes, 4096 hidden units, 5 critic steps")
    print(f"torch {torch.__version__} on {device}, {torch.get_num_threads()} threads; medians of {rounds} rounds")
    for batch_size in _BATCH_SIZES:
        rivals = _rivals(batch_size, device)
        _, *timed = [[_seconds(iterate, device) for iterate in rivals] for _ in range(1 + rounds)]
        plain, engine = np.median(timed, axis=0)
        ratios = [slow / fast for slow, fast in timed]
        print(
            f"batch {batch_size}: autograd {1000 * plain:.0f} ms, engine {1000 * engine:.0f} ms, "
            f"ratio {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        )


def _rivals(batch_size: int, device: str) -> tuple[Callable[[], object], Callable[[], object]]:
    settings = resolve("f-clswgan", "paper-cub", {"batch_size": batch_size}).base_settings
    assert isinstance(settings, FClswganSettings)
    random = np.random.default_rng(0)
    rows, labels = random.random((_ROWS, _FEATURES), np.float32), random.integers(_CLASSES, size=_ROWS)
    prototypes = unit_rows(random.random((_CLASSES, _ATTRIBUTES), np.float32))
    judge = 0.02 * random.standard_normal((_CLASSES, _FEATURES + 1), np.float32)
    batches = Batches(rows, labels, prototypes, None, 0.0, device)
    losses = {"classification": classification_loss(settings.classification_weight, judge, device)}
    gan, draws = Wgan(settings, batches, False, losses, seed=0), torch.Generator(device).manual_seed(0)
    return PlainFClswgan(settings, batches.rows, batches.labels, batches.prototypes).iterate, lambda: gan(draws)


def _seconds(iterate: Callable[[], object], device: str) -> float:
    started = time.perf_counter()
    for _ in range(_ITERATIONS_A_ROUND):
        iterate()
    if device != "cpu":
        torch.cuda.synchronize(device)
    return (time.perf_counter() - started) / _ITERATIONS_A_ROUND
