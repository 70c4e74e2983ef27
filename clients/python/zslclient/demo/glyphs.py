"""The example: recognise a letter in fifteen fonts, given only a tiny picture of it in a sixteenth."""

import json
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from zslclient.errors import ZslError
from zslclient.files.atomic import atomic_write

# No two look the same at a common size, as Latin A and Greek Alpha would, or Cyrillic Sha in its two cases.
LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabdefghijkmnqrtuyÆØÞßðæœŒŁΓΔΘΛΞΠΣΦΨΩαβγδεζηθλμξπστχψωБДЗИЙЛЦЧШЩЪЫЬЭЮЯЂЄЉЊб"
NEW_LETTER = "Ж"

_PROTOTYPE_FONT = "DejaVuSans"
_SAMPLE_FONTS = (
    *(f"DejaVuSans{style}" for style in ("-Bold", "-Oblique", "-BoldOblique")),
    *(f"DejaVuSansMono{style}" for style in ("", "-Bold", "-Oblique", "-BoldOblique")),
    *(f"DejaVuSerif{style}" for style in ("", "-Bold", "-Italic", "-BoldItalic")),
    *(f"STIXGeneral{style}" for style in ("", "Bol", "Italic", "BolIta")),
)
_ROWS_PER_FONT = 4
_CANVAS, _LETTER_SIZE = 48, 38
_MOST_DEGREES, _MOST_SHIFT = 8, 2
_UNSEEN_ONE_IN, _TEST_ONE_IN = 5, 5


@dataclass(frozen=True)
class ExampleFiles:
    pack: Path
    new_class: Path
    new_rows: Path


def write_example(folder: Path) -> ExampleFiles:
    files = ExampleFiles(folder / "glyphs.npz", folder / "new-class.json", folder / "new-rows.npy")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ZslError(f"cannot make {folder}: {error.strerror}; choose another folder") from None
    with atomic_write(files.pack) as file:
        np.savez_compressed(file, allow_pickle=False, **glyph_pack())
    with atomic_write(files.new_class) as file:
        file.write(json.dumps({NEW_LETTER: prototype(NEW_LETTER).tolist()}, ensure_ascii=False).encode())
    with atomic_write(files.new_rows) as file:
        np.save(file, samples(NEW_LETTER))
    return files


def glyph_pack() -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    labels = np.arange(len(LETTERS)).repeat(len(_SAMPLE_FONTS) * _ROWS_PER_FONT)
    unseen = np.isin(labels, random.permutation(len(LETTERS))[::_UNSEEN_ONE_IN])
    tested = np.arange(len(labels)) % _TEST_ONE_IN == 0
    return {
        "features": np.concatenate([samples(letter) for letter in LETTERS]),
        "labels": labels,
        "class_names": np.array(list(LETTERS)),
        "prototypes": np.stack([prototype(letter) for letter in LETTERS]),
        "trainval": np.flatnonzero(~unseen & ~tested),
        "test_seen": np.flatnonzero(~unseen & tested),
        "test_unseen": np.flatnonzero(unseen),
    }


def prototype(letter: str) -> NDArray[np.float32]:
    return _pixels(_picture(letter, _PROTOTYPE_FONT), 8)


def samples(letter: str) -> NDArray[np.float32]:
    random, rows = np.random.default_rng(ord(letter)), []
    for font in _SAMPLE_FONTS:
        picture = _picture(letter, font)
        for _ in range(_ROWS_PER_FONT):
            degrees, shift = random.uniform(-_MOST_DEGREES, _MOST_DEGREES), random.uniform(-_MOST_SHIFT, _MOST_SHIFT, 2)
            rows.append(_pixels(picture.rotate(degrees, Image.Resampling.BILINEAR, translate=tuple(shift)), 16))
    return np.stack(rows)


def _picture(letter: str, font_name: str) -> Image.Image:
    """Draw the letter, centred and scaled to a common size."""
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{font_name}.ttf"), _CANVAS)
    page = Image.new("L", (2 * _CANVAS, 2 * _CANVAS))
    ImageDraw.Draw(page).text((_CANVAS, _CANVAS), letter, fill=255, font=font, anchor="mm")
    ink = page.crop(page.getbbox())
    width, height = (max(round(side * _LETTER_SIZE / max(ink.size)), 1) for side in ink.size)
    picture = Image.new("L", (_CANVAS, _CANVAS))
    picture.paste(ink.resize((width, height)), ((_CANVAS - width) // 2, (_CANVAS - height) // 2))
    return picture


def _pixels(picture: Image.Image, side: int) -> NDArray[np.float32]:
    return np.asarray(picture.resize((side, side), Image.Resampling.BILINEAR), np.float32).ravel() / np.float32(255)
