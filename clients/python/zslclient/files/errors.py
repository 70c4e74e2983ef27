"""Turns whatever goes wrong in reading a file into a `ZslError` that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zslclient.errors import ZslError

_PLAIN = "save plain numbers or text, as astype(float) and astype(str) make them"


@contextmanager
def reading(path: Path, encoding_advice: str = "save it as UTF-8") -> Iterator[None]:
    try:
        yield
    except ZslError as error:
        raise ZslError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise ZslError(f"{path}: this is not UTF-8 text; {encoding_advice}") from None
    except OSError as error:
        raise ZslError(f"{path}: {error.strerror or error}; check the path") from None


@contextmanager
def parsing(damage: str, subject: str = "the file") -> Iterator[None]:
    """Report any exception as damage, since NumPy, zipfile and SciPy raise a dozen kinds for a damaged file."""
    try:
        yield
    except ZslError:
        raise
    except MemoryError:
        raise ZslError(f"{subject} is damaged, or too large for memory; save it again, or in parts") from None
    except Exception as error:
        if "Python objects" in str(error) or "Object arrays" in str(error):
            raise ZslError(f"{subject} holds Python objects, which are unsafe to load; {_PLAIN}") from None
        raise ZslError(damage) from None
