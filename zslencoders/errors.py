"""Each message is for the user: it names the cause and the cure."""


class EncoderError(ValueError):
    """A text or an image that cannot be encoded."""


class TooLargeError(EncoderError):
    """A text or an image that is past a stated limit."""


class PreparationError(Exception):
    """A model that cannot be fetched, converted or loaded."""
