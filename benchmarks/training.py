"""Each base's iteration at the papers' size: against plain autograd's, and the machine's matrix-product rate."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.plain_autograd import Plain, PlainCadaVae, PlainDem, PlainFClswgan, PlainFVaegan, PlainTfVaegan
from zslengine import Monitor, TrainingData
from zslengine.methods.bases.cada_vae import CadaVae
from zslengine.methods.bases.dem import Dem
from zslengine.methods.bases.f_clswgan import FClswgan
from zslengine.methods.bases.f_vaegan_d2 import FVaegan
from zslengine.methods.bases.tf_vaegan import TfVaegan
from zslengine.methods.catalogue import resolve
from zslengine.methods.devices import check_device, fast_products
from zslengine.methods.neural.learner import Learner
from zslengine.methods.neural.products import has_bfloat16, use_bfloat16
from zslengine.methods.neural.setup import fit_space, prepare
from zslengine.methods.settings import NetworkSettings
from zslengine.methods.task import Task

_GAN_BATCHES = (64, 128)  # the GANs' authors', and HardBoost's
# Each base's learner, its baseline, and the batch sizes to time.
RIVALS: dict[str, tuple[Any, Any, tuple[int, ...]]] = {
    "dem": (Dem, PlainDem, (128,)),
    "f-clswgan": (FClswgan, PlainFClswgan, _GAN_BATCHES),
    "f-vaegan-d2": (FVaegan, PlainFVaegan, _GAN_BATCHES),
    "tf-vaegan": (TfVaegan, PlainTfVaegan, _GAN_BATCHES),
    "cada-vae": (CadaVae, PlainCadaVae, (50,)),
}
_GPU_REPEATS = 10  # an iteration there may be too short to time alone

Work = Callable[[], object]


@dataclass(frozen=True)
class Size:
    rows: int
    features: int
    classes: int
    attributes: int
    square: int  # the side of the matrices whose product gives the machine's rate
    settings: Mapping[str, int] = field(default_factory=dict)  # changes to `paper-cub`, for the bases that have them


PAPERS = Size(7057, 2048, 150, 312, 2048)
SMALL = Size(200, 24, 10, 6, 64, {"hidden": 32, "decoder_hidden": 20, "prototype_hidden": 28, "critic_steps": 2})


def run(device: str, rounds: int, size: Size = PAPERS) -> None:
    check_device(device)
    changes = "".join(f", {key}={value}" for key, value in size.settings.items())
    place = f"{torch.get_num_threads()} CPU threads" if device == "cpu" else torch.cuda.get_device_name(device)
    print(f"{size.features} features, {size.attributes} attributes, the preset paper-cub{changes}")
    print(f"torch {torch.__version__} on {place}; medians of {rounds} rounds")
    with fast_products(device):
        for base, (*_, batch_sizes) in RIVALS.items():
            for batch_size in batch_sizes:
                _compare(base, batch_size, size, device, rounds)


def rivals_for(base: str, batch_size: int, size: Size, device: str) -> tuple[Learner, Plain]:
    """Return the engine's learner, and a baseline with the same settings and rows."""
    # The kind of classifier only decides how long the set-up takes.
    changes = {**size.settings, "batch_size": batch_size, "classifier": "discriminant"}
    known = resolve(base).settings
    settings = resolve(base, "paper-cub", {key: changes[key] for key in changes.keys() & known}).base_settings
    assert isinstance(settings, NetworkSettings)
    random, names = np.random.default_rng(0), list(map(str, range(size.classes)))
    rows = random.random((size.rows, size.features), np.float32)
    data = TrainingData(rows, np.arange(size.rows) % size.classes, names, random.random((len(names), size.attributes)))
    setup = prepare(settings, Task(data, 0, device), fit_space(settings, data), Monitor())
    (make_learner, make_plain, _), batches = RIVALS[base], setup.batches
    learner: Learner = make_learner(settings, setup)
    learner.start(settings.averaging)
    return learner, make_plain(settings, batches.rows, batches.labels, batches.prototypes)


def _compare(base: str, batch_size: int, size: Size, device: str, rounds: int) -> None:
    learner, plain = rivals_for(base, batch_size, size, device)
    square = torch.rand(size.square, size.square, device=device)
    iterate = partial(_twice, partial(learner, torch.Generator(device).manual_seed(0)))
    rivals: list[Work] = [iterate, lambda: [square @ square for _ in range(4)], partial(_twice, plain.iterate)]
    if has_bfloat16(device):
        rounded = rivals_for(base, batch_size, size, device)[0]
        use_bfloat16(rounded)
        rivals.append(partial(_twice, partial(rounded, torch.Generator(device).manual_seed(0))))
    _, *timed = [[_seconds(work, device) for work in rivals] for _ in range(1 + rounds)]
    engine, products, autograd, *in_bfloat16 = np.array(timed).T
    rate, best_rate = _operations(iterate) / engine, _operations(rivals[1]) / products
    print(
        f"{base}, batch {batch_size}: {500 * median(engine):.2f} ms; "
        f"{_median_and_range(100 * rate / best_rate, '.0f')}% of {median(best_rate) / 1e9:.0f} GFLOPS; "
        f"autograd {500 * median(autograd):.2f} ms, ratio {_median_and_range(autograd / engine, '.2f')}",
        *(f"bfloat16 {500 * median(it):.2f} ms, ratio {_median_and_range(engine / it, '.2f')}" for it in in_bfloat16),
        sep="; ",
        flush=True,
    )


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
    repeats, started = 1 if device == "cpu" else _GPU_REPEATS, time.perf_counter()
    for _ in range(repeats):
        work()
    if device != "cpu":
        torch.cuda.synchronize(device)
    return (time.perf_counter() - started) / repeats


def _median_and_range(values: Sequence[float], style: str) -> str:
    return f"{median(values):{style}} ({min(values):{style}} to {max(values):{style}})"
