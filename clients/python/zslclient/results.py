"""What the client returns. The manual's reference is made from these docstrings and comments."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Classifier:
    """A classifier, with the numbers of its classes and samples."""

    name: str
    feature_width: int
    prototype_width: int
    shared_space: bool  # whether prototypes lie in the features' space
    feature_names: list[str]
    attribute_names: list[str]
    encoder: str  # the models that encode its texts or images, or a user's note
    live_version: int  # 0 if nothing is trained yet
    class_count: int
    train_count: int
    test_count: int
    unlabeled_count: int
    create_time: datetime
    sample_encoder_digest: str = ""  # empty unless the server holds an encoder for its samples
    description_encoder_digest: str = ""  # the same, for its descriptions
    discard_content: bool = False  # whether it keeps only the vectors of texts, images and descriptions
    guarded: bool = False  # whether its guards are on
    traffic_sample_size: int = 0  # the most rows of its live traffic that it keeps as unlabelled samples


@dataclass(frozen=True, kw_only=True)
class Encoder:
    """A model that the server runs, to turn texts or images into vectors."""

    id: int
    kind: str  # text, image or image-text
    model: str  # what a classifier calls it: its name on the hub, or a name that begins with `upload:`
    state: str  # preparing, ready or failed
    digest: str
    width: int  # the number of values in its vectors
    error: str
    waiting_reason: str  # why it waits for a worker, in words that may change


@dataclass(frozen=True, kw_only=True)
class Class:
    """One class. It is seen if the model trained on its samples or, before any training, if it has some to train on."""

    id: int
    name: str
    seen: bool
    prototype: list[float]  # empty unless asked for
    descriptions: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class FormerName:
    """A name that no class has now, but one had."""

    name: str
    current_name: str  # a class, "(none of these)", or empty if its class was removed
    merged: bool  # whether its class was merged into that one, and not just renamed


@dataclass(frozen=True, kw_only=True)
class ClassOutlook:
    """How hard an unseen class is likely to be, judged from the prototypes alone."""

    name: str
    score: float  # lower is harder
    hard: bool
    confusers: list[str]  # the classes that it is likeliest to be mistaken for
    duplicate_of: str  # a class whose prototype points the same way, or empty


@dataclass(frozen=True, kw_only=True)
class TakenShare:
    """What the class `name` loses to the class `taken_by`."""

    name: str
    taken_by: str
    taken: int
    rows: int  # of the losing class, that were checked
    share: float  # from 0 to 1


@dataclass(frozen=True, kw_only=True)
class TakenRows:
    """The stored samples of other classes that new or changed classes take. Only some samples are checked."""

    rows: int  # that were checked
    class_count: int  # of the classes that those belong to
    shares: list[TakenShare]  # largest first


@dataclass(frozen=True, kw_only=True)
class Registration:
    """The result of registering classes."""

    ids: dict[str, int]  # by class name
    version: int  # 0 if nothing is trained yet
    outlooks: list[ClassOutlook]
    warnings: list[str] = field(default_factory=list)  # what the encoder could not read, and large shares taken
    taken: TakenRows | None = None  # None if nothing is trained yet


@dataclass(frozen=True, kw_only=True)
class ClassUpdate:
    """The result of changing classes."""

    version: int  # 0 if nothing is trained yet
    outlooks: list[ClassOutlook]  # one for each unseen class that got a prototype
    notes: list[str]  # what waits for the next training
    warnings: list[str] = field(default_factory=list)  # what the encoder could not read, and large shares taken
    taken: TakenRows | None = None  # None unless a prototype or examples counted at once


@dataclass(frozen=True, kw_only=True)
class Sample:
    """A stored sample, without its features."""

    id: str
    split: str  # train, test or unlabeled
    label: str  # empty if it has none
    class_removed: bool  # whether its label is no class: a removed one, or "(none of these)"
    none_of_these: bool = False  # whether it is labelled as fitting no class
    is_correction: bool = field(default=False, compare=False)  # whether its label was given as a correction
    text: str = ""  # empty unless asked for, and kept
    image: bytes | None = field(default=None, repr=False)  # a JPEG of bounded size; None unless asked for, and kept


class UploadCount(int):
    """The number of samples that an upload stored. Its `warnings` say what the encoder could not read."""

    warnings: list[str]

    def __new__(cls, count: int, warnings: Iterable[str] = ()) -> Self:
        self = super().__new__(cls, count)
        self.warnings = list(warnings)
        return self


@dataclass(frozen=True, kw_only=True)
class SampleUpdate:
    """The result of labelling, unlabelling or deleting samples."""

    version: int
    updated_classes: list[str]  # the unseen and scarce classes whose examples changed
    warnings: list[str] = field(default_factory=list)  # which labels were former names, and which rows were skipped
    skipped_ids: list[str] = field(default_factory=list)  # rows that had left the sample of live traffic


@dataclass(frozen=True, kw_only=True)
class Undone:
    """What `undo` took back."""

    kind: str  # import or labelling
    step_time: datetime  # when that was made
    removed_count: int  # of the samples that it had added
    restored_count: int  # of the samples that it had replaced
    relabeled_count: int  # of the samples that have their earlier label again
    removed_classes: list[str]
    version: int  # the live one
    warnings: list[str]  # which model or job has trained on it


@dataclass(frozen=True, kw_only=True)
class Guess:
    """A class that a sample may belong to."""

    name: str
    probability: float


@dataclass(frozen=True, kw_only=True)
class Suggestion:
    """A sample that is worth labelling, or labelling again."""

    id: str
    guess: str  # its likeliest class
    probability: float
    guesses: list[Guess] = field(default_factory=list, hash=False)  # its few likeliest classes, in order
    label: str = ""  # the one that it has now, if any
    text: str = ""  # empty unless asked for, and kept
    image: bytes | None = field(default=None, repr=False)  # a JPEG; None unless asked for, and kept


@dataclass(frozen=True, kw_only=True)
class Shortlist:
    """The samples that a version finds most worth labelling."""

    version: int
    suggestions: list[Suggestion]  # most valuable first


@dataclass(frozen=True, kw_only=True)
class WrongLabels:
    """The labels that are likely wrong."""

    suggestions: list[Suggestion]  # likeliest first; each one's `guess` is the likelier label
    total_count: int  # of the labels that look wrong
    checked_count: int


@dataclass(frozen=True, kw_only=True)
class Mistake:
    """A test sample that a version gets wrong."""

    id: str
    label: str
    guess: str  # the class that it was given
    probability: float
    text: str  # empty unless it was kept
    image: bytes | None = field(repr=False)  # a JPEG, if it was kept


@dataclass(frozen=True, kw_only=True)
class Group:
    """Samples without a class that are like each other."""

    ids: list[str]  # the most typical first
    terms: list[str]  # the words that set its texts apart; empty without texts
    examples: list[Sample]  # with their texts or images
    nearest_class: str  # the class that most of them are given
    splits: bool  # whether it looks like a part of `nearest_class`, rather than like no class
    score: float  # from 0 to 1; higher is likelier to be a new class


@dataclass(frozen=True, kw_only=True)
class Discovery:
    """The groups that may be new classes."""

    version: int
    groups: list[Group]  # likeliest first
    checked_count: int  # of the samples without a class


@dataclass(frozen=True, kw_only=True)
class Acceptance:
    """The result of making a group a class."""

    version: int  # 0 if nothing is trained yet
    warnings: list[str]  # what the encoder could not read, and large shares taken from other classes


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How a model is trained."""

    method: str
    preset: str
    settings: dict[str, Any]
    seed: int
    pool: str
    from_version: int


@dataclass(frozen=True, kw_only=True)
class Job:
    """One training run."""

    id: int
    classifier: str
    recipe: Recipe
    state: str  # queued, running, succeeded, failed or cancelled
    fraction: float  # how much is done, from 0 to 1
    attempts: int
    error: str
    version: int  # 0 until it succeeds
    create_time: datetime
    start_time: datetime | None
    end_time: datetime | None
    unpromoted: bool
    # These have defaults, so that a program which builds a Job without them keeps working.
    needs_gpu: bool = False
    waiting_reason: str = ""  # why it waits for a worker, in words that may change
    force: bool = False  # whether its version goes live even if it is clearly worse
    warnings: list[str] = field(default_factory=list)  # only from `submit_job`: the settings that the method ignores


@dataclass(frozen=True, kw_only=True)
class Worker:
    """A process that runs training jobs."""

    id: str
    host: str
    device: str
    alive: bool
    job_id: int  # 0 if it is free
    classifier: str
    memory: int = 0  # the bytes that it can give a job


@dataclass(frozen=True, kw_only=True)
class Progress:
    """One step of a training job."""

    stage: str
    step: int
    steps: int
    fraction: float
    losses: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class ClassAccuracy:
    """One class's accuracy on its test samples, in percent."""

    name: str
    seen: bool
    rows: int
    accuracy: float  # its recall: the share of its rows that are right, picking among all classes
    unseen_accuracy: float | None  # picking among the unseen classes
    mistakes: dict[str, int]  # how many rows each other class took; empty unless asked for
    unseen_mistakes: dict[str, int]  # the same, picking among the unseen classes
    precision: float | None = None  # of the rows given this class, the share that are its own; None if it got none


@dataclass(frozen=True, kw_only=True)
class Metrics:
    """How often a model is right, in percent. T1, U and S are means over classes. A figure is None without its rows."""

    t1: float | None  # unseen classes, picking among the unseen
    u: float | None  # unseen classes, picking among all
    s: float | None  # seen classes, picking among all
    h: float | None  # the harmonic mean of U and S
    classes: list[ClassAccuracy]  # empty in a list of versions
    accuracy: float | None = None  # the share of all rows that are right, picking among all classes
    rows: int = 0  # that `accuracy` rests on
    chance: float | None = None  # the accuracy of the same answers, dealt to the rows at random
    beats_chance: bool | None = None  # whether `accuracy` is above that by more than luck explains
    trained_rows: int = 0  # how many of `rows` the version has also learned from, which flatter it


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """A version's accuracy on the current test samples."""

    version: int
    metrics: Metrics


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """One model that the method `auto` tried."""

    name: str
    settings: dict[str, Any]
    t1: float  # on held-out seen classes
    weight: float  # its share of the final model, from 0 to 1


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """The training samples of a model."""

    rows: int
    class_count: int  # of the classes that had any
    digest: str  # the same only if the samples had the same features and classes


@dataclass(frozen=True, kw_only=True)
class DataChange:
    """How many of the samples that two versions learned from differ."""

    added: int
    removed: int
    relabeled: int
    unchanged: int


@dataclass(frozen=True, kw_only=True)
class ClassLoss:
    """A class on which the new version does worse. Accuracy is in percent."""

    name: str
    rows: int
    old_accuracy: float
    new_accuracy: float
    taken_by: str  # the class that took most of the rows that it lost


@dataclass(frozen=True, kw_only=True)
class HeadToHead:
    """Two versions scored on the same rows. Accuracy is in percent."""

    old_version: int
    source: str  # the rows: test, held-out (by each training, of those that both had) or training (learned by both)
    rows: int
    old_accuracy: float
    new_accuracy: float
    clearly_worse: bool  # whether the new one is, by enough to matter and by more than luck explains
    suffered: list[ClassLoss]  # worst first


@dataclass(frozen=True, kw_only=True)
class Routing:
    """The threshold below which a version rejects a row. Shares are from 0 to 1."""

    precision: float  # that was asked for
    threshold: float  # on the probability of a row's best class
    source: str  # the rows that chose it: test, or held-out from training; empty if it is an earlier model's
    rows: int
    coverage: float  # the share of those rows that it keeps
    warning: str  # why it may not reach the precision; usually empty


@dataclass(frozen=True, kw_only=True)
class CurvePoint:
    """What one threshold does to the held-out rows."""

    threshold: float
    precision: float  # of the rows kept, the share that are right
    coverage: float  # the share of the rows that are kept


@dataclass(frozen=True, kw_only=True)
class PrecisionCurve:
    """Precision against coverage, on held-out rows."""

    source: str  # test, or held-out from training
    rows: int
    points: list[CurvePoint]  # from the highest threshold to the lowest
    notes: list[str]  # what the rows cannot show


@dataclass(frozen=True, kw_only=True)
class RoutingReport:
    """How a version routes, and how else it could."""

    version: int
    routing: Routing | None  # None if routing is off
    curve: PrecisionCurve | None  # None without held-out rows
    current: CurvePoint | None  # where the threshold lies on the curve


@dataclass(frozen=True, kw_only=True)
class Version:
    """A trained model with one state of the classes."""

    number: int
    live: bool
    job_id: int
    recipe: Recipe
    class_count: int
    unseen_count: int
    metrics: Metrics | None  # None without test samples, or after a change of classes; use `evaluate`
    notes: list[str]
    create_time: datetime
    expected_metrics: Metrics | None  # estimated on held-out training samples
    candidates: list[Candidate]  # empty in a list of versions
    cause: str  # what made it, in words for people
    tuned: bool = False  # whether it has an encoder of its own, from `+tune`, and so takes no vectors
    training_set: TrainingSet | None = None  # None if an earlier release trained it
    against_live: HeadToHead | None = None  # its model against the one that was live when its job ended
    held_back: bool = False  # whether the guards kept it from going live, as clearly worse
    routing: Routing | None = None  # None if routing is off


@dataclass(frozen=True, kw_only=True)
class Rollback:
    """The result of going back to an earlier version."""

    version: int  # the number of the new version
    dropped_classes: list[str]
    restored_classes: list[str]
    warnings: list[str] = field(default_factory=list)  # which of those are back without their samples


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """How the version `new` differs from `old`. A class that is in both has its name in `new`."""

    old: Version
    new: Version
    old_metrics: Metrics | None  # on the current test samples
    new_metrics: Metrics | None
    added_classes: list[str]
    removed_classes: list[str]
    renamed_classes: dict[str, str]  # from the old name to the new
    changed_prototypes: list[str]
    changed_settings: dict[str, tuple[Any, Any]]  # the old and new value of each setting, or field of the recipe
    data_change: DataChange | None = None  # None from a server of an earlier release
    head_to_head: HeadToHead | None = None  # None if no rows can judge the two


@dataclass(frozen=True, kw_only=True)
class RankedClass:
    """One class's place in a ranking by hardness."""

    name: str
    score: float  # lower is harder
    hard: bool
    confusers: list[str]  # empty in a ranking from training


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """Unseen classes in order of hardness."""

    metric: str
    classes: list[RankedClass]  # hardest first
    round: int  # the round of HarST that used it, or 0


@dataclass(frozen=True, kw_only=True)
class Hardness:
    """A version's rankings of its unseen classes."""

    version: int
    ranking: Ranking
    training_rankings: list[Ranking]  # those that training used


@dataclass(frozen=True, kw_only=True, eq=False)
class Classification:
    """The likeliest classes of each row. A rejected row keeps its labels, so read `rejected` first."""

    labels: NDArray[np.object_]  # rows x k class names, best first
    probabilities: NDArray[np.float32]  # rows x k
    version: int
    rejected: NDArray[np.bool_]  # the rows that are "none of these", or too unsure to route
    warnings: list[str] = field(default_factory=list)  # what the encoder could not read
    may_reject: bool = False  # False if neither the call nor the version has a way to reject rows
    corrected: NDArray[np.bool_] | None = None  # the rows that a correction decided; None if there are none


@dataclass(frozen=True, kw_only=True)
class Corrected:
    """What a correction stored."""

    ids: list[str]  # for each row, the sample that holds it
    version: int  # the live one, or 0
    warnings: list[str]  # what the encoder could not read, and which labels were former names


@dataclass(frozen=True, kw_only=True)
class ImportSummary:
    """What an import read from the files, and stored."""

    classifier: str
    feature_width: int
    prototype_width: int
    seen_classes: int
    unseen_classes: int
    train_rows: int
    test_seen_rows: int
    test_unseen_rows: int
    notes: list[str]  # remarks and warnings, in words for people
    unlabeled_rows: int = 0
    none_of_these_rows: int = 0
    added_rows: int = 0  # the rows that replace no sample
    replaced_rows: int = 0
    relabeled_rows: int = 0  # those of the replaced whose label changes
    added_classes: list[str] = field(default_factory=list)
    resolved_names: dict[str, str] = field(default_factory=dict)  # the current name, for each former one in the files
