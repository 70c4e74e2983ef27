"""An image model from `transformers`. Only safetensors are loaded, and none of a model's own code is run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslclient.embedding.hub import check_extra, loading
from zslclient.errors import ZslError
from zslclient.files.errors import parsing

DEFAULT_MODEL = "microsoft/resnet-50"


class ImageEncoder:
    """Encodes an image as the output of the model's last pooled layer."""

    block_size = 8

    def __init__(self, model: str) -> None:
        check_extra("image", "transformers", "torch", "PIL")
        with loading(model, "safetensors weights and an image processor"):
            import transformers
            from PIL import Image

            transformers.logging.set_verbosity_error()
            transformers.logging.disable_progress_bar()
            self._prepare = transformers.AutoImageProcessor.from_pretrained(model, trust_remote_code=False)
            self._network, report = transformers.AutoModel.from_pretrained(
                model, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
            self._network.requires_grad_(False)
            # A layer that the file lacks gets random weights, which would differ from one command to the next.
            self._has_pooler = not any("pooler" in key for key in report["missing_keys"])
            self.width = self._run([self._pixels(Image.new("RGB", (8, 8)))]).shape[1]

    def __call__(self, paths: Sequence[str]) -> NDArray[np.float32]:
        return self._run(list(map(self._read, paths)))

    def _read(self, path: str) -> Any:
        from PIL import Image, ImageOps

        with parsing(f"{path}: this is not a whole image, or is too large; replace it, or take it away"):
            with Image.open(path) as image:
                upright = ImageOps.exif_transpose(image)
            if upright.mode in ("I", "F"):
                raise ZslError(f"{path}: its pixels have 32 bits, and so no agreed range; save it with 8 or 16")
            if upright.mode.startswith("I;16"):  # converting would clip it to white
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            upright = upright.convert("RGBA")
            return self._pixels(Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB"))

    def _pixels(self, image: Any) -> Any:
        return self._prepare(image, return_tensors="pt")["pixel_values"]

    def _run(self, images: list[Any]) -> NDArray[np.float32]:
        batch = images[0].new_tensor(np.concatenate(images))
        output = self._network(pixel_values=batch)
        return (output.pooler_output if self._has_pooler else output.last_hidden_state[:, 0]).flatten(1).numpy()
