"""The types of the SDK's arguments, and the checks that turn a caller's values into them."""

import math
import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import KW_ONLY, dataclass
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zslclient.errors import ZslError

FilePath = str | os.PathLike[str]
Image = FilePath | bytes | BinaryIO  # an image file's path or bytes, or the open file
Prototype = ArrayLike | str | Iterable[str] | None  # a vector, descriptions, or None to go by the class's name
Scope = str | Iterable[str]
OnProgress = Callable[[int, int], None]  # it takes how much is done, and how much there is
# It takes a stage's name, such as "encoding". What it yields is an `OnProgress` that may also get a remark.
OnStage = Callable[[str], AbstractContextManager[Callable[..., None] | None]]


@dataclass(frozen=True, eq=False)
class ClassChange:
    """What `Client.change_classes` does to one class. All fields but `name` are optional keywords."""

    name: str  # the class's name before the call
    _: KW_ONLY
    create: bool = False  # whether to add the class, which then needs a prototype, unless its name can be encoded
    new_name: str | None = None
    prototype: ArrayLike | None = None
    examples: ArrayLike | None = None  # rows of the class to store
    example_ids: Iterable[str] | None = None
    remove: bool = False
    merge_into: str | None = None  # the class that gets a removed class's samples, by its name after the call
    descriptions: str | Iterable[str] | None = None  # what the class is in words, from which its prototype is made
    example_texts: Iterable[str] | None = None  # texts in place of `examples`
    example_images: Iterable[Image] | None = None  # images in place of `examples`, as `classify_images` takes them
    reuse_name: bool = False  # with `create`: allow a former name of another class, which the guards refuse


def unwatched(_stage: str) -> AbstractContextManager[None]:
    """An `OnStage` that shows nothing."""
    return nullcontext()


def shown(value: object) -> str:
    """Quote any value in a message, which must stay one short line."""
    try:
        return " ".join(f"{value!r:.80}".splitlines())
    except ValueError:  # Python refuses to print an integer of thousands of digits
        return "too long to print"


def numbers(values: ArrayLike, field: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except (TypeError, ValueError):
        raise ZslError(f"{field} is not an array; give rows of numbers, all of one length") from None
    if array.dtype.kind not in "biuf":
        raise ZslError(f"{field} holds values of type {array.dtype!s:.80}; give real numbers")
    return array


def rows_of(features: ArrayLike) -> np.ndarray:
    """Return the features as a matrix. A lone vector counts as one row."""
    array = numbers(features, "features")
    if array.ndim not in (1, 2) or array.shape[-1] == 0:
        raise ZslError(f"features has shape {array.shape}; give a matrix with one row for each item")
    return np.atleast_2d(array)


def float32(values: np.ndarray) -> NDArray[np.float32]:
    with np.errstate(all="ignore"):  # an infinity or NaN is reported later, with its position
        return values.astype("<f4", copy=False)


def texts(values: Iterable[object], field: str) -> list[str]:
    if isinstance(values, str):
        raise ZslError(f"{field} is one string; give a list of them")
    result = []
    for row, value in enumerate(values):
        if not isinstance(value, str):
            raise ZslError(f"{field} row {row} is {shown(value)}; give it as text")
        result.append(value)
    return result


def whole_number(value: object, field: str, lowest: int, highest: float = math.inf) -> int:
    if not isinstance(value, int | np.integer) or not lowest <= int(value) <= highest:
        bounds = f"of {lowest} or more" if highest == math.inf else f"from {lowest} to {highest}"
        raise ZslError(f"{field} is {shown(value)}; give an integer {bounds}")
    return int(value)
