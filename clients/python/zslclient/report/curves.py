"""Loss curves, as points for SVG."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from zslclient.results import Progress

_MOST_POINTS = 300
_REPEAT = re.compile(r",? ?\b(round|fold) \d+")


@dataclass(frozen=True)
class Curve:
    """One loss in one stage. Coordinates run from 0 to 100, rightwards and downwards."""

    stage: str
    loss: str
    steps: int
    low: float
    high: float
    last: float
    points: list[tuple[float, float]]
    repeat_starts: list[float]


def curves_of(steps: Iterable[Progress]) -> list[Curve]:
    """Return a curve for each stage and loss, with its repeats (HarST's rounds, auto's folds) end to end."""
    series: dict[tuple[str, str], dict[str, dict[int, float]]] = {}
    for step in steps:
        for loss, value in step.losses.items():
            repeats = series.setdefault((_REPEAT.sub("", step.stage).strip(), loss), {})
            repeats.setdefault(step.stage, {})[step.step] = value  # a step comes again after an interruption
    return [_curve(*key, [list(repeat.values()) for repeat in repeats.values()]) for key, repeats in series.items()]


def _curve(stage: str, loss: str, repeats: list[list[float]]) -> Curve:
    values = np.concatenate(repeats)
    low, high, last_step = values.min(), values.max(), max(len(values) - 1, 1)
    heights = (high - values) / (high - low) if high > low else np.full(len(values), 0.5)
    shown = [*range(0, len(values) - 1, math.ceil(len(values) / _MOST_POINTS)), len(values) - 1]
    points = [(round(100 * step / last_step, 1), round(100 * float(heights[step]), 1)) for step in shown]
    starts = [round(100 * (start - 0.5) / last_step, 1) for start in accumulate(map(len, repeats[:-1]))]
    return Curve(stage, loss, len(values), float(low), float(high), float(values[-1]), points, starts)
