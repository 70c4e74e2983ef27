"""The texts that tuning needs, beside the vectors of a `TrainingData`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from zslencoders.description import Description
from zslencoders.tuning import why_not_tunable
from zslengine.data import TrainingData
from zslengine.errors import InvalidInputError, NotPossibleError


@dataclass(frozen=True)
class Corpus:
    encoder: Path  # the prepared encoder that made the vectors
    texts: Sequence[str]  # one for each training row
    descriptions: Sequence[Sequence[str]]  # at least one for each class
    pool: Sequence[str] | None = None

    def check(self, data: TrainingData) -> None:
        if reason := why_not_tunable(Description.read(self.encoder)):
            raise NotPossibleError(reason)
        if not data.shared_space:
            raise NotPossibleError(
                "+tune pulls each text towards its class's description, so one encoder must read both; "
                "use the same encoder for them, or leave out +tune"
            )
        counts = {
            "training rows": (len(self.texts), len(data.features)),
            "classes": (sum(map(bool, self.descriptions)), len(data.class_names)),
            "rows of the pool": (len(self.pool or ()), 0 if data.pool is None else len(data.pool)),
        }
        for what, (given, needed) in counts.items():
            if given != needed:
                raise InvalidInputError(f"+tune has texts for {given} of the {needed} {what}; give a text for each")
