"""Near copies of texts and photographs, made by rule."""

import io
from collections.abc import Callable
from random import Random

from PIL import Image, ImageEnhance


def _with_typo(text: str, random: Random) -> str:
    """A letter of one longer word is dropped, swapped with the next, or replaced."""
    words = text.split()
    index = random.choice([index for index, word in enumerate(words) if len(word) > 3] or [0])
    word = words[index]
    at = random.randrange(max(len(word) - 1, 1))
    start, letter, following, end = word[:at], word[at], word[at + 1 : at + 2], word[at + 2 :]
    words[index] = start + random.choice([following, following + letter, "e" + following]) + end
    return " ".join(words)


def _with_word(text: str, random: Random) -> str:
    words = text.split()
    words.insert(random.randrange(len(words) + 1), random.choice(["please", "just", "really", "hi", "thanks", "now"]))
    return " ".join(words)


def _photo(change: Callable[[Image.Image], Image.Image], quality: int = 95) -> Callable[[bytes], bytes]:
    def copy(file: bytes) -> bytes:
        change(Image.open(io.BytesIO(file)).convert("RGB")).save(saved := io.BytesIO(), "JPEG", quality=quality)
        return saved.getvalue()

    return copy


OF_TEXTS: dict[str, Callable[[str, Random], str]] = {
    "the same": lambda text, _: text,
    "capitals": lambda text, _: text.upper(),
    "punctuation": lambda text, _: text.rstrip("?.! ") + "!!",
    "a typo": _with_typo,
    "a word added": _with_word,
}
OF_PHOTOS: dict[str, Callable[[bytes], bytes]] = {
    "the same": lambda file: file,
    "saved again": _photo(lambda image: image, quality=80),
    "3/4 the size": _photo(lambda image: image.resize((image.width * 3 // 4, image.height * 3 // 4))),
    "brighter": _photo(lambda image: ImageEnhance.Brightness(image).enhance(1.1)),
    "cropped by 5%": _photo(lambda image: image.crop((image.width // 20, image.height // 20, *image.size))),
}
