"""Models as released versions saved them. Add a file when the format grows; never remake one."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.engine.recipes import ONE_STEP, SCOPES, WORLD, trained, training_data
from zslengine import Monitor, load_model, save_model, train
from zslengine.model import archive
from zslengine.monitor import Checkpoints

FOLDER = Path(__file__).parent / "stored"
STORED_FIELDS = {
    "model": "core classes",
    "core": "feature_width trunk heads combiner encoder gate rejector example_anchor scarce_names scarce_records",
    "classes": "names prototypes seen records",
    "combiner": "temperature unseen_offset",
    "rejector": "unseen_shift thresholds unseen_thresholds",
    "unit-length": "",
    "signed-root": "",
    "rescale": "shift scale",
    "dense": "weight bias",
    "leaky-relu": "slope",
    "beside": "left right",
    "residual": "branch",
    "sigmoid": "",
    "sample": "noise_width power",
    "mean-regression": "scaling anchors gamma coefficients intercept prototype_weight",
    "synthesiser": "conditioning network noise_width spread seed finishing",
    "regression-encoder": "regression origin precision",
    "discriminant-encoder": "synthesiser row_count precision",
    "softmax-encoder": "synthesiser heads",
    "blend-encoder": "prediction networks weights precision scatter typical_bias",
    "cosine-encoder": "sharpness centre spread cross_modal",
    "prediction": "regressions precision typical_square evening seen_means crowding",
    "precision": "axes diagonal correction",
}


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


def test_the_stored_tags_and_field_names_never_change():
    assert {tag: " ".join(archive._field_names(kind)) for tag, kind in archive._TYPES.items()} == STORED_FIELDS


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.model")), ids=lambda path: path.stem)
def test_a_stored_model_is_written_back_with_the_names_that_it_had(path, tmp_path):
    def words(file):
        with np.load(file) as arrays:
            return set(re.findall(r'"([a-z_-]+)"', arrays["manifest"].tobytes().decode()))

    save_model(load_model(path), tmp_path / "model")
    assert words(tmp_path / "model") >= words(path)


def test_checkpoints_keep_their_keys():
    written = []
    monitor = Monitor(checkpoints=Checkpoints(write=written.append))
    train(training_data(), "f-vaegan-d2", settings=ONE_STEP | {"hidden": 8}, monitor=monitor)
    assert written[-1].keys() >= {
        "rehearsal network|epochs",
        "network|weights/network.spread",
        "network|weights/result.spread",
        "network|weights/encoder.0.weight",
        "network|encoder/0/exp_avg",
    }


if __name__ == "__main__":
    recipe, stem = sys.argv[1:]
    model, rows, newcomer = trained(recipe).model, WORLD.features[WORLD.test[::25]], WORLD.prototypes[:2].mean(axis=0)
    with open(FOLDER / f"{stem}.npz", "xb") as file:
        np.savez(file, rows=rows, newcomer=newcomer, **answers(model, rows, newcomer))
    save_model(model, FOLDER / f"{stem}.model")
