"""Each boost against its base. Split n has the seed n, and a boost shares its base's seed and calibration."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.auto.splits import Split
from benchmarks.boosts.conditions import CONDITIONS, WHOLE, Problem, problem_of
from benchmarks.boosts.epochs import curves_of
from benchmarks.printing import print_table, summary
from zslclient.files.readers.packs import read_pack
from zslengine import evaluate, train
from zslengine.arrays import Floats

Settings = dict[str, Any]

_BOOSTS: dict[str, tuple[str, Settings]] = {
    "HarS": ("hars", {"hars.hss_rows": "mixed"}),
    "HarS, ours": ("hars", {"hars.hss_rows": "shifted"}),
    "LSA": ("lsa", {"lsa.target": "labels"}),
    "LSA, ours": ("lsa", {"lsa.target": "means"}),
}
_UNCALIBRATED = {"temperature": 1.0, "unseen_offset": 0.0}  # T1 does not depend on these
# `validated` at an eighth of its width, so that a run takes minutes.
_NARROW = _UNCALIBRATED | {"hidden": 512, "epochs": 15}


def splits_table(packs: Sequence[Path], base: str, splits: int) -> None:
    def rows() -> Iterator[tuple[str, ...]]:
        for pack in packs:
            figures = np.array([_base_and_boosts(problem, base, {}) for problem in _problems(pack, WHOLE, splits)])
            yield pack.stem, "T1", *_gains(figures[..., 0])
            yield pack.stem, "H", *_gains(figures[..., 1])

    print_table(f"{base}, and what each boost adds, over {splits} splits", ("pack", "", "base", *_BOOSTS), rows())


def scarce_table(packs: Sequence[Path], base: str, splits: int) -> None:
    def rows() -> Iterator[tuple[str, ...]]:
        for pack in packs:
            for condition in (name for name in CONDITIONS if name != WHOLE):
                problems = _problems(pack, condition, splits)
                figures = np.array([_base_and_boosts(problem, base, _UNCALIBRATED) for problem in problems])
                yield pack.stem, condition, *_gains(figures[..., 0])

    print_table(f"T1 with less to go on, over {splits} splits", ("pack", "training has", "base", *_BOOSTS), rows())


def oracle_table(packs: Sequence[Path], base: str, splits: int) -> None:
    def rows() -> Iterator[tuple[str, ...]]:
        for pack in packs:
            figures = np.array([_by_epoch(problem, base) for problem in _problems(pack, WHOLE, splits)])
            kept = ("the last epoch's", "the best epoch's on the test rows", "the moving average")
            for column, weights in enumerate(kept):
                yield pack.stem, weights, *_gains(figures[..., column])

    title = f"T1 of {base} in the papers' architecture, over {splits} splits"
    print_table(title, ("pack", "weights kept", "base", *_BOOSTS), rows())


def _problems(pack: Path, condition: str, splits: int) -> Iterator[Problem]:
    dataset = read_pack(pack)
    for number in range(splits):
        print(f"training {pack.stem}, split {number}, with {condition}", file=sys.stderr)
        yield problem_of(Split.of(dataset, number), condition)


def _methods(base: str) -> Iterable[tuple[str, Settings]]:
    return [(base, {}), *((f"{base}+{boost}", settings) for boost, settings in _BOOSTS.values())]


def _base_and_boosts(problem: Problem, base: str, calibration: Settings) -> list[tuple[float | None, float | None]]:
    """Return T1 and H for each."""
    figures = []
    for method, settings in _methods(base):
        result = train(problem.data, method, settings=calibration | settings, seed=problem.seed)
        calibration = {key: result.settings[key] for key in _UNCALIBRATED}
        metrics = evaluate(result.model, problem.test_rows, problem.test_labels)
        figures.append((metrics.t1, metrics.h))
    return figures


def _by_epoch(problem: Problem, base: str) -> list[tuple[float, float, float]]:
    all_curves = (curves_of(problem, method, _NARROW | settings) for method, settings in _methods(base))
    return [(curves.latest[-1], max(curves.latest), curves.averaged[-1]) for curves in all_curves]


def _gains(figures: Floats) -> list[str]:
    """`figures` has a row for each split, and a column for the base and for each boost."""
    base, *boosted = figures.T
    return [summary(base.tolist()), *(summary((column - base).tolist(), "+.1f") for column in boosted)]
