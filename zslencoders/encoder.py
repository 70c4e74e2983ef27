"""A prepared encoder, loaded and ready to run."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from zslencoders.choice import name_as_text
from zslencoders.digests import digest_of
from zslencoders.errors import EncoderError
from zslencoders.extras import check_extra
from zslencoders.flags import Encoded, warnings_for

if TYPE_CHECKING:
    from zslencoders.running.image import ImageEncoder
    from zslencoders.running.text import TextEncoder

__all__ = ["Encoded", "Encoder", "digest_of", "prototype_of"]


class Encoder:
    """Safe to share between threads. A call runs on its caller's thread, and the runtime releases the GIL."""

    def __init__(self, folder: Path, device: str = "cpu", threads: int = 1) -> None:
        """The folder may be deleted once this returns. With 0 threads, a call uses every core."""
        check_extra("text", "running an encoder", "onnxruntime", "pydantic", "tokenizers")
        from zslencoders.description import Description
        from zslencoders.running.text import TextEncoder

        self.description = description = Description.read(folder)
        self.kind, self.model, self.width = description.kind, description.model, description.width
        self.digest = digest_of(folder)
        self.byte_count = sum(path.stat().st_size for path in folder.iterdir())
        self._text: TextEncoder | None = None
        self._image: ImageEncoder | None = None
        self._warnings: dict[int, str] = {}
        if description.text:
            self._text = TextEncoder(folder, description.text, self.width, device, threads)
            self._warnings |= self._text.warnings
            self.byte_count += self._text.tokenizer_bytes
        if description.image:
            check_extra("image", "encoding images", "PIL")
            from zslencoders.running import image

            self._image = image.ImageEncoder(folder, description.image, self.width, device, threads)
            self._warnings |= self._image.warnings

    def encode_texts(self, texts: Sequence[str]) -> Encoded:
        """Encode samples that `check_texts` has passed. A text's vector never depends on the others."""
        text = self._text_encoder()
        return text.encode(texts, text.samples)

    def encode_descriptions(self, texts: Sequence[str]) -> Encoded:
        """Encode descriptions of classes, as prototypes."""
        text = self._text_encoder()
        return text.encode(texts, text.descriptions)

    def encode_images(self, files: Sequence[bytes], field: str = "images", first_row: int = 0) -> Encoded:
        """Encode the contents of image files. An image's vector never depends on the others."""
        if self._image is None:
            raise EncoderError(f"the encoder {self.kind}:{self.model} takes no images; send texts")
        return self._image.encode(files, field, first_row)

    def name_as_text(self, name: str) -> str:
        return name_as_text(name, self.kind)

    def warnings(self, flags: NDArray[np.uint8], field: str) -> list[str]:
        """One sentence for each kind of flag, with a count and the first index."""
        return warnings_for(flags, field, self._warnings) if flags.any() else []

    def _text_encoder(self) -> "TextEncoder":
        if self._text is None:
            raise EncoderError(f"the encoder {self.kind}:{self.model} takes no texts; send images")
        return self._text


def prototype_of(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Combine a class's descriptions. Their mean is shorter than any one of them, so it gets their length back."""
    mean, length = vectors.mean(axis=0), np.linalg.norm(vectors, axis=1).mean()
    return vectors[0] if len(vectors) == 1 else mean * (length / np.linalg.norm(mean))


def prototypes_of(vectors: NDArray[np.float32], counts: Iterable[int]) -> list[NDArray[np.float32]]:
    """A prototype for each class. `vectors` holds the classes' descriptions in turn, `counts` of them for each."""
    return list(map(prototype_of, np.split(vectors, np.cumsum(list(counts))[:-1])))
