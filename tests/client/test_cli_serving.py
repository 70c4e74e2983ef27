import json

import numpy as np
import pytest


def test_classify(zsl, client, trained, world, tmp_path):
    np.save(tmp_path / "rows.npy", np.asfortranarray(world.features[:3], np.float64))
    expected = client.classify(trained, world.features[:3], top_k=2, scope="unseen")
    command = "classify", trained, "rows.npy", "--top-k=2", "--scope=unseen"
    assert zsl.json(*command) == {
        "labels": expected.labels.tolist(),
        "probabilities": expected.probabilities.tolist(),
        "version": 1,
        "rejected": [False] * 3,
    }
    header, *lines = zsl.table(*command)
    assert header == ["row", "probability", "class", "(version", "1)"]
    assert [line[0] for line in lines] == list("001122")
    assert lines[2] == ["1", f"{expected.probabilities[1, 0]:.4f}", "class", "01"]


@pytest.mark.parametrize(
    ("shape", "advice"), [((24, 5), "transpose it"), ((24, 1), "transpose it"), ((5, 7), "encoder")]
)
def test_rows_of_the_wrong_shape(zsl, trained, tmp_path, shape, advice):
    np.save(tmp_path / "rows.npy", np.ones(shape))
    assert advice in zsl.failure("classify", trained, "rows.npy")


def test_export(zsl, client, trained, tmp_path):
    client.export_onnx(trained, tmp_path / "expected.onnx", scope="unseen")
    assert zsl.text("export", trained, "m.onnx") == "Wrote version 1 to m.onnx.\n"
    assert zsl.json("export", trained, "m.onnx", "--scope=unseen", "--version=1") == {"path": "m.onnx", "version": 1}
    assert (tmp_path / "m.onnx").read_bytes() == (tmp_path / "expected.onnx").read_bytes()


def test_bars_appear_on_a_terminal_only(spawned_zsl, trained, pack):
    spawned_zsl.environment["FORCE_COLOR"] = "1"  # as build services set it
    commands = {
        "uploading": ("import", trained, pack),
        "classifying": ("classify", trained, pack),
        "downloading": ("export", trained, "m.onnx"),
    }
    for title, command in commands.items():
        status, output, screen = spawned_zsl.on_terminal(*command, "--json")
        assert (status, json.loads(output)) == (0, spawned_zsl.json(*command))
        assert title in screen
        assert "100%" in screen


def test_a_reader_that_stops_early_causes_no_noise(zsl, trained, pack):
    with zsl.start("classify", trained, pack, "--top-k=32") as process:
        assert process.stdout.readline().startswith("row")
        process.stdout.close()
        assert process.stderr.read() == ""
