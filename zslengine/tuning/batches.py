"""What each step of tuning reads. A step's batch depends only on the seed and its number, so a run can resume."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zslencoders.running.tokens import TextReader
from zslengine.arrays import Floats, Indexes, random_stream
from zslengine.evaluation.folds import rows_by_class
from zslengine.methods.settings import TuneSettings

Ids = list[int]

_MOST_EPOCHS = 6
_TEXTS_A_CLASS = 80
_TEXTS_IN_ALL = 4800  # a few classes get more each
_STEPS_WANTED = 24
_BATCH_SIZES = (8, 96)
_MOST_DESCRIPTIONS = 200  # in a step
_LONGEST_TEXT, _LONGEST_DESCRIPTION = 128, 64  # tokens


@dataclass(frozen=True)
class Batch:
    descriptions: list[Ids]
    texts: list[Ids]  # the plain ones, and then the mixed ones
    targets: Floats  # texts x descriptions
    rows: Indexes  # of the plain texts, as positions in `Batches.rows`


class Batches:
    """`rows` are those of the given rows that are ever read, and `labels` are their classes."""

    def __init__(
        self,
        texts: Sequence[str],
        descriptions: Sequence[Sequence[str]],
        labels: Indexes,
        rows: Indexes,
        readers: tuple[TextReader, TextReader],
        settings: TuneSettings,
        seed: int,
    ) -> None:
        self._reader, self._description_reader = readers
        self._settings, self._seed = settings, seed
        drawn = rows[_reading_order(labels[rows], settings.epochs, random_stream(seed, "tuning order"))]
        self.rows, order = np.unique(drawn, return_inverse=True)
        self.labels, self._classes = labels[self.rows], np.unique(labels[rows])
        self._steps = np.array_split(order, math.ceil(len(order) / np.clip(len(order) // _STEPS_WANTED, *_BATCH_SIZES)))
        self._texts = [_pieces(self._reader, [texts[row]], _LONGEST_TEXT) for row in self.rows]
        self._descriptions = {
            label: _pieces(self._description_reader, descriptions[label], _LONGEST_DESCRIPTION)
            for label in self._classes
        }

    def __len__(self) -> int:
        return len(self._steps)

    def __getitem__(self, step: int) -> Batch:
        random, rows = random_stream(self._seed, f"tuning step {step}"), self._steps[step]
        labels, texts = self.labels[rows], [_one_of(self._texts[row], random) for row in rows]
        others = random.permutation(np.setdiff1d(self._classes, labels))
        classes = np.append(np.unique(labels), others)[:_MOST_DESCRIPTIONS]
        targets = (labels[:, None] == classes).astype(np.float32)
        pairs = random.integers(len(rows), size=(round(self._settings.mixed_share * len(rows)), 2))
        half = min(self._reader.room, _LONGEST_TEXT) // 2
        mixed = [texts[first][:half] + texts[second][:half] for first, second in pairs]
        return Batch(
            [self._description_reader.framed(_one_of(self._descriptions[label], random)) for label in classes],
            [self._reader.framed(ids) for ids in [*(self._thinned(text, random) for text in texts), *mixed]],
            np.vstack([targets, targets[pairs].mean(axis=1)]),
            rows,
        )

    def examples(self, count: int) -> list[Ids]:
        return [self._reader.framed(pieces[0]) for pieces in self._texts[:: math.ceil(len(self._texts) / count)]]

    def _thinned(self, ids: Ids, random: np.random.Generator) -> Ids:
        draws = random.random(len(ids))
        return [token for token, draw in zip(ids, draws, strict=True) if draw >= self._settings.word_dropout] or ids


def _reading_order(labels: Indexes, epochs: int | None, random: np.random.Generator) -> Indexes:
    """Each class goes round its own rows, and is spread evenly over the run."""
    members = list(rows_by_class(labels).values())
    most = max(_TEXTS_A_CLASS, _TEXTS_IN_ALL // len(members))
    counts = [epochs * len(rows) if epochs else min(_MOST_EPOCHS * len(rows), most) for rows in members]
    drawn = [np.resize(random.permutation(rows), count) for rows, count in zip(members, counts, strict=True)]
    times = [(np.arange(count) + random.uniform(-1, 1, count)) / count for count in counts]
    return np.concatenate(drawn)[np.argsort(np.concatenate(times))]


def _pieces(reader: TextReader, texts: Sequence[str], longest: int) -> list[Ids]:
    """A text that is too long for the encoder is read a sentence at a time, here as anywhere."""
    return [reader.inner(piece)[:longest] for reading in reader.read(texts) for piece in reading.pieces]


def _one_of(pieces: list[Ids], random: np.random.Generator) -> Ids:
    return pieces[random.integers(len(pieces))]
