"""Image files of every format, mode, orientation and depth become the picture that a viewer shows."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from zslencoders.errors import EncoderError, TooLargeError
from zslencoders.pictures import check_images, decode, stored_copy

# Blocks of 16 pixels, which JPEG keeps well. No two turns or mirror images of it are alike.
GREY = np.kron(np.array([[40, 230, 90], [180, 130, 60]], np.uint8), np.ones((16, 16), np.uint8))
COLOUR = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]])
# What a camera stores for each orientation, from the EXIF standard's table of where row 0 and column 0 lie.
AS_STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.T,
    6: lambda a: a[:, ::-1].T,
    7: lambda a: a[::-1, ::-1].T,
    8: lambda a: a[::-1].T,
}


def saved(image, format, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, format, **options)
    return file.getvalue()


def png(width, height, depth, colour_type, rows=b""):
    """Pillow cannot write 16-bit colour, nor a header without its pixels."""

    def chunk(tag, body):
        return struct.pack(">I", len(body)) + tag + body + struct.pack(">I", zlib.crc32(tag + body))

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def deep_png(values):
    height, width, bands = values.shape
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    return png(width, height, 16, {2: 4, 3: 2, 4: 6}[bands], rows)


def distance(image, expected):
    assert image.mode == "RGB"
    assert image.size == expected.shape[1::-1]
    return np.abs(np.asarray(image, int) - np.atleast_3d(expected)).max()


@pytest.mark.parametrize(
    ("format", "options", "modes"),
    [
        ("TIFF", {}, ["L", "P", "LA", "RGB", "RGBA", "CMYK", "I;16", "I;16B"]),
        ("TIFF", {"compression": "tiff_lzw"}, ["L", "P", "RGB", "RGBA", "CMYK", "I;16"]),
        ("JPEG", {"quality": 95}, ["L", "RGB", "CMYK"]),
        ("PNG", {}, ["L", "P", "LA", "RGB", "RGBA", "I;16"]),
        ("WEBP", {"lossless": True}, ["RGB", "RGBA"]),
    ],
)
def test_every_mode_in_every_orientation_comes_out_upright(format, options, modes):
    for orientation, turn in AS_STORED.items():
        tags = Image.Exif()
        tags[ExifTags.Base.Orientation] = orientation
        for mode in modes:
            if mode.startswith("I;16"):
                image = Image.fromarray((turn(GREY).astype(int) * 257).astype(">u2" if mode == "I;16B" else "<u2"))
            else:
                image = Image.fromarray(turn(GREY)).convert(mode)
            picture = decode(saved(image, format, exif=tags, **options), "it")
            assert distance(picture.image, GREY) <= 2, (orientation, mode)
            assert not picture.doubtful_depth


@pytest.mark.parametrize("format", ["PNG", "GIF", "WEBP", "TIFF"])
def test_what_is_transparent_is_white(format):
    alpha = np.where(GREY == 40, 0, 255).astype(np.uint8)
    file = saved(np.dstack([COLOUR, alpha]), format, lossless=True)
    assert distance(decode(file, "it").image, np.where(alpha[..., None], COLOUR, 255)) == 0


def test_transparency_and_white_as_zero_with_16_bits():
    deep = GREY.astype(np.uint16) * 257
    assert distance(decode(saved(deep, "PNG", transparency=40 * 257), "it").image, np.where(GREY == 40, 255, GREY)) == 0
    inverted = saved(~deep, "TIFF", tiffinfo={ExifTags.Base.PhotometricInterpretation: 0})
    assert distance(decode(inverted, "it").image, GREY) == 0


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
@pytest.mark.parametrize("depth", [8, 10, 12, 14, 16])
def test_grey_of_a_lower_depth_in_a_16_bit_file(format, depth):
    file = saved(GREY.astype(np.uint16) << (depth - 8), format)
    guessed, literal = decode(file, "it"), decode(file, "it", guess_depth=False)
    assert distance(guessed.image, GREY) == 0
    assert distance(literal.image, GREY.astype(int) >> (16 - depth)) == 0
    assert guessed.doubtful_depth == literal.doubtful_depth == (depth < 16)


@pytest.mark.parametrize("depth", [10, 12, 14, 16])
def test_colour_of_a_lower_depth_in_a_16_bit_file(depth):
    colour, grey = COLOUR.astype(int) << (depth - 8), GREY.astype(int) << (depth - 8)
    cases = [(colour, COLOUR)]
    for opaque in (2**depth - 1, 2**16 - 1):
        alpha = np.full(GREY.shape, opaque)
        cases += [(np.dstack([colour, alpha]), COLOUR), (np.dstack([grey, alpha]), GREY)]
    for values, expected in cases:
        picture = decode(deep_png(values), "it")
        assert distance(picture.image, expected) < 2 ** (16 - depth)  # the low byte is lost
        assert picture.doubtful_depth == (depth < 16)


def test_a_dark_8_bit_picture_stays_dark():
    picture = decode(saved(COLOUR // 64, "PNG"), "it")
    assert distance(picture.image, COLOUR // 64) == 0
    assert not picture.doubtful_depth


def test_a_large_jpeg_is_decoded_no_smaller_than_asked():
    file = saved(Image.fromarray(COLOUR).resize((1920, 1280)), "JPEG")
    assert decode(file, "it").image.size == (1920, 1280)
    assert decode(file, "it", least_side=300).image.size == (480, 320)


@pytest.mark.parametrize(
    ("file", "error", "words"),
    [
        (b"", EncoderError, "JPEG, PNG, WebP, BMP, GIF or TIFF"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(64), EncoderError, "convert it"),
        (saved(COLOUR, "PPM"), EncoderError, "convert it"),
        (saved(COLOUR, "EPS"), EncoderError, "convert it"),
        (saved(GREY.astype(np.float32), "TIFF"), EncoderError, "no agreed range"),
        (png(8001, 8000, 8, 0), TooLargeError, "64,000,000 pixels"),
        (png(10_000, 10_000, 8, 0), TooLargeError, "64,000,000 pixels"),
        (png(60_000, 60_000, 8, 0), TooLargeError, "64,000,000 pixels"),
        (png(1, 70_000, 8, 0), TooLargeError, "65,535 on a side"),
    ],
    ids=["empty", "heic", "ppm", "eps", "float", "just too large", "large", "huge", "thin"],
)
def test_the_header_alone_refuses_a_file_by_its_index(file, error, words):
    with pytest.raises(error, match=rf"^images\[11\] .*{words}"):
        check_images([png(8000, 8000, 8, 0), file], "images", first_row=10)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF"])
def test_a_cut_file_is_refused_and_a_damaged_one_raises_nothing_else(format):
    random = np.random.default_rng(0)
    file = saved(random.integers(0, 256, (24, 24, 3), np.uint8), format)
    for length in random.integers(0, len(file) * 0.9, 20):
        with pytest.raises(EncoderError, match=r"^images\[3\] is not a whole image"):
            decode(file[:length], "images[3]")
    for _ in range(40):
        damaged = bytearray(file)
        damaged[random.integers(120)] = random.integers(256)
        try:
            assert decode(bytes(damaged), "images[3]").image.mode == "RGB"
        except EncoderError as error:
            assert str(error).startswith("images[3] ")


def test_the_stored_copy_is_small_upright_and_without_metadata():
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    tags[ExifTags.Base.Artist] = "private"
    large = Image.fromarray(AS_STORED[6](GREY)).resize((1024, 1536), Image.Resampling.NEAREST)
    copy = stored_copy(saved(large, "JPEG", exif=tags, comment="private", xmp=b"private", icc_profile=b"private"))
    image = Image.open(io.BytesIO(copy))
    assert (image.format, image.size) == ("JPEG", (512, 341))
    assert b"private" not in copy
    assert distance(image.resize((48, 32), Image.Resampling.NEAREST), GREY) <= 4
    assert Image.open(io.BytesIO(stored_copy(saved(GREY, "PNG")))).size == (48, 32)
