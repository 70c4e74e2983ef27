"""Models as released versions saved them. Add a file when the format grows; never remake one."""

import sys
from pathlib import Path

import numpy as np
import pytest

from tests.engine.recipes import SCOPES, WORLD, trained
from zslengine import load_model, save_model

FOLDER = Path(__file__).parent / "stored"


def answers(model, rows, newcomer):
    grown = model.with_classes({"newcomer": newcomer})
    return {scope: grown.predict_proba(rows, scope) for scope in SCOPES} | {"names": np.array(grown.class_names())}


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.model")), ids=lambda path: path.stem)
def test_a_stored_model_takes_a_class_and_answers_as_it_did(path):
    with np.load(path.with_suffix(".npz")) as then:
        now = answers(load_model(path), then["rows"], then["newcomer"])
        assert now["names"].tolist() == then["names"].tolist()
        for scope in SCOPES:
            np.testing.assert_allclose(now[scope], then[scope], atol=1e-3)


if __name__ == "__main__":
    recipe, stem = sys.argv[1:]
    model, rows, newcomer = trained(recipe).model, WORLD.features[WORLD.test[::25]], WORLD.prototypes[:2].mean(axis=0)
    with open(FOLDER / f"{stem}.npz", "xb") as file:
        np.savez(file, rows=rows, newcomer=newcomer, **answers(model, rows, newcomer))
    save_model(model, FOLDER / f"{stem}.model")
