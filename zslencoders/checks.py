"""Quick checks of texts, made before any work is queued."""

from collections.abc import Sequence

from zslapi.limits import LONGEST_TEXT
from zslencoders.errors import EncoderError, TooLargeError


def check_texts(texts: Sequence[str], field: str, first_row: int = 0) -> None:
    for row, text in enumerate(texts, first_row):
        if len(text) > LONGEST_TEXT:
            raise TooLargeError(
                f"{field}[{row}] has {len(text):,} characters, and the limit is {LONGEST_TEXT:,}; shorten or split it"
            )
        if not text or text.isspace():
            raise EncoderError(f"{field}[{row}] is blank; give it some text, or leave it out")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise EncoderError(
                f"{field}[{row}] has half of a surrogate pair at character {error.start}; send valid Unicode"
            ) from None
