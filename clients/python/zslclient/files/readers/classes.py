"""A file of classes to register: JSON, an `.npz` with a pack's two class arrays, or an `att_splits.mat`."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zslapi.limits import LARGEST_VALUE
from zslclient.errors import ZslError
from zslclient.files.formats.npy import Arrays, open_numpy, reading, required
from zslclient.files.names import checked_names, texts_of
from zslclient.files.readers.dataset import check_prototypes, checked_matrix
from zslclient.files.readers.xlsa17 import read_attributes

_JSON_FORM = 'write it as {"a class": [0.1, 0.9], "another": [0.5, 0.2]}'
_JSON_RULES = "use straight double quotes and numbers like 0.5, with no comment, code fence or trailing comma"
_SHOWN_CHARACTERS = 20
_EITHER_FORM = "give a table, a .json file of names and prototypes, or an .npz with class_names and prototypes"


def read_classes(path: Path) -> dict[str, NDArray[Any]]:
    if path.suffix.lower() == ".json":
        with reading(path):
            return _from_json(path)
    if path.suffix.lower() == ".mat":
        return dict(zip(*read_attributes(path), strict=True))
    if path.suffix.lower() != ".npz":
        raise ZslError(f"{path}: this is not a kind of file that holds classes; {_EITHER_FORM}")
    with open_numpy(path) as arrays:
        if isinstance(arrays, np.ndarray):
            raise ZslError(f"this is one array; {_EITHER_FORM}")
        return dict(zip(*class_arrays(arrays), strict=True))


def class_arrays(arrays: Arrays) -> tuple[list[str], NDArray[Any]]:
    names = checked_names(texts_of(required(arrays, "class_names"), "class_names"), "class_names")
    prototypes = required(arrays, "prototypes")
    if len(names) == 1 and prototypes.size in prototypes.shape:  # a lone vector, lying either way
        prototypes = prototypes.reshape(1, prototypes.size)
    check_prototypes(names, checked_matrix(prototypes, "prototypes", len(names), "class"))
    return names, prototypes


def _from_json(path: Path) -> dict[str, NDArray[Any]]:
    try:
        # As pairs, since a dictionary would drop a repeated name without a word.
        pairs = json.loads(path.read_bytes(), object_pairs_hook=tuple, parse_int=float)
    except json.JSONDecodeError as error:
        raise ZslError(_syntax_fault(error)) from None
    except UnicodeDecodeError:
        raise ZslError("this is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise ZslError(f"this is nested too deeply; {_JSON_FORM}") from None
    if not isinstance(pairs, tuple):
        raise ZslError(f"this is not a JSON object; {_JSON_FORM}")
    names = checked_names([name for name, _ in pairs], "the object")
    vectors = [_vector(name, values) for name, (_, values) in zip(names, pairs, strict=True)]
    for name, vector in zip(names, vectors, strict=True):
        if len(vector) != len(vectors[0]):
            raise ZslError(
                f"class {name!r} has {len(vector)} values, but {names[0]!r} has {len(vectors[0])}; "
                "give all prototypes the same length"
            )
    check_prototypes(names, np.stack(vectors))
    return dict(zip(names, vectors, strict=True))


def _syntax_fault(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return f"the file is empty; {_JSON_FORM}"
    place, rest = f"line {error.lineno}, column {error.colno}", error.doc[error.pos :].strip()
    if not rest:
        return f"the file ends too soon, at {place}; close its brackets, or copy it again"
    return f"this is not JSON at {place}, before {rest[:_SHOWN_CHARACTERS]!r}; {_JSON_RULES}"


def _vector(name: str, values: object) -> NDArray[np.float64]:
    if not (isinstance(values, list) and values):
        raise ZslError(f"the prototype of class {name!r} is not a list of numbers; {_JSON_FORM}")
    for column, value in enumerate(values):
        if not (isinstance(value, float | bool) and abs(value) <= LARGEST_VALUE):
            raise ZslError(
                f"the prototype of class {name!r}, column {column}, is {json.dumps(value, ensure_ascii=False):.40}; "
                f"give a plain number, without quotes, within ±{LARGEST_VALUE:g}"
            )
    return np.array(values, np.float64)
