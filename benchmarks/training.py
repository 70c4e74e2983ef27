"""One GAN iteration at the papers' size: against plain autograd's, and against the machine's matrix-product rate."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.plain_autograd import PlainFClswgan
from zslengine import Monitor, TrainingData
from zslengine.methods.bases.f_clswgan import FClswgan
from zslengine.methods.bases.f_vaegan_d2 import FVaegan
from zslengine.methods.bases.tf_vaegan import TfVaegan
from zslengine.methods.catalogue import resolve
from zslengine.methods.devices import check_device, fast_products
from zslengine.methods.gan.wgan import Wgan
from zslengine.methods.neural.setup import fit_space, prepare
from zslengine.methods.settings import FClswganSettings, GanSettings
from zslengine.methods.task import Task

_ROWS, _FEATURES, _CLASSES, _ATTRIBUTES = 7057, 2048, 150, 312
_GANS: dict[str, Any] = {"f-clswgan": FClswgan, "f-vaegan-d2": FVaegan, "tf-vaegan": TfVaegan}
_BATCH_SIZES = (64, 128)  # the GANs' authors', and HardBoost's
_SQUARE = 2048

Work = Callable[[], object]


def run(device: str, rounds: int) -> None:
    check_device(device)
    print(f"{_FEATURES} features, {_ATTRIBUTES} attributes, 4096 hidden units, 5 critic steps")
    print(f"torch {torch.__version__} on {device}, {torch.get_num_threads()} threads; medians of {rounds} rounds")
    with fast_products(device):
        for base in _GANS:
            for batch_size in _BATCH_SIZES:
                _compare(base, batch_size, device, rounds)


def _compare(base: str, batch_size: int, device: str, rounds: int) -> None:
    gan, square = _gan(base, batch_size, device), torch.rand(_SQUARE, _SQUARE, device=device)
    iterate = partial(_twice, partial(gan, torch.Generator(device).manual_seed(0)))
    rivals: list[Work] = [iterate, lambda: [square @ square for _ in range(4)]]
    if isinstance(gan.settings, FClswganSettings):
        batches = gan.setup.batches
        plain = PlainFClswgan(gan.settings, batches.rows, batches.labels, batches.prototypes)
        rivals.append(partial(_twice, lambda _: plain.iterate()))
    _, *timed = [[_seconds(work, device) for work in rivals] for _ in range(1 + rounds)]
    engine, products, *autograd = np.array(timed).T
    rate, best_rate = _operations(iterate) / engine, _operations(rivals[1]) / products
    line = (
        f"{base}, batch {batch_size}: {500 * median(engine):.0f} ms; "
        f"{_median_and_range(100 * rate / best_rate, '.0f')}% of {median(best_rate) / 1e9:.0f} GFLOPS"
    )
    for seconds in autograd:
        line += f"; autograd {500 * median(seconds):.0f} ms, ratio {_median_and_range(seconds / engine, '.2f')}"
    print(line, flush=True)


def _gan(base: str, batch_size: int, device: str) -> Wgan:
    # The kind of classifier only decides how long the set-up takes.
    settings = resolve(base, "paper-cub", {"batch_size": batch_size, "classifier": "discriminant"}).base_settings
    assert isinstance(settings, GanSettings)
    random = np.random.default_rng(0)
    rows, prototypes = random.random((_ROWS, _FEATURES), np.float32), random.random((_CLASSES, _ATTRIBUTES))
    data = TrainingData(rows, np.arange(_ROWS) % _CLASSES, list(map(str, range(_CLASSES))), prototypes)
    gan: Wgan = _GANS[base](settings, prepare(settings, Task(data, 0, device), fit_space(settings, data), Monitor()))
    gan.start(settings.averaging)
    return gan


def _twice(iterate: Callable[[float], object]) -> None:
    """One iteration from each half of an epoch: TF-VAEGAN uses its feedback only in the second."""
    iterate(0.0)
    iterate(0.5)


def _operations(work: Work) -> int:
    """Those in matrix products alone."""
    with FlopCounterMode(display=False, custom_mapping={torch.ops.aten.addmm_: _added_product}) as counter:
        work()
    return counter.get_total_flops()


def _added_product(_: Any, left: Sequence[int], right: Sequence[int], **__: Any) -> int:
    return 2 * left[0] * left[1] * right[1]


def _seconds(work: Work, device: str) -> float:
    started = time.perf_counter()
    work()
    if device != "cpu":
        torch.cuda.synchronize(device)
    return time.perf_counter() - started


def _median_and_range(values: Sequence[float], style: str) -> str:
    return f"{median(values):{style}} ({min(values):{style}} to {max(values):{style}})"
