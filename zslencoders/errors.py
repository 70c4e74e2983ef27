"""Each message is for the user: it names the cause and the cure."""


class EncoderError(ValueError):
    """A text or an image that cannot be encoded."""


class TooLargeError(EncoderError):
    """A text or an image that is past a stated limit."""


class PreparationError(Exception):
    """A model that cannot be fetched, converted or loaded."""


class DeviceError(Exception):
    """A GPU that the runtime cannot use."""


class MissingExtraError(PreparationError, ImportError):
    """An optional library that is not installed."""


def cause_of(error: BaseException) -> str:
    """Shorten a library's message to part of one line."""
    return " ".join(str(error).split())[:300] or type(error).__name__
