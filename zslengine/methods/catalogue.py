"""The catalogue of methods, and the check that turns a request into a recipe. It imports no method's code."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
from pydantic import ValidationError

from zslapi.names import Spellings
from zslengine.checks import quoted, suggestion
from zslengine.errors import InvalidInputError, NotPossibleError
from zslengine.methods import presets
from zslengine.methods import settings as schemas
from zslengine.methods.presets import PRESETS, QUICK
from zslengine.methods.settings import CONDITIONS, HarstSettings, Settings, TuneSettings

AUTO = "auto"
TUNE = "tune"  # it is named as a boost is, but changes the encoder, and so goes with any base


@dataclass(frozen=True)
class Base:
    schema: type[Settings]
    presets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    needs_rows: bool = True  # whether it needs training rows even when prototypes lie in the features' space

    @property
    def generates(self) -> bool:
        return issubclass(self.schema, schemas.GeneratorSettings)


@dataclass(frozen=True)
class Boost:
    schema: type[Settings]
    needs_generator: bool


BASES = {
    AUTO: Base(schemas.AutoSettings, needs_rows=False),
    "gaussian": Base(schemas.GaussianSettings, needs_rows=False),
    "dem": Base(schemas.DemSettings, presets.DEM),
    "f-clswgan": Base(schemas.FClswganSettings, presets.F_CLSWGAN),
    "f-vaegan-d2": Base(schemas.FVaeganSettings, presets.F_VAEGAN_D2),
    "tf-vaegan": Base(schemas.TfVaeganSettings, presets.TF_VAEGAN),
    "cada-vae": Base(schemas.CadaVaeSettings, presets.CADA_VAE),
}
# Boosts wrap a base in this order, the innermost first.
BOOSTS = {
    "hars": Boost(schemas.HarsSettings, needs_generator=True),
    "lsa": Boost(schemas.LsaSettings, needs_generator=True),
    "harst": Boost(schemas.HarstSettings, needs_generator=False),
}
ADDITIONS = {name: boost.schema for name, boost in BOOSTS.items()} | {TUNE: TuneSettings}
# These values stop a base from learning from the pool by itself.
_POOL_OFF = {"em_rounds": 0, "second_critic": False}
# These settings give a GAN its shape, so fine-tuning cannot change them.
_SPACE = ("space", "directions", "shrinkage", "prototype_scaling", "prototype_directions", "centre_prototypes")
_SHAPE = (*_SPACE, "hidden", "noise_width", "classifier")
# A version stored by release 0.3.0 lacks these.
_BEFORE_THEY_WERE_SETTINGS = {"centre_prototypes": False, "second_critic_training": "published"}


@dataclass(frozen=True)
class Recipe:
    """A method with all its settings, checked."""

    base: str
    base_settings: Settings
    boosts: Mapping[str, Settings]
    tune: TuneSettings | None = None
    preset: str = field(default=QUICK, compare=False)
    given: tuple[str, ...] = field(default=(), compare=False)  # the settings that the caller named

    @property
    def tunes(self) -> bool:
        return self.tune is not None

    @property
    def _additions(self) -> Mapping[str, Settings]:
        return self.boosts if self.tune is None else {**self.boosts, TUNE: self.tune}

    @property
    def method(self) -> str:
        return "+".join([self.base, *self._additions])

    @property
    def settings(self) -> dict[str, Any]:
        """Return every setting. A boost's settings start with its name, as in `hars.beta`."""
        boosts = {f"{name}.{key}": value for name, boost in self._additions.items() for key, value in boost}
        return self.base_settings.model_dump() | boosts

    def check_possible(self, row_count: int, class_count: int, shared_space: bool, has_pool: bool) -> None:
        base = BASES[self.base]
        if class_count == 0:
            raise NotPossibleError("there are no classes; register some, and add samples for the seen ones")
        if row_count == 0 and (base.needs_rows or not shared_space):
            raise NotPossibleError("there are no training samples; add labelled rows in the split 'train'")
        if "harst" in self.boosts and not has_pool:
            raise InvalidInputError(
                f"{self.method} learns from unlabelled rows, but no pool is set; set one, such as unlabeled"
            )
        learns_alone = self.base == AUTO or any(map(self.settings.get, _POOL_OFF))
        if has_pool and "harst" not in self.boosts and not learns_alone:
            raise InvalidInputError(
                f"pool is set, but {self.method} learns nothing from one with these settings; "
                f"leave it out, or use {self.method}+harst"
            )

    def ignored(self, shared_space: bool, has_pool: bool, pool_is_unseen: bool) -> list[str]:
        """Return a warning for each of the caller's choices that will have no effect."""
        settings, found = self.settings, []
        if settings.keys() <= set(self.given):  # a job or a version lists them all, and may be repeated so
            return []
        if self.preset != QUICK and not BASES[self.base].presets:
            found.append(f"{self.method} ignores the preset {self.preset}, since only the networks have presets")
        values = settings | {"shared_space": shared_space, "has_pool": has_pool, "pool_is_unseen": pool_is_unseen}
        for key in sorted(self.given):
            if unmet := [rule.words for rule in CONDITIONS if key in rule.keys and not rule.holds(values)]:
                found.append(f"{self.method} ignores the setting {key} here; it is read only {' and '.join(unmet)}")
        return found

    @property
    def priors(self) -> Mapping[str, float] | None:
        harst = self.boosts.get("harst")
        return harst.priors if isinstance(harst, HarstSettings) else None

    def check_priors(self, unseen_names: Collection[str]) -> None:
        if self.priors is None:
            return
        if self.settings["harst.selection"] != "pncf":
            raise InvalidInputError("setting harst.priors serves only pncf; set harst.selection to that, or drop it")
        unseen, given = Spellings(unseen_names), Spellings(self.priors)
        for name in sorted(name for name in self.priors if name not in unseen)[:1]:
            advice = suggestion(name, unseen_names, "remove it")
            raise InvalidInputError(f"setting harst.priors has {quoted(name)}, which is not an unseen class; {advice}")
        for name in sorted(name for name in unseen_names if name not in given)[:1]:
            raise InvalidInputError(f"setting harst.priors lacks {quoted(name)}; give one for every unseen class")

    def check_can_fine_tune(self) -> None:
        if self.tunes:
            raise InvalidInputError(
                f"{self.method} changes the vectors, so it cannot start from a trained model; start afresh"
            )
        if not isinstance(self.base_settings, schemas.GanSettings):
            gans = ", ".join(name for name, base in BASES.items() if issubclass(base.schema, schemas.GanSettings))
            raise InvalidInputError(
                f"{self.base} cannot start from a trained model; use one of {gans}, or start afresh"
            )


def resolve(method: str = AUTO, preset: str = QUICK, settings: Mapping[str, Any] | None = None) -> Recipe:
    for name, value, kind in (("method", method, str), ("preset", preset, str), ("settings", settings, Mapping | None)):
        if not isinstance(value, kind):
            raise InvalidInputError(f"{name} is a {type(value).__name__}; give {'text' if kind is str else 'a dict'}")
    base_name, boost_names = _parse(method)
    if preset not in PRESETS:
        raise InvalidInputError(f"preset is {quoted(preset)}; use one of {', '.join(PRESETS)}")
    base = BASES[base_name]
    parts = {"": base.schema} | {f"{name}.": ADDITIONS[name] for name in boost_names}
    known = [prefix + key for prefix, schema in parts.items() for key in schema.model_fields]
    values = {**base.presets.get(preset, {}), **(_POOL_OFF if "harst" in boost_names else {}), **(settings or {})}
    for key in settings or {}:
        if key not in known:
            advice = _advice_on_setting(str(key), known)
            raise InvalidInputError(
                f"{'+'.join([base_name, *boost_names])} has no setting {quoted(str(key))}; {advice}"
            )
    checked = {prefix: _checked(schema, prefix, values) for prefix, schema in parts.items()}
    boosts = {name: checked[f"{name}."] for name in boost_names if name != TUNE}
    tune = cast(TuneSettings | None, checked.get(f"{TUNE}."))
    recipe = Recipe(base_name, checked[""], boosts, tune, preset, given=tuple(settings or ()))
    if base.schema is schemas.CadaVaeSettings and recipe.settings.get("lsa.target") == "means":
        raise InvalidInputError(f"setting lsa.target is 'means', but {base_name} makes codes, not rows; use 'labels'")
    return recipe


def resolve_fine_tuning(
    method: str, preset: str, settings: Mapping[str, Any], parent_method: str, parent_settings: Mapping[str, Any]
) -> Recipe:
    """Resolve a request to fine-tune a parent model. The parent's base settings replace the preset's."""
    parent = resolve(parent_method)
    parent.check_can_fine_tune()
    method = parent.method if method == AUTO else method
    if _parse(method)[0] != parent.base:
        raise InvalidInputError(
            f"method is {quoted(method)}, but the version to start from has the base {parent.base}; use that"
        )
    parent_settings = _BEFORE_THEY_WERE_SETTINGS | dict(parent_settings)
    keys = (parent.base_settings.model_dump().keys() & parent_settings.keys()) - _POOL_OFF.keys()
    recipe = resolve(method, preset, {key: parent_settings[key] for key in keys} | dict(settings))
    recipe.check_can_fine_tune()
    for key in _SHAPE:
        if recipe.settings[key] != (value := parent_settings[key]):
            raise InvalidInputError(
                f"setting {key} is {value!r} in the version to start from, and cannot change; drop it"
            )
    return replace(recipe, given=tuple(settings))


def _advice_on_setting(key: str, known: Collection[str]) -> str:
    boost, _, setting = key.partition(".")
    if boost in ADDITIONS and setting in ADDITIONS[boost].model_fields:
        return f"add +{boost} to the method"
    if prefixed := [name for name in known if name.endswith(f".{key}")]:
        return f"did you mean {prefixed[0]!r}?"
    owners = (f"name a method that has it, such as {name}" for name in BASES if key in BASES[name].schema.model_fields)
    return suggestion(key, known, next(owners, f"its settings are {', '.join(known)}"))


def _parse(method: str) -> tuple[str, list[str]]:
    base, *boosts = method.split("+")
    field = f"method is {quoted(method)}"
    if base not in BASES or (base == AUTO and set(boosts) - {TUNE}):
        named = ", ".join(name for name in BASES if name != AUTO)
        boosted = ", ".join(f"+{boost}" for boost in ADDITIONS)
        raise InvalidInputError(f"{field}; use {AUTO} alone, {AUTO}+{TUNE}, or one of {named}, with any of {boosted}")
    for index, boost in enumerate(boosts):
        if boost not in ADDITIONS:
            raise InvalidInputError(f"{field}, but {quoted(boost)} is not a boost; use {', '.join(ADDITIONS)}")
        if boost in boosts[:index]:
            raise InvalidInputError(f"{field}, which has {boost} twice; name it once")
        if boost != TUNE and BOOSTS[boost].needs_generator and not BASES[base].generates:
            raise InvalidInputError(f"{field}, but {boost} needs a base that generates rows; use f-clswgan+{boost}")
    return base, [name for name in ADDITIONS if name in boosts]


def _checked(schema: type[Settings], prefix: str, values: Mapping[str, Any]) -> Settings:
    given = {key: _plain(values[prefix + key]) for key in schema.model_fields if prefix + key in values}
    try:
        return schema(**given)
    except ValidationError as error:
        first = error.errors()[0]
        rule = first["msg"].replace("Input should be", "make it")
        key, *inner = map(str, first["loc"])
        raise InvalidInputError(
            f"setting {prefix}{key}{''.join(f'[{quoted(name)}]' for name in inner)} is {first['input']!r:.80}; {rule}"
        ) from None


def _plain(value: Any) -> Any:
    """Convert NumPy's numbers to Python's, and whole floats to integers, since protobuf sends only floats."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    value = value.item() if isinstance(value, np.generic) else value
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
