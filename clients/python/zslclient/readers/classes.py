"""A file of classes to register: JSON, or an `.npz` with a pack's two class arrays."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslclient.encoding import numbers
from zslclient.errors import ZslError
from zslclient.readers.dataset import checked_matrix, checked_names, distinct
from zslclient.readers.files import load_numpy, reading, required

_JSON_FORM = 'write it as {"a class": [0.1, 0.9], "another": [0.5, 0.2]}'


def read_classes(path: Path) -> dict[str, NDArray[Any]]:
    with reading(path):
        if path.suffix.lower() == ".json":
            return _from_json(path)
        if path.suffix.lower() != ".npz" or not isinstance(
            arrays := load_numpy(path, "class_names", "prototypes"), dict
        ):
            raise ZslError("give a .json file of names and prototypes, or an .npz with class_names and prototypes")
        names = checked_names(required(arrays, "class_names"), "class_names")
        prototypes = checked_matrix(np.atleast_2d(required(arrays, "prototypes")), "prototypes", len(names), "class")
        return dict(zip(names, prototypes, strict=True))


def _from_json(path: Path) -> dict[str, NDArray[Any]]:
    try:
        # As pairs, since a dictionary would drop a repeated name without a word.
        pairs = json.loads(path.read_bytes(), object_pairs_hook=tuple)
    except json.JSONDecodeError as error:
        raise ZslError(f"line {error.lineno}, column {error.colno}: {error.msg.lower()}; {_JSON_FORM}") from None
    except UnicodeDecodeError:
        raise ZslError("this is not UTF-8 text; save it as UTF-8") from None
    if not isinstance(pairs, tuple):
        raise ZslError(f"this is not a JSON object; {_JSON_FORM}")
    names = distinct([name for name, _ in pairs], "the object")
    for name, (_, values) in zip(names, pairs, strict=True):
        if not (isinstance(values, list) and all(isinstance(value, int | float) for value in values)):
            raise ZslError(f"the prototype of class {name!r} is not a list of numbers; {_JSON_FORM}")
    return {name: numbers(values, f"class {name!r}") for name, (_, values) in zip(names, pairs, strict=True)}
