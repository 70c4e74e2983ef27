"""Turns the Python error that a bad argument causes, deep in protobuf or NumPy, into a `ZslError` that names it.

Arguments are held to their annotations only after a call has failed. So a good call pays nothing, and whatever works
although its type is not the stated one goes on working.
"""

import dataclasses
import functools
import inspect
import numbers
import os
import sys
from collections.abc import AsyncIterable, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import aclosing
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import numpy as np

from zslclient.arguments import shown
from zslclient.errors import ZslError

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

_SYMPTOMS = (TypeError, ValueError, ArithmeticError, AttributeError, LookupError, RecursionError, SystemError, OSError)
_LONGEST_FILE_NAME = 255
_LISTS = (Iterable, Sequence, AsyncIterable)
# For each annotation, the types that will do and what a message asks for. Any other, such as ArrayLike, takes anything.
_KINDS: dict[Any, tuple[Any, str]] = {
    str: (str, "text"),
    bool: (bool | np.bool_, "True or False"),
    int: (numbers.Integral, "an integer"),
    float: (numbers.Real, "a number"),
    NoneType: (NoneType, "None"),
    os.PathLike: (os.PathLike, "a path"),
    Callable: (Callable, "a function"),
    Mapping: (Mapping, "a dict"),
} | dict.fromkeys(_LISTS, (Iterable | AsyncIterable, "a list"))


def checked(function: Function) -> Function:
    """Decorate a function, a coroutine, or a generator of either kind."""

    def blame(error: Exception, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        if fault := _first_fault(function, arguments, named, error):
            raise ZslError(fault) from error
        if isinstance(error, UnicodeEncodeError) and error.encoding == "utf-8":  # it came from an iterator, say
            raise ZslError(_text_fault(error.object, "a text", is_path=False) or str(error)) from error

    def call(*arguments: Any, **named: Any) -> Any:
        try:
            return function(*arguments, **named)
        except _SYMPTOMS as error:
            blame(error, arguments, named)
            raise

    def generate(*arguments: Any, **named: Any) -> Any:
        try:
            yield from function(*arguments, **named)
        except _SYMPTOMS as error:
            blame(error, arguments, named)
            raise

    async def call_async(*arguments: Any, **named: Any) -> Any:
        try:
            return await function(*arguments, **named)
        except _SYMPTOMS as error:
            blame(error, arguments, named)
            raise

    async def generate_async(*arguments: Any, **named: Any) -> Any:
        try:
            async with aclosing(function(*arguments, **named)) as items:
                async for item in items:
                    yield item
        except _SYMPTOMS as error:
            blame(error, arguments, named)
            raise

    kinds = {
        inspect.isgeneratorfunction: generate,
        inspect.iscoroutinefunction: call_async,
        inspect.isasyncgenfunction: generate_async,
    }
    wrapper = next((wrapper for is_kind, wrapper in kinds.items() if is_kind(function)), call)
    return cast(Function, functools.wraps(function)(wrapper))


def with_checked_methods(cls: Class) -> Class:
    """Apply `checked` to the constructor and to every public method, so that no new one can be forgotten."""
    for owner in cls.__mro__[:-1]:
        for name, member in list(vars(owner).items()):
            if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
                setattr(owner, name, checked(member))
    return cls


def _first_fault(
    function: Callable[..., Any], arguments: tuple[Any, ...], named: dict[str, Any], error: Exception
) -> str | None:
    try:
        given = inspect.signature(function).bind(*arguments, **named).arguments
    except TypeError:  # an argument is missing or unknown, which Python has said clearly
        return None
    hints = get_type_hints(function)
    # Most integers on the wire have 64 bits, so one of more than 32 is blamed only if protobuf complained so.
    sizes = (64, 32) if "out of range" in str(error) else (64,)
    faults = (_fault(value, hints.get(name), name, bits) for bits in sizes for name, value in given.items())
    return next(filter(None, faults), None)


def _fault(value: Any, hint: Any, place: str, bits: int) -> str | None:
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    kinds = [_kind_of(option) for option in options]
    if None in kinds:
        return None
    fitting = [option for option, kind in zip(options, kinds, strict=True) if kind and isinstance(value, kind[0])]
    if not fitting or (isinstance(value, np.ndarray) and value.ndim == 0):
        wanted = " or ".join(dict.fromkeys(kind[1] for kind in kinds if kind))
        return f"{place} is {shown(value)}; give {wanted}"
    if isinstance(value, str | os.PathLike):
        return _text_fault(value, place, is_path=any(get_origin(option) is os.PathLike for option in options))
    if isinstance(value, numbers.Integral):
        largest = sys.float_info.max if fitting[0] is float else 2 ** (bits - 1) - 1
        fault = f"{place} is {shown(value)}, which is out of range; give a number nearer to 0"
        return fault if abs(int(value)) > largest else None
    faults = (_fault(*part, bits) for part in _parts(value, fitting[0], place))
    return next(filter(None, faults), None)


def _kind_of(hint: Any) -> tuple[Any, str] | None:
    if isinstance(hint, type) and (dataclasses.is_dataclass(hint) or hint.__module__ == "zslclient.client"):
        return hint, f"a {hint.__name__}"
    return _KINDS.get(get_origin(hint) or hint)


def _parts(value: Any, hint: Any, place: str) -> Iterable[tuple[Any, Any, str]]:
    """Yield what a value holds, each with its annotation and its place. An iterator may be spent, so it is left."""
    if dataclasses.is_dataclass(hint):
        yield from ((getattr(value, name), part, f"{place}.{name}") for name, part in _field_hints(hint).items())
    elif get_origin(hint) is Mapping:
        for key, item in value.items():
            yield key, get_args(hint)[0], f"a key of {place}"
            yield item, get_args(hint)[1], f"{place}[{shown(key)}]"
    elif get_origin(hint) in _LISTS and isinstance(value, Collection):
        yield from ((item, get_args(hint)[0], f"{place}[{index}]") for index, item in enumerate(value))


def _field_hints(cls: Any) -> dict[str, Any]:
    hints = get_type_hints(cls)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls)}


def _text_fault(value: "str | os.PathLike[str]", place: str, is_path: bool) -> str | None:
    try:
        encoded = os.fsencode(value) if is_path else str(value).encode()
    except UnicodeEncodeError:
        return f"{place} is {shown(value)}, which has half of a surrogate pair; give text that UTF-8 can hold"
    if is_path and any(len(part) > _LONGEST_FILE_NAME for part in encoded.split(os.sep.encode())):
        return f"{place} is {shown(value)}, which is too long for a file's name; check the path"
    return f"{place} is {shown(value)}; remove its NUL character" if is_path and b"\0" in encoded else None
