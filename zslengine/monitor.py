"""How training talks to whoever runs it: progress, checkpoints and cancellation."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from zslengine.arrays import Arrays
from zslengine.errors import TrainingCancelledError, TrainingError

# Large checkpoints are spaced out, so that writing them takes no more than this share of a run.
_WRITING_SHARE = 0.05


@dataclass(frozen=True)
class Progress:
    """One finished step. `fraction` is the share of the whole run that is done."""

    stage: str
    step: int
    steps: int
    fraction: float
    losses: Mapping[str, float]


@dataclass
class Checkpoints:
    """The latest state of every stage, as plain arrays. A run that is given `saved` resumes from it."""

    saved: Arrays = field(default_factory=dict)
    write: Callable[[Arrays], None] | None = None
    interval_seconds: float = 5.0
    _written_at: float = field(default_factory=time.monotonic)
    _write_seconds: float = 0.0

    def read(self, stage: str) -> Arrays:
        prefix = stage + "|"
        return {key.removeprefix(prefix): value for key, value in self.saved.items() if key.startswith(prefix)}

    def offer(self, stage: str, snapshot: Callable[[], Arrays], final: bool) -> None:
        started = time.monotonic()
        due = started - self._written_at >= max(self.interval_seconds, self._write_seconds / _WRITING_SHARE)
        if self.write is None or not (final or due):
            return
        prefix = stage + "|"
        others = {key: value for key, value in self.saved.items() if not key.startswith(prefix)}
        self.saved = others | {prefix + key: value for key, value in snapshot().items()}
        self.write(self.saved)
        self._written_at = time.monotonic()
        self._write_seconds = self._written_at - started


@dataclass(frozen=True)
class Monitor:
    """`train` gives `on_progress` each `Progress`, and raises `TrainingCancelledError` once `is_cancelled` is true."""

    on_progress: Callable[[Progress], None] | None = None
    is_cancelled: Callable[[], bool] | None = None
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    name: str = ""
    start: float = 0.0
    end: float = 1.0

    def stage(self, name: str, start: float, end: float) -> "Monitor":
        """Return a monitor for the part of this work that lies between the fractions `start` and `end`."""
        return replace(self, name=f"{self.name} {name}".strip(), start=self._overall(start), end=self._overall(end))

    def report(self, step: int, steps: int, losses: Mapping[str, float] | None = None) -> None:
        for loss, value in (losses or {}).items():
            if not math.isfinite(value):
                raise TrainingError(
                    f"the {loss} loss became {value} at step {step} of the stage '{self.name}'; lower the learning rate"
                )
        self.stop_if_cancelled()
        if self.on_progress is not None:
            self.on_progress(Progress(self.name, step, steps, self._overall(step / steps), losses or {}))

    def stop_if_cancelled(self) -> None:
        if self.is_cancelled is not None and self.is_cancelled():
            raise TrainingCancelledError

    def restore(self) -> Arrays:
        """Return this stage's state in the checkpoint that the run resumes from. It is empty if there is none."""
        return self.checkpoints.read(self.name)

    def checkpoint(self, snapshot: Callable[[], Arrays], final: bool = False) -> None:
        """Offer this stage's state. `snapshot` is called only when a checkpoint is due, or the stage is over."""
        self.checkpoints.offer(self.name, snapshot, final)

    def replace_checkpoint(self, snapshot: Callable[[], Arrays]) -> None:
        """Write this stage's state, and drop that of every other stage."""
        self.checkpoints.saved = {}
        self.checkpoint(snapshot, final=True)

    def _overall(self, share: float) -> float:
        return self.start + share * (self.end - self.start)
