"""Checks of what callers pass to the engine. Messages count rows and columns from 0."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from zslapi.limits import LARGEST_VALUE
from zslapi.names import LONGEST_NAME, Spellings, canonical, name_fault, nearest_name, new_name_fault
from zslengine.arrays import Floats, Indexes
from zslengine.errors import InvalidInputError, UnknownClassError

_SMALLEST_PROTOTYPE = 1e-15


def checked_matrix(values: ArrayLike, field: str, width: int | None = None, first_row: int = 0) -> Floats:
    """Return `values` as a float32 matrix. `first_row` numbers the rows of a piece of a larger batch."""
    matrix = _float32(values, field)
    if matrix.ndim != 2 or matrix.shape[1] == 0:
        raise InvalidInputError(f"{field} has shape {matrix.shape}; give a matrix with one row for each item")
    if width is not None and matrix.shape[1] != width:
        raise InvalidInputError(
            f"{field} has rows of {matrix.shape[1]} values, but this classifier takes {width}; "
            "use the encoder that made its other rows"
        )
    if matrix.size and not (matrix.min() >= -LARGEST_VALUE and matrix.max() <= LARGEST_VALUE):
        row, column = divmod(int(np.argmin(np.abs(matrix) <= LARGEST_VALUE)), matrix.shape[1])
        raise _unusable(f"{field} row {first_row + row}, column {column}", matrix[row, column])
    return matrix


def checked_prototypes(names: Sequence[str], prototypes: Iterable[ArrayLike], width: int) -> Floats:
    """Return one float32 row for each name."""
    matrix = np.empty((len(names), width), np.float32)
    for row, (name, values) in enumerate(zip(names, prototypes, strict=True)):
        field = f"the prototype of class {name!r}"
        vector = _float32(values, field)
        if vector.shape != (width,):
            found = f"{len(vector)} values" if vector.ndim == 1 else f"shape {vector.shape}"
            raise InvalidInputError(f"{field} has {found}; give {width} values, like every other prototype")
        usable = np.abs(vector) <= LARGEST_VALUE
        if not usable.all():
            column = int(np.argmin(usable))
            raise _unusable(f"{field}, column {column},", vector[column])
        if np.abs(vector).max() < _SMALLEST_PROTOTYPE:
            raise InvalidInputError(f"{field} is all zeros, which describes nothing; give it a non-zero value")
        matrix[row] = vector
    return matrix


def checked_labels(values: ArrayLike, class_names: Sequence[str], row_count: int) -> Indexes:
    """Return each row's position in `class_names`, given positions or names."""
    labels = np.asarray(values, object) if isinstance(values, list | tuple) else np.asarray(values)
    if labels.shape != (row_count,):
        raise InvalidInputError(f"labels has shape {labels.shape}; give one label for each of the {row_count} rows")
    positions, spellings = {name: position for position, name in enumerate(class_names)}, Spellings(class_names)
    result = np.empty(row_count, np.int64)
    for row, label in enumerate(labels.tolist()):
        if isinstance(label, str):
            if (name := spellings.of(label)) not in positions:
                raise unknown_class(label, class_names, f"labels row {row}")
            result[row] = positions[name]
        elif isinstance(label, int | np.integer) and 0 <= label < len(class_names):
            result[row] = label
        else:
            raise InvalidInputError(
                f"labels row {row} is {label!r}; "
                f"give a class's name, or its position as an integer from 0 to {len(class_names) - 1}"
            )
    return result


def check_name(name: str, field: str) -> None:
    if not isinstance(name, str):
        raise InvalidInputError(f"{field} is {name!r}; give it as text")
    if not name.strip():
        raise InvalidInputError(f"{field} is empty; give a name")
    if fault := name_fault(name):
        raise InvalidInputError(f"{field} {fault}")
    if name != name.strip():
        raise InvalidInputError(f"{field} is {name!r}; remove the spaces around it")


def check_new_name(name: str, field: str) -> None:
    check_name(name, field)
    if fault := new_name_fault(name):
        raise InvalidInputError(f"{field} {fault}")


def check_new_classes(names: Sequence[str], known: Spellings) -> None:
    check_names(names, "classes")
    first_use: dict[str, int] = {}
    for position, name in enumerate(names):
        check_new_name(name, f"classes[{position}]")
        if name in known:
            raise InvalidInputError(f"the model already has a class {name!r}; give the new one another name")
        if (first := first_use.setdefault(canonical(name), position)) != position:
            raise InvalidInputError(f"classes[{position}] is {name!a}, which is [{first}] spelt another way; keep one")


def check_names(names: Sequence[str], field: str) -> None:
    first_use: dict[str, int] = {}
    for position, name in enumerate(names):
        check_name(name, f"{field}[{position}]")
        if (first := first_use.setdefault(name, position)) != position:
            raise InvalidInputError(f"{field}[{position}] repeats {name!r} from {field}[{first}]; keep one of them")


def quoted(text: str) -> str:
    """Quote a caller's text in a message, which must stay one short line whatever was sent."""
    return repr(text[:LONGEST_NAME]) + ("..." if len(text) > LONGEST_NAME else "")


def suggestion(name: str, known: Collection[str], otherwise: str) -> str:
    """Return the advice for an unknown name: the nearest known one, or `otherwise` if none is near."""
    near = nearest_name(name, known, cutoff=0.7)
    if near is not None and near != name and canonical(near) == canonical(name):
        return f"did you mean {near!a}, which looks the same as {name!a}?"
    return otherwise if near is None else f"did you mean {near!r}?"


def unknown_class(name: str, known: Collection[str], field: str) -> UnknownClassError:
    advice = suggestion(name, known, "check the name, or register it")
    return UnknownClassError(f"{field} is {quoted(name)}, which is not a class; {advice}")


def _float32(values: ArrayLike, field: str) -> Floats:
    try:
        with np.errstate(over="ignore"):  # the infinity is reported with its position
            return np.asarray(values).astype(np.float32, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise InvalidInputError(f"{field} is not an array of real numbers; give rows of equal length") from None


def _unusable(place: str, value: float) -> InvalidInputError:
    shown = "NaN" if np.isnan(value) else f"{value:g}"
    return InvalidInputError(f"{place} is {shown}; replace it with a finite number within ±{LARGEST_VALUE:g}")
