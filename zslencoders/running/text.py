"""Runs the text half of an encoder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zslapi.limits import MOST_TOKENS_A_TEXT
from zslencoders.choice import MULTILINGUAL_MODEL
from zslencoders.description import TOKENIZER_FILE, TextDescription
from zslencoders.flags import CUT_SHORT, UNKNOWN_SCRIPT, Encoded
from zslencoders.running.sessions import open_graph
from zslencoders.running.tokens import TextReader, load_tokenizer

_TOKENS_A_RUN = 256  # more would no longer fit in a core's cache
_MOST_PADDING = 64  # tokens in a run; attending to more costs as much as another run
_CHARACTERS_A_BLOCK = 30_000  # tokenised at once, which bounds the memory that a call takes
_TOKENIZER_GROWTH = 30  # its size in memory, over that of its file
_RIDGE = 0.3  # of a long text's pooling: the larger, the nearer it is to a plain mean


class TextEncoder:
    def __init__(self, folder: Path, description: TextDescription, width: int, device: str, threads: int) -> None:
        self.description = description
        self._width = width
        tokenizer = load_tokenizer(folder)
        self.tokenizer_bytes = _TOKENIZER_GROWTH * (folder / TOKENIZER_FILE).stat().st_size
        self.samples = TextReader(tokenizer, description, description.sample_prefix)
        self.descriptions = TextReader(tokenizer, description, description.description_prefix)
        self._session = open_graph(folder, "text", device, threads)
        most = MOST_TOKENS_A_TEXT if description.reads_windows else description.window
        cure = f"a multilingual one, such as {MULTILINGUAL_MODEL}" if description.scripts else "one that knows it"
        self.warnings = {
            CUT_SHORT: f"the encoder left the end of {{items}} unread, past {most:,} tokens; shorten or split them",
            UNKNOWN_SCRIPT: f"the encoder cannot read the script of {{items}}, so their vectors mean little; "
            f"use {cure}",
        }

    def encode(self, texts: Sequence[str], reader: TextReader) -> Encoded:
        vectors, flags = np.empty((len(texts), self._width), np.float32), np.empty(len(texts), np.uint8)
        for block in _blocks(texts):
            readings = reader.read(texts[block])
            flags[block] = [reading.flags for reading in readings]
            encoded = self.run([piece for reading in readings for piece in reading.pieces])
            if len(encoded) > len(readings):
                ends = np.cumsum([len(reading.pieces) for reading in readings])
                encoded = np.stack([_combined(pieces) for pieces in np.split(encoded, ends[:-1])])
            vectors[block] = encoded
        return Encoded(vectors, flags)

    def run(self, pieces: list[list[int]]) -> NDArray[np.float32]:
        """Return a vector for each list of token ids."""
        if (pad := self.description.pad_id) is not None:
            pieces = [ids + [pad] * (self.description.window - len(ids)) for ids in pieces]
        vectors = np.empty((len(pieces), self._width), np.float32)
        lengths = list(map(len, pieces))
        most_tokens = 0 if self.description.runs_alone else _TOKENS_A_RUN
        for rows in runs_of(lengths, most_tokens, _MOST_PADDING if self.description.packs_rows else 0):
            longest = lengths[rows[-1]]
            ids = np.array([pieces[row] + [-1] * (longest - lengths[row]) for row in rows], np.int64)
            vectors[rows] = self._session.run(["vectors"], {"input_ids": ids})[0]
        return vectors


def _blocks(texts: Sequence[str]) -> Iterator[slice]:
    start = size = 0
    for end, text in enumerate(texts, 1):
        size += len(text)
        if size >= _CHARACTERS_A_BLOCK or end == len(texts):
            yield slice(start, end)
            start, size = end, 0


def runs_of(lengths: list[int], most_tokens: int, most_padding: int) -> Iterator[list[int]]:
    """Group rows of like length, each group from its shortest to its longest."""
    rows: list[int] = []
    tokens = 0
    for row in sorted(range(len(lengths)), key=lengths.__getitem__):
        if rows and (tokens + lengths[row] > most_tokens or lengths[row] * len(rows) - tokens > most_padding):
            yield rows
            rows, tokens = [], 0
        rows.append(row)
        tokens += lengths[row]
    yield rows


def _combined(pieces: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the vector that is as nearly as possible equally similar to every piece of a text, at their mean length.

    In a mean, what a text says many times drowns what it says once. This is generalised max pooling (Murray and
    Perronnin, 2014, https://arxiv.org/abs/1406.0312).
    """
    if len(pieces) == 1:
        return pieces[0]
    lengths = np.linalg.norm(pieces, axis=1, keepdims=True)
    units = pieces / np.maximum(lengths, 1e-12).astype(np.float64)
    count, width = units.shape
    if count <= width:  # the two forms are equal, so solve the smaller
        pooled = np.linalg.solve(units @ units.T + _RIDGE * np.eye(count), np.ones(count)) @ units
    else:
        pooled = np.linalg.solve(units.T @ units + _RIDGE * np.eye(width), units.sum(0))
    return (pooled * lengths.mean() / max(float(np.linalg.norm(pooled)), 1e-12)).astype(np.float32)
