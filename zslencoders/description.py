"""`encoder.json`, which says how to use the other files of a prepared encoder.

It is a stored format. A new field needs a default that keeps older files meaning what they meant.
"""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from zslencoders.errors import PreparationError

FORMAT = 1
DESCRIPTION_FILE = "encoder.json"
TOKENIZER_FILE = "tokenizer.json"


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class TextDescription(Part):
    """How a text becomes the `input_ids` of the graph `text`, which returns finished vectors."""

    window: int  # the most tokens that the model reads at once, special ones included
    reads_windows: bool = True  # if not, a longer text is cut short
    packs_rows: bool = False  # the graph takes rows of several lengths, padded with -1
    runs_alone: bool = False  # for a graph in which one row of a batch would affect another
    sample_prefix: str = ""
    description_prefix: str = ""
    pad_id: int | None = None  # for a model that always takes a full window, filled up with this token
    unknown_id: int | None = None
    scripts: tuple[str, ...] = ()  # those that the vocabulary covers, as Unicode names them; empty if there are many


class ImageDescription(Part):
    """How an upright RGB picture becomes the `pixels` of the graph `image`, which returns finished vectors."""

    short_side: int | None = None  # it is scaled until its shorter side has this length,
    scaled_size: tuple[int, int] | None = None  # or else to this width and height
    filter: str  # Pillow's name for the way of scaling, in lower case
    size: tuple[int, int]  # the width and height of the centre, which is kept
    decodes_plainly: bool = False  # as release 0.3.0 did: a large JPEG in full, and 16 bits as the whole range


class Description(Part):
    format: int = FORMAT
    kind: str
    model: str
    width: int
    tuned: bool = False  # it was trained further, so its vectors are no longer the model's
    text: TextDescription | None = None
    image: ImageDescription | None = None

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            description = cls.model_validate_json((folder / DESCRIPTION_FILE).read_bytes())
        except OSError:
            raise PreparationError(f"{folder} has no {DESCRIPTION_FILE}; give a prepared encoder's folder") from None
        except ValidationError:
            description = None
        if description is None or description.format > FORMAT:
            raise PreparationError("this encoder is damaged, or was prepared by a later release; upgrade zslengine")
        return description

    def write(self, folder: Path) -> None:
        (folder / DESCRIPTION_FILE).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
