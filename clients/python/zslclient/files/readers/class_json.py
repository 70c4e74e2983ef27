"""Classes in JSON: a list of names, or an object from each name to its descriptions or its prototype."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslapi.limits import LARGEST_VALUE
from zslclient.errors import ZslError
from zslclient.files.names import checked_names
from zslclient.files.readers.dataset import check_prototypes
from zslclient.files.tables.cells import checked_length

_FORMS = (
    'write it as ["a class", "another"], {"a class": "its description"}, {"a class": ["one description", "another"]} '
    'or {"a class": [0.1, 0.9]}'
)
_RULES = "use straight double quotes and numbers like 0.5, with no comment, code fence or trailing comma"
_SHOWN_CHARACTERS = 20
_NUMBER = re.compile(r"[-+.,\deE]+")


def read_class_json(path: Path) -> tuple[list[str], np.ndarray | list[list[str]]]:
    """Return the names, and their prototypes or descriptions."""
    try:
        # An object is read as pairs, since a dictionary would silently drop a repeated name.
        content = json.loads(path.read_bytes(), object_pairs_hook=tuple, parse_int=float)
    except json.JSONDecodeError as error:
        raise ZslError(_syntax_fault(error)) from None
    except RecursionError:
        raise ZslError(f"this is nested too deeply; {_FORMS}") from None
    if isinstance(content, list):
        for position, name in enumerate(content):
            if not isinstance(name, str):
                raise ZslError(f"the list entry {position} is not a name in double quotes; {_FORMS}")
        return checked_names(content, "the list"), [[] for _ in content]
    if not isinstance(content, tuple):
        raise ZslError(f"this is not a JSON list or object; {_FORMS}")
    names, values = checked_names([name for name, _ in content], "the object"), [value for _, value in content]
    if _is_in_words(next((value for value in values if value != []), [])):
        return names, list(map(_descriptions, names, values))
    vectors = list(map(_vector, names, values))
    for name, vector in zip(names, vectors, strict=True):
        if len(vector) != len(vectors[0]):
            advice = "give all prototypes the same length"
            raise ZslError(f"class {name!r} has {len(vector)} values, but {names[0]!r} has {len(vectors[0])}; {advice}")
    check_prototypes(names, prototypes := np.stack(vectors))
    return names, prototypes


def _is_in_words(value: object) -> bool:
    """Numbers in quotes are a mistaken prototype, and not descriptions."""
    if isinstance(value, list):
        return all(isinstance(item, str) for item in value) and not all(map(_NUMBER.fullmatch, value))
    return isinstance(value, str | None)


def _descriptions(name: str, value: object) -> list[str]:
    texts: list[Any] = value if isinstance(value, list) else [value]
    try:
        if not all(isinstance(text, str | None) for text in texts):
            raise ZslError(f"is not a text, or a list of texts; {_FORMS}")
        return [checked_length(text.strip()) for text in texts if text and text.strip()]
    except ZslError as error:
        raise ZslError(f"the description of class {name!r} {error}") from None


def _syntax_fault(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return f"the file is empty; {_FORMS}"
    place, rest = f"line {error.lineno}, column {error.colno}", error.doc[error.pos :].strip()
    if not rest:
        return f"the file ends too soon, at {place}; close its brackets, or copy it again"
    return f"this is not JSON at {place}, before {rest[:_SHOWN_CHARACTERS]!r}; {_RULES}"


def _vector(name: str, values: object) -> NDArray[np.float64]:
    if not (isinstance(values, list) and values) or all(isinstance(value, str) for value in values):
        raise ZslError(f"the prototype of class {name!r} is not a list of numbers; {_FORMS}")
    for column, value in enumerate(values):
        if not (isinstance(value, float | bool) and abs(value) <= LARGEST_VALUE):
            raise ZslError(
                f"the prototype of class {name!r}, column {column}, is {json.dumps(value, ensure_ascii=False):.40}; "
                f"give a plain number, without quotes, within ±{LARGEST_VALUE:g}"
            )
    return np.array(values, np.float64)
