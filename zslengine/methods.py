"""The catalogue of methods, and the check that turns a request into a recipe. It imports no method's code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import ValidationError

from zslengine.checks import quoted, suggestion
from zslengine.errors import InvalidInputError, NotPossibleError
from zslengine.presets import F_CLSWGAN_PRESETS, PRESETS, QUICK
from zslengine.settings import FClswganSettings, GaussianSettings, HarsSettings, Settings

AUTO = "auto"


@dataclass(frozen=True)
class Base:
    module: str
    schema: type[Settings]
    presets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    generates: bool = False
    takes_pool: bool = False
    needs_rows: bool = True  # even when prototypes lie in the features' space


@dataclass(frozen=True)
class Boost:
    module: str
    schema: type[Settings]
    needs_generator: bool


BASES = {
    "gaussian": Base("zslengine.bases.gaussian", GaussianSettings, takes_pool=True, needs_rows=False),
    "f-clswgan": Base("zslengine.bases.f_clswgan", FClswganSettings, F_CLSWGAN_PRESETS, generates=True),
}
# In the order in which they wrap a base, innermost first.
BOOSTS = {"hars": Boost("zslengine.boosts.hars", HarsSettings, needs_generator=True)}


@dataclass(frozen=True)
class Recipe:
    base: str
    base_settings: Settings
    boosts: Mapping[str, Settings]

    @property
    def method(self) -> str:
        return "+".join([self.base, *self.boosts])

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting; a boost's carry its name, as in `hars.beta`."""
        boosts = self.boosts.items()
        return self.base_settings.model_dump() | {
            f"{boost}.{key}": value for boost, own in boosts for key, value in own.model_dump().items()
        }

    def check_possible(self, row_count: int, class_count: int, shared_space: bool, has_pool: bool) -> None:
        base = BASES[self.base]
        if class_count == 0:
            raise NotPossibleError("there are no classes; register some, and add samples for the seen ones")
        if row_count == 0 and (base.needs_rows or not shared_space):
            raise NotPossibleError("there are no training samples; add labelled rows in the split 'train'")
        if has_pool and not base.takes_pool:
            raise InvalidInputError(f"pool is set, but {self.method} learns nothing from one; leave it out")


def resolve(method: str = AUTO, preset: str = QUICK, settings: Mapping[str, Any] | None = None) -> Recipe:
    base_name, boost_names = _parse(method)
    if preset not in PRESETS:
        raise InvalidInputError(f"preset is {quoted(preset)}; use one of {', '.join(PRESETS)}")
    base = BASES[base_name]
    schemas = {"": base.schema} | {f"{name}.": BOOSTS[name].schema for name in boost_names}
    known = [prefix + key for prefix, schema in schemas.items() for key in schema.model_fields]
    values = {**base.presets.get(preset, {}), **(settings or {})}
    for key in values:
        if key not in known:
            cure = suggestion(str(key), known, f"its settings are {', '.join(known)}")
            raise InvalidInputError(f"{'+'.join([base_name, *boost_names])} has no setting {quoted(str(key))}; {cure}")
    checked = {prefix: _checked(schema, prefix, values) for prefix, schema in schemas.items()}
    return Recipe(base_name, checked[""], {name: checked[f"{name}."] for name in boost_names})


def _parse(method: str) -> tuple[str, list[str]]:
    base, *boosts = ("gaussian" if method == AUTO else method).split("+")
    field = f"method is {quoted(method)}"
    if base not in BASES:
        whole = [*BASES, *(f"{name}+{boost}" for name in BASES if BASES[name].generates for boost in BOOSTS)]
        raise InvalidInputError(f"{field}; use {AUTO} or one of {', '.join(whole)}")
    for index, boost in enumerate(boosts):
        if boost not in BOOSTS:
            raise InvalidInputError(f"{field}, but {quoted(boost)} is not a boost; use {', '.join(BOOSTS)}")
        if boost in boosts[:index]:
            raise InvalidInputError(f"{field}, which has {boost} twice; name it once")
        if BOOSTS[boost].needs_generator and not BASES[base].generates:
            raise InvalidInputError(f"{field}, but {boost} needs a base that generates rows; use f-clswgan+{boost}")
    return base, [name for name in BOOSTS if name in boosts]


def _checked(schema: type[Settings], prefix: str, values: Mapping[str, Any]) -> Settings:
    own = {key: _plain(values[prefix + key]) for key in schema.model_fields if prefix + key in values}
    try:
        return schema(**own)
    except ValidationError as error:
        first = error.errors()[0]
        rule = first["msg"].replace("Input should be", "make it")
        raise InvalidInputError(f"setting {prefix}{first['loc'][0]} is {first['input']!r:.80}; {rule}") from None


def _plain(value: Any) -> Any:
    """On the wire every number is a float, and from NumPy none is a Python number."""
    value = value.item() if isinstance(value, np.generic) else value
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
