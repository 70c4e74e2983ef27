"""Runs the image half of an encoder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from zslencoders.description import ImageDescription
from zslencoders.flags import DOUBTFUL_DEPTH, Encoded
from zslencoders.pictures import decode
from zslencoders.running.sessions import open_graph

_IMAGES_A_GPU_RUN = 16  # a CPU gains nothing from a batch, since one image already fills its caches
_DRAFT_MARGIN = 2  # a JPEG's quick scaling is coarse, so the model's own filter does the last halving
_MOST_SCALED_PIXELS = 4_000_000


class ImageEncoder:
    def __init__(self, folder: Path, description: ImageDescription, width: int, device: str, threads: int) -> None:
        self.description = description
        self._width = width
        self._session = open_graph(folder, "image", device, threads)
        self._step = 1 if device == "cpu" else _IMAGES_A_GPU_RUN
        side = description.short_side or max(description.scaled_size or description.size)
        self._least_side = None if description.decodes_plainly else _DRAFT_MARGIN * side
        guess = "left dark" if description.decodes_plainly else "brightened by a guess"
        self.warnings = {
            DOUBTFUL_DEPTH: f"the pixels of {{items}} have 16 bits but use at most 14, so they were {guess}; "
            "save them with 8 bits, or scale them to the full range"
        }

    def encode(self, files: Sequence[bytes], field: str, first_row: int) -> Encoded:
        vectors, flags = np.empty((len(files), self._width), np.float32), np.zeros(len(files), np.uint8)
        guess_depth = not self.description.decodes_plainly
        for start in range(0, len(files), self._step):
            batch = []
            for row, file in enumerate(files[start : start + self._step], start):
                picture = decode(
                    file, f"{field}[{first_row + row}]", least_side=self._least_side, guess_depth=guess_depth
                )
                flags[row] = DOUBTFUL_DEPTH if picture.doubtful_depth else 0
                batch.append(pixels_of(picture.image, self.description))
            vectors[start : start + self._step] = self._session.run(None, {"pixels": np.stack(batch)})[0]
        return Encoded(vectors, flags)


def pixels_of(image: Image.Image, description: ImageDescription) -> NDArray[np.uint8]:
    """Scale an RGB picture, and keep its centre. The result is height x width x 3."""
    if side := description.short_side:
        scaled = (side * image.width // min(image.size), side * image.height // min(image.size))
    else:
        scaled = description.scaled_size or description.size
    (width, height), resample = description.size, Image.Resampling[description.filter.upper()]
    left, top = (scaled[0] - width) // 2, (scaled[1] - height) // 2
    if scaled[0] * scaled[1] <= _MOST_SCALED_PIXELS:
        return np.asarray(image.resize(scaled, resample).crop((left, top, left + width, top + height)))
    # A thin strip would grow to gigabytes. Scaling its centre alone gives the same pixels but for rounding.
    (old_x, old_y), (new_x, new_y) = image.size, scaled
    box = (left * old_x / new_x, top * old_y / new_y, (left + width) * old_x / new_x, (top + height) * old_y / new_y)
    return np.asarray(image.resize(description.size, resample, box))
