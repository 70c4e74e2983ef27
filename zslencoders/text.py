"""Runs the text half of an encoder."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslapi.limits import MOST_TOKENS_A_TEXT
from zslencoders.choice import MULTILINGUAL_MODEL
from zslencoders.description import TextDescription
from zslencoders.flags import CUT_SHORT, UNKNOWN_SCRIPT, Encoded
from zslencoders.sessions import open_graph
from zslencoders.tokens import TextReader

_TOKENS_A_RUN = 256
_CHARACTERS_A_BLOCK = 200_000  # tokenised at once, which bounds the memory that a call takes


class TextEncoder:
    def __init__(self, folder: Path, description: TextDescription, width: int, device: str, threads: int) -> None:
        self.description = description
        self._width = width
        self._reader = TextReader(folder, description)
        self._session = open_graph(folder, "text", device, threads)
        most = MOST_TOKENS_A_TEXT if description.reads_windows else description.window
        self.warnings = {
            CUT_SHORT: f"the encoder left the end of {{items}} unread, past {most:,} tokens; shorten or split them",
            UNKNOWN_SCRIPT: "the encoder cannot read the script of {items}, so its answers for them mean little; "
            f"use a multilingual one, such as text:{MULTILINGUAL_MODEL}",
        }

    def encode(self, texts: Sequence[str], prefix: str) -> Encoded:
        vectors, flags = np.empty((len(texts), self._width), np.float32), np.empty(len(texts), np.uint8)
        for block in _blocks(texts):
            readings = self._reader.read(texts[block], prefix)
            flags[block] = [reading.flags for reading in readings]
            encoded = self.run([window for reading in readings for window in reading.windows])
            if len(encoded) > len(readings):
                ends = np.cumsum([len(reading.windows) for reading in readings])
                encoded = np.stack([_combined(windows) for windows in np.split(encoded, ends[:-1])])
            vectors[block] = encoded
        return Encoded(vectors, flags)

    def run(self, windows: list[list[int]]) -> NDArray[np.float32]:
        """Windows of one length run together, so that none is padded for another's sake."""
        if (pad := self.description.pad_id) is not None:
            windows = [ids + [pad] * (self.description.window - len(ids)) for ids in windows]
        rows_by_length = defaultdict(list)
        for row, ids in enumerate(windows):
            rows_by_length[len(ids)].append(row)
        vectors = np.empty((len(windows), self._width), np.float32)
        for length, alike in rows_by_length.items():
            step = max(1, _TOKENS_A_RUN // length)
            for start in range(0, len(alike), step):
                rows = alike[start : start + step]
                vectors[rows] = self._session.run(
                    None, {"input_ids": np.array([windows[row] for row in rows], np.int64)}
                )[0]
        return vectors


def _blocks(texts: Sequence[str]) -> Iterator[slice]:
    start = size = 0
    for end, text in enumerate(texts, 1):
        size += len(text)
        if size >= _CHARACTERS_A_BLOCK or end == len(texts):
            yield slice(start, end)
            start, size = end, 0


def _combined(windows: NDArray[np.float32]) -> NDArray[np.float32]:
    if len(windows) == 1:
        return windows[0]
    mean = windows.mean(0)
    return mean * (np.linalg.norm(windows, axis=1).mean() / np.linalg.norm(mean))
