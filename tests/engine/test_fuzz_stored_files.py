"""Settings, methods' names and saved files are taken, or refused with `InvalidInputError`, whatever they hold."""

import json
import random
from pathlib import Path

import numpy as np

from tests.engine.recipes import WORLD
from tests.fuzzing import damaged, scaled, with_damaged_member
from zslengine import InvalidInputError, ZeroShotClassifier, load_model
from zslengine.methods.catalogue import ADDITIONS, BASES, resolve
from zslengine.methods.presets import PRESETS

MODELS = [path.read_bytes() for path in sorted(Path(__file__).with_name("stored").glob("*.model"))]
VALUES = [None, True, 0, -1, 2, 0.5, 2**63, 10**400, float("nan"), float("inf"), 1j, "", "cf", "\ud800", b"a", [], [1]]
VALUES += [{}, {"a": 1}, {1: 1}, {"a": None}, {"\ud800": 1}, {"a": 10**400}, np.float16(2), np.ones(2), object()]


def test_methods_presets_and_settings():
    chance, taken = random.Random(0), 0
    for _ in range(scaled(1000)):
        base, boosts = chance.choice([*BASES]), chance.sample([*ADDITIONS], chance.randint(0, 2))
        keys = [*BASES[base].schema.model_fields, *(f"{b}.{key}" for b in boosts for key in ADDITIONS[b].model_fields)]
        settings = {chance.choice([*keys, 3, "\ud800"]): chance.choice(VALUES) for _ in range(chance.randint(0, 2))}
        given = ["+".join([base, *boosts]), chance.choice(PRESETS), settings]
        if chance.random() < 0.2:
            given[chance.randrange(3)] = chance.choice([*VALUES, damaged(chance, given[0].encode()).decode("latin-1")])
        try:
            recipe = resolve(*given)
        except InvalidInputError as error:
            assert len(str(error).encode().splitlines()) == 1
        else:  # a job stores the settings as JSON, and a worker resolves them again
            assert resolve(recipe.method, given[1], json.loads(json.dumps(recipe.settings))) == recipe
            taken += 1
    assert taken > 100


def some_damage(chance, archive):
    return (with_damaged_member if chance.random() < 0.5 else damaged)(chance, archive)


def test_damaged_models(tmp_path):
    chance, refusals = random.Random(0), 0
    for _ in range(scaled(150)):
        (tmp_path / "model").write_bytes(some_damage(chance, chance.choice(MODELS)))
        try:
            load_model(tmp_path / "model")
        except InvalidInputError:
            refusals += 1
    assert refusals > 30


def test_damaged_classifiers(tmp_path):
    rows, path = WORLD.trainval[:100], tmp_path / "classifier"
    ZeroShotClassifier(WORLD.classes(), "gaussian").fit(WORLD.features[rows], WORLD.names(rows)).save(path)
    chance, whole, refusals = random.Random(0), path.read_bytes(), 0
    for _ in range(scaled(100)):
        path.write_bytes(some_damage(chance, whole))
        try:
            ZeroShotClassifier.load(path)
        except InvalidInputError:
            refusals += 1
    assert refusals > 30
