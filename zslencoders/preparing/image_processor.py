"""Restates a model's image processor, so that Pillow and the graph can do its work without `transformers`.

Each family of models has a processor class with rules of its own. So what one does is read from its results on made
pictures, and a model is refused unless we get the same results.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import transformers
from numpy.typing import NDArray
from PIL import Image

from zslencoders.description import ImageDescription
from zslencoders.errors import PreparationError
from zslencoders.running.image import pixels_of

_USUAL_CROP_SHARE = 224 / 256


class Processing(NamedTuple):
    """The network's input is `pixels @ colours + black`, with the colours as its second axis."""

    description: ImageDescription
    colours: NDArray[np.float32]
    black: NDArray[np.float32]


def read_processor(source: Path) -> Processing:
    if not any((source / name).exists() for name in ("preprocessor_config.json", "processor_config.json")):
        raise PreparationError("the model has no preprocessor_config.json; give a model of images, with its processor")
    processor = transformers.AutoImageProcessor.from_pretrained(
        source, backend="pil", trust_remote_code=False, local_files_only=True
    )

    def processed(image: Image.Image) -> NDArray[np.float32]:
        return np.moveaxis(np.asarray(processor(image)["pixel_values"][0], np.float32), 0, -1)

    random = np.random.default_rng(0)
    probes = [Image.fromarray(random.integers(0, 256, (*shape, 3), np.uint8)) for shape in ((333, 500), (90, 61))]
    expected = list(map(processed, probes))
    if expected[0].ndim == 3 and expected[0].shape == expected[1].shape:
        height, width, _ = expected[0].shape
        black, *primaries = (
            processed(Image.new("RGB", (width, height), colour))[height // 2, width // 2]
            for colour in ("#000", "#f00", "#0f0", "#00f")
        )
        colours = (np.stack(primaries) - black) / np.float32(255)
        for description in _candidates(processor, (width, height)):
            ours = [pixels_of(probe, description) @ colours + black for probe in probes]
            if np.allclose(ours, expected, rtol=0, atol=np.abs(colours).max() / 10):
                return Processing(description, colours, black)
    raise PreparationError(
        f"the model's {type(processor).__name__.removesuffix('Pil')} does more than scale and crop a picture to one "
        "size and rescale its colours; choose a model with a plainer processor"
    )


def _candidates(processor: Any, size: tuple[int, int]) -> Iterator[ImageDescription]:
    resample = Image.Resampling(Image.Resampling.BILINEAR if processor.resample is None else processor.resample)
    plain = ImageDescription(size=size, filter=resample.name.lower(), scaled_size=size)
    yield plain
    stated = dict(processor.size or {})
    for share in (1, getattr(processor, "crop_pct", None) or _USUAL_CROP_SHARE):
        if stated.get("shortest_edge"):
            yield plain.model_copy(update={"scaled_size": None, "short_side": int(stated["shortest_edge"] / share)})
        elif stated.get("width"):
            yield plain.model_copy(
                update={"scaled_size": (int(stated["width"] / share), int(stated["height"] / share))}
            )
