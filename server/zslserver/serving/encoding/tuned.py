"""The encoders that jobs have tuned. Each belongs to one model, and stays in memory while a version of that does.

Stored features and prototypes are always the classifier's own encoder's, so that any model can be trained or promoted
at any time. A tuned model therefore reads the stored texts again.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from weakref import WeakValueDictionary

from sqlalchemy.orm import Session

from zslencoders.encoder import Encoder, prototypes_of
from zslengine.arrays import Floats
from zslserver.serving.encoding.encoders import ServedEncoder, loaded_from
from zslserver.store.models import tunings
from zslserver.store.models.loading import LoadedModel
from zslserver.store.samples.contents import RowKey
from zslserver.values import Texts

_REMEMBERED_BYTES = 32 << 20


class TunedEncoder(ServedEncoder):
    """It remembers the vectors of stored samples, as far as there is room. A stored sample's text never changes."""

    def __init__(self, encoder: Encoder, device: str, threads: int, remembered: dict[RowKey, Floats]) -> None:
        super().__init__(encoder, device, threads)
        self.remembered, self.most_remembered = remembered, _REMEMBERED_BYTES // (4 * encoder.width)
        self.byte_count += _REMEMBERED_BYTES

    def prototypes(self, descriptions: Sequence[Sequence[str]]) -> list[Floats]:
        """A prototype for each list of descriptions."""
        if not descriptions:
            return []
        vectors = self.for_changes.submit([text for group in descriptions for text in group]).result().vectors
        return [*prototypes_of(vectors, map(len, descriptions))]

    def stored_rows(
        self, keys: Sequence[RowKey], texts_of: Callable[[list[RowKey]], Mapping[RowKey, str]]
    ) -> dict[RowKey, Floats]:
        """The vectors of those of the samples that have a text."""
        found = {key: self.remembered[key] for key in keys if key in self.remembered}
        if texts := texts_of([key for key in keys if key not in found]):
            new = dict(zip(texts, self.start(Texts([*texts.values()]), "texts", 0).result().vectors, strict=True))
            found |= new
            if len(self.remembered) + len(new) <= self.most_remembered:
                self.remembered |= new
        return found


class TunedEncoders:
    def __init__(self, device: str = "cpu", threads: int = 1) -> None:
        self._device, self._threads = device, threads
        self._in_use: WeakValueDictionary[int, TunedEncoder] = WeakValueDictionary()
        self._locks: dict[int, threading.Lock] = defaultdict(threading.Lock)

    def of(self, session: Session, loaded: LoadedModel) -> TunedEncoder | None:
        """Return None for a model that takes the vectors of its classifier's encoder."""
        if not loaded.is_tuned:
            return None
        with self._locks[loaded.model_id]:
            if (tuned := self._in_use.get(loaded.model_id)) is None:
                with tunings.unpacked_encoder(session, loaded.model_id) as folder:
                    encoder = loaded_from(folder, self._device, "the tuned encoder")
                tuned = TunedEncoder(encoder, self._device, self._threads, tunings.vectors(session, loaded.model_id))
                self._in_use[loaded.model_id] = tuned
            return tuned
