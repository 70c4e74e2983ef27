"""The texts that tuning needs, beside the vectors of a `TrainingData`, and how a tuned encoder reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zslencoders.description import Description
from zslencoders.encoder import Encoder, prototype_of
from zslencoders.tuning import why_not_tunable
from zslengine.arrays import Floats
from zslengine.data import TrainingData
from zslengine.errors import InvalidInputError, NotPossibleError
from zslengine.monitor import Monitor

_TEXTS_A_BLOCK = 256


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


class Reader:
    """It runs the saved encoder, and not the network that was trained, so that training meets what serving will."""

    def __init__(self, folder: Path, threads: int) -> None:
        self._encoder = Encoder(folder, threads=threads)

    def rows(self, texts: Sequence[str], monitor: Monitor) -> Floats:
        vectors = np.empty((len(texts), self._encoder.width), np.float32)
        for start in range(0, len(texts), _TEXTS_A_BLOCK):
            end = min(start + _TEXTS_A_BLOCK, len(texts))
            vectors[start:end] = self._encoder.encode_texts(texts[start:end]).vectors
            monitor.report(end, len(texts))
        return vectors

    def prototypes(self, descriptions: Sequence[Sequence[str]], monitor: Monitor) -> Floats:
        prototypes = []
        for texts in descriptions:
            monitor.stop_if_cancelled()
            prototypes.append(prototype_of(self._encoder.encode_descriptions(texts).vectors))
        return np.stack(prototypes)
