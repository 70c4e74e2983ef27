"""A model that is about to be scored on stored samples, whether or not it has a version yet."""

from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy.orm import Session

from zslserver.serving.encoding.tuned import TunedEncoder, TunedEncoders
from zslserver.store.models.loading import LoadedModel

ENOUGH_TEST_ROWS = 200  # with fewer, the training samples are consulted too


class Source(StrEnum):
    TEST = "test"
    HELD_OUT = "held-out"  # training samples, as answered by folds that did not learn from them
    TRAINING = "training"  # as answered by a model that did


@dataclass(frozen=True, eq=False)
class Scored:
    loaded: LoadedModel
    encoder: TunedEncoder | None
    sample_revision: int | None  # that its classes took their examples from

    @classmethod
    def of(cls, session: Session, tuned: TunedEncoders, loaded: LoadedModel, sample_revision: int | None) -> "Scored":
        return cls(loaded, tuned.of(session, loaded), sample_revision)

    def names(self) -> dict[int, str]:
        return dict(zip(self.loaded.class_ids.tolist(), self.loaded.model.classes.names, strict=True))
