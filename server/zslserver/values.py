"""Plain values that every layer shares, from the servicers to the store."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from zslengine.arrays import Floats
from zslengine.checks import check_name


class Split(StrEnum):
    TRAIN = "train"
    TEST = "test"
    UNLABELED = "unlabeled"


# The class id of a sample that is labelled "none of these". No class has it, so what skips the samples of removed
# classes skips these too. They are in the split TRAIN or TEST, and so in no pool.
NO_CLASS = -1


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


OPEN_STATES = (JobState.QUEUED, JobState.RUNNING)


class EncoderState(StrEnum):
    PREPARING = "preparing"
    READY = "ready"
    FAILED = "failed"


class Purpose(StrEnum):
    """What a classifier uses an encoder for."""

    SAMPLES = "samples"
    DESCRIPTIONS = "descriptions"


@dataclass(frozen=True)
class Texts:
    items: Sequence[str]

    def __len__(self) -> int:
        return len(self.items)


@dataclass(frozen=True)
class Images:
    items: Sequence[bytes]  # whole files

    def __len__(self) -> int:
        return len(self.items)


Rows = Floats | Texts | Images


class Role(StrEnum):
    CLASSIFY = "classify"
    ADMIN = "admin"


@dataclass(frozen=True)
class RequestKey:
    """Tells a retry of a write from a new one."""

    request_id: str  # empty if the caller gave none
    fingerprint: bytes  # a digest of the request

    def __post_init__(self) -> None:
        if self.request_id:
            check_name(self.request_id, "request_id")


NO_KEY = RequestKey("", b"")
