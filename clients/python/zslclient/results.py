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
class ClassOutlook:
    name: str
    score: float
    hard: bool
    confusers: list[str]
    duplicate_of: str


@dataclass(frozen=True, kw_only=True)
class Registration:
    ids: dict[str, int]
    version: int  # 0 if nothing is trained yet
    outlooks: list[ClassOutlook]


@dataclass(frozen=True, kw_only=True)
class ClassUpdate:
    version: int
    outlooks: list[ClassOutlook]
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class Sample:
    id: str
    split: str  # train, test or unlabeled
    label: str
    class_removed: bool


@dataclass(frozen=True, kw_only=True)
class SampleUpdate:
    version: int
    updated_classes: list[str]


@dataclass(frozen=True, kw_only=True)
class Suggestion:
    id: str
    guess: str
    probability: float


@dataclass(frozen=True, kw_only=True)
class Shortlist:
    version: int
    suggestions: list[Suggestion]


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
    unpromoted: bool
    # With defaults, so that a program which builds a Job without them keeps working.
    needs_gpu: bool = False
    waiting_reason: str = ""


@dataclass(frozen=True, kw_only=True)
class Worker:
    id: str
    host: str
    device: str
    alive: bool
    job_id: int  # 0 if it is free
    classifier: str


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
    mistakes: dict[str, int]  # empty unless asked for
    unseen_mistakes: dict[str, int]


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
class Candidate:
    name: str
    settings: dict[str, Any]
    t1: float
    weight: float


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
    expected_metrics: Metrics | None
    candidates: list[Candidate]
    cause: str


@dataclass(frozen=True, kw_only=True)
class Rollback:
    version: int
    dropped_classes: list[str]
    restored_classes: list[str]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """How `new` differs from `old`. A class is named as in `new`, if it is there."""

    old: Version
    new: Version
    old_metrics: Metrics | None  # on the test samples as they stand now
    new_metrics: Metrics | None
    added_classes: list[str]
    removed_classes: list[str]
    renamed_classes: dict[str, str]  # from the old name
    changed_prototypes: list[str]
    changed_settings: dict[str, tuple[Any, Any]]


@dataclass(frozen=True, kw_only=True)
class RankedClass:
    name: str
    score: float
    hard: bool
    confusers: list[str]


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
    rejected: NDArray[np.bool_]  # the rows that are "none of these"; all False without a false-reject rate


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
    unlabeled_rows: int = 0
