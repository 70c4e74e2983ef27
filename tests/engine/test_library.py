"""The engine with no server."""

import json
import subprocess
import sys

import numpy as np
import pytest

from tests.engine.recipes import RECIPES, trained
from zslengine import InvalidInputError, load_model, save_model

USE_A_MODEL = """
import sys
from zslengine import load_model, to_onnx
for path in sys.argv[1:]:
    model = load_model(path).with_classes({"new": [1, 2, 3, 4, 5, 6]})
    model.predict([[1] * 24])
    to_onnx(model)
print(sorted({"torch", "grpc", "sqlalchemy", "dbos"} & set(sys.modules)))
"""


def test_a_saved_model_takes_classes_and_exports_without_torch(tmp_path):
    for recipe in RECIPES:
        save_model(trained(recipe).model, tmp_path / recipe)
    output = subprocess.check_output([sys.executable, "-c", USE_A_MODEL, *tmp_path.iterdir()], text=True)
    assert output.strip() == "[]"


@pytest.mark.parametrize("damage", ["empty", "truncated", "flipped"])
def test_a_damaged_file_is_refused(damage, tmp_path):
    path = tmp_path / "model"
    save_model(trained("gaussian").model, path)
    whole = path.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes(byte ^ 1 for byte in whole[middle : middle + 400]) + whole[middle + 400 :]
    path.write_bytes({"empty": b"", "truncated": whole[:middle], "flipped": flipped}[damage])
    with pytest.raises(InvalidInputError, match="not a saved model, or is damaged"):
        load_model(path)


@pytest.mark.parametrize("manifest", [{"format": 99}, {"format": 1, "root": {"type": "future", "fields": {}}}])
def test_a_file_from_a_newer_release_is_refused(manifest, tmp_path):
    np.savez(tmp_path / "model.npz", manifest=np.frombuffer(json.dumps(manifest).encode(), np.uint8))
    with pytest.raises(InvalidInputError, match="newer release"):
        load_model(tmp_path / "model.npz")
