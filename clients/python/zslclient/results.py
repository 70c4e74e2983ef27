"""What the client returns. Fields mean what their namesakes in the protos do."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Classifier:
    name: str
    feature_width: int
    prototype_width: int
    shared_space: bool
    feature_names: list[str]
    attribute_names: list[str]
    encoder: str
    live_version: int
    class_count: int
    train_count: int
    test_count: int
    unlabeled_count: int
    create_time: datetime


@dataclass(frozen=True, kw_only=True)
class Class:
    id: int
    name: str
    seen: bool
    prototype: list[float]  # empty unless asked for


@dataclass(frozen=True, kw_only=True)
class Registration:
    ids: dict[str, int]
    version: int  # 0 if nothing is trained yet


@dataclass(frozen=True, kw_only=True)
class Recipe:
    method: str
    preset: str
    settings: dict[str, Any]
    seed: int
    pool: str
    from_version: int


@dataclass(frozen=True, kw_only=True)
class Job:
    id: int
    classifier: str
    recipe: Recipe
    state: str  # queued, running, succeeded, failed or cancelled
    fraction: float
    attempts: int
    error: str
    version: int
    create_time: datetime
    start_time: datetime | None
    end_time: datetime | None


@dataclass(frozen=True, kw_only=True)
class Progress:
    stage: str
    step: int
    steps: int
    fraction: float
    losses: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class ClassAccuracy:
    name: str
    seen: bool
    rows: int
    accuracy: float
    unseen_accuracy: float | None


@dataclass(frozen=True, kw_only=True)
class Metrics:
    t1: float | None
    u: float | None
    s: float | None
    h: float | None
    classes: list[ClassAccuracy]


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    version: int
    metrics: Metrics


@dataclass(frozen=True, kw_only=True)
class Version:
    number: int
    live: bool
    job_id: int
    recipe: Recipe
    class_count: int
    unseen_count: int
    metrics: Metrics | None
    notes: list[str]
    create_time: datetime


@dataclass(frozen=True, kw_only=True)
class RankedClass:
    name: str
    score: float
    hard: bool


@dataclass(frozen=True, kw_only=True)
class Ranking:
    metric: str
    classes: list[RankedClass]
    round: int


@dataclass(frozen=True, kw_only=True)
class Hardness:
    version: int
    ranking: Ranking
    training_rankings: list[Ranking]


@dataclass(frozen=True, kw_only=True, eq=False)
class Classification:
    labels: NDArray[np.object_]  # rows x k class names, best first
    probabilities: NDArray[np.float32]  # rows x k
    version: int


@dataclass(frozen=True, kw_only=True)
class ImportSummary:
    """What was read from the file, and stored."""

    classifier: str
    feature_width: int
    prototype_width: int
    seen_classes: int
    unseen_classes: int
    train_rows: int
    test_seen_rows: int
    test_unseen_rows: int
    notes: list[str]
