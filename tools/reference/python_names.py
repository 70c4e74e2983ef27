"""The public names of `zslclient` and `zslengine`, from their signatures, docstrings and fields' comments."""

import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, is_dataclass
from types import ModuleType
from typing import Any

import zslclient
import zslengine
from tools.reference.markdown import one_line

# The classes in these two tables have other members and parameters, which are not public.
_LIBRARY_METHODS: dict[type, Sequence[str]] = {
    zslengine.TrainingData: (),
    zslengine.Model: ("predict", "predict_proba", "rejects", "class_names", "with_classes", "with_examples"),
    zslengine.ZeroShotClassifier: ("fit", "predict", "predict_proba", "add_classes", "score", "save", "load"),
    zslengine.Monitor: (),
}
_PUBLIC_PARAMETERS: dict[object, Sequence[str]] = {
    zslengine.ClassAccuracy: ("name", "seen", "rows", "accuracy", "unseen_accuracy", "precision"),
    zslengine.Model: (),
    zslengine.Monitor: ("on_progress", "is_cancelled"),
}


def sdk_blocks() -> list[str]:
    methods = [name for owner in zslclient.Client.__mro__ for name in vars(owner) if not name.startswith("_")]
    return _blocks(zslclient, {zslclient.Client: list(dict.fromkeys(methods)), zslclient.AsyncClient: ()})


def library_blocks() -> list[str]:
    return _blocks(zslengine, _LIBRARY_METHODS)


def _blocks(package: ModuleType, methods: dict[type, Sequence[str]]) -> list[str]:
    blocks = []
    for owner, names in methods.items():
        call = _call(owner) if _PUBLIC_PARAMETERS.get(owner) != () else ""
        blocks += [f"## `{owner.__name__}`", call, _docstring(owner), _calls(getattr(owner, name) for name in names)]
    rest = [value for name in package.__all__ if (value := getattr(package, name)) not in methods]
    types = [_type(value) for value in rest if inspect.isclass(value)]
    functions = _calls(value for value in rest if not inspect.isclass(value))
    return [*blocks, "## Functions", functions, "## Types", "\n".join(types)]


def _calls(functions: Iterable[Callable[..., Any]]) -> str:
    return "\n".join(f"- {_call(function)}\n  {_docstring(function)}".rstrip() for function in functions)


def _call(function: Callable[..., Any]) -> str:
    signature = inspect.signature(function)
    public = _PUBLIC_PARAMETERS.get(function, signature.parameters.keys() - {"self"})
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name in public
    ]
    call = f"`{function.__name__}{inspect.Signature(parameters)}`"
    returned = _type_name(signature.return_annotation)
    return call if inspect.isclass(function) or returned == "None" else f"{call} returns `{returned}`."


def _type(value: type) -> str:
    if not is_dataclass(value):
        return f"- **`{value.__name__}`** is a kind of `{value.__bases__[0].__name__}`. {_docstring(value)}".rstrip()
    comments = dict(re.findall(r"^    (\w+): .*  # (.*)", inspect.getsource(value), re.MULTILINE))
    names = _PUBLIC_PARAMETERS.get(value, [field.name for field in fields(value)])
    described = [f"`{name}` ({comments[name]})" if name in comments else f"`{name}`" for name in names]
    return one_line(f"- **`{value.__name__}`**: {_docstring(value)} Fields: {', '.join(described)}.")


def _type_name(annotation: object) -> str:
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return "ndarray" if "ndarray" in text.lower() else re.sub(r"\w+\.", "", text)


def _docstring(value: Any) -> str:
    """A dataclass with no docstring is given its signature as one, which is left out."""
    text = value.__doc__ or ""
    return "" if text.startswith(f"{value.__name__}(") else one_line(text)
