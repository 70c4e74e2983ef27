"""Image files to upright RGB pictures, with whatever is transparent laid on white."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from zslapi.limits import LONGEST_SIDE, MOST_PIXELS, STORED_IMAGE_SIDE
from zslencoders.errors import EncoderError, TooLargeError

# Pillow knows many more, and runs another program for some of them.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF")

_STRIP_ROWS = 128
_SENSOR_DEPTHS = (8, 10, 12, 14)  # what cameras write into 16-bit files without scaling it
_PNG_DEPTH_OFFSET = 24


class Picture(NamedTuple):
    image: Image.Image
    doubtful_depth: bool  # a 16-bit file that leaves its top bits unused: either very dark, or of a lower depth


def check_images(files: Sequence[bytes], field: str, first_row: int = 0) -> None:
    """Refuse a file whose header shows another format, or too many pixels."""
    for row, file in enumerate(files, first_row):
        with _opened(file, f"{field}[{row}]"):
            pass


def decode(file: bytes, name: str, *, least_side: int | None = None, guess_depth: bool = True) -> Picture:
    """Read the first frame of an image file. Errors call it `name`.

    A large JPEG is decoded at a fraction of its size, which is much quicker, if both sides stay at `least_side` or
    more. With `guess_depth`, a picture of doubtful depth is brightened to the least depth that holds its values.
    """
    with _opened(file, name) as image:
        depth = _declared_depth(image, file)
        if least_side is not None:
            image.draft(None, (least_side, least_side))
        ImageOps.exif_transpose(image, in_place=True)
        picture = _with_8_bits(image, depth, guess_depth) if depth > 8 else Picture(image, False)
        return picture._replace(image=_on_white(picture.image))


def stored_copy(file: bytes, name: str = "the image") -> bytes:
    """Return the picture as a small JPEG, without metadata such as where it was taken."""
    image = decode(file, name, least_side=STORED_IMAGE_SIDE).image
    image.thumbnail((STORED_IMAGE_SIDE, STORED_IMAGE_SIDE))
    image.info.clear()
    copy = io.BytesIO()
    image.save(copy, "JPEG", quality=90)
    return copy.getvalue()


@contextmanager
def _opened(file: bytes, name: str) -> Iterator[Image.Image]:
    too_large = f"{name} has more than {MOST_PIXELS:,} pixels, or {LONGEST_SIDE:,} on a side; scale it down"
    try:
        # Given a path instead, Pillow maps an uncompressed TIFF into memory, and scrambles one that lies on its side.
        image = Image.open(io.BytesIO(file), formats=FORMATS)
        if image.width * image.height > MOST_PIXELS or max(image.size) > LONGEST_SIDE:
            raise TooLargeError(too_large)
        if image.mode in ("I", "F"):
            raise EncoderError(
                f"{name} has signed or 32-bit pixels, which have no agreed range; save it with 8 or 16 unsigned bits"
            )
        yield image
    except (EncoderError, MemoryError):
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise TooLargeError(too_large) from None
    except UnidentifiedImageError:
        raise EncoderError(
            f"{name} is not a whole image in JPEG, PNG, WebP, BMP, GIF or TIFF; convert it to one of those"
        ) from None
    except Exception:  # Pillow's readers raise many kinds
        raise EncoderError(f"{name} is not a whole image, for it is cut short or damaged; replace it") from None


def _declared_depth(image: Image.Image, file: bytes) -> int:
    """Return the bits of one value. The mode does not tell, since Pillow has none for colour of more than 8."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return max(image.tag_v2.get(ExifTags.Base.BitsPerSample, (1,)))
    return file[_PNG_DEPTH_OFFSET] if image.format == "PNG" else 8


def _with_8_bits(image: Image.Image, depth: int, guess_depth: bool) -> Picture:
    if not image.mode.startswith("I;16"):
        return _colour_with_8_bits(image, guess_depth)
    values = np.asarray(image)
    used = _least_depth(int(values.max())) if depth == 16 and values.any() else depth
    grey = (values >> ((used if guess_depth else depth) - 8)).astype(np.uint8)
    if (
        isinstance(image, TiffImagePlugin.TiffImageFile)
        and image.tag_v2.get(ExifTags.Base.PhotometricInterpretation) == 0
    ):
        grey = ~grey  # zero is white, which Pillow allows for only up to 8 bits
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Picture(Image.fromarray(grey), used < depth)


def _colour_with_8_bits(image: Image.Image, guess_depth: bool) -> Picture:
    """Pillow has kept the high byte of each value, so a picture of a lower depth has lost its finer shades."""
    bands = dict(zip(image.getbands(), image.split(), strict=True))
    highest = {name: int(np.asarray(band).max()) << 8 for name, band in bands.items()}
    used = _least_depth(max(value for name, value in highest.items() if name != "A"))
    if guess_depth and 8 < used < 16:
        top = (1 << (used - 8)) - 1
        shades = [min(255, value * 255 // top) for value in range(256)]
        # Some programs give alpha the full range all the same.
        scaled = [band if highest[name] >> used else band.point(shades) for name, band in bands.items()]
        image = Image.merge(image.mode, scaled)
    return Picture(image, used < 16)


def _least_depth(highest: int) -> int:
    return next((depth for depth in _SENSOR_DEPTHS if highest < 1 << depth), 16)


def _on_white(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        image.load()
        return image if image.mode == "RGB" else image.convert("RGB")
    result = Image.new("RGB", image.size)
    for top in range(0, image.height, _STRIP_ROWS):  # done whole, it would hold four copies of a large picture
        strip = image.crop((0, top, image.width, min(top + _STRIP_ROWS, image.height))).convert("RGBA")
        result.paste(Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip), (0, top))
    return result
