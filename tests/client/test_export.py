import json
import os

import numpy as np
import onnxruntime
import pytest

from tests.client.files import refused


@pytest.mark.parametrize("scope", ["all", "unseen", ["class 09", "class 02"]])
def test_the_file_answers_as_the_server_does(client, trained, world, tmp_path, scope):
    assert client.export_onnx(trained, str(tmp_path / "m.onnx"), scope=scope) == 1
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx", providers=["CPUExecutionProvider"])
    metadata = session.get_modelmeta().custom_metadata_map
    names = json.loads(metadata.pop("class_names"))
    assert metadata == {"classifier": trained, "version": "1", "encoder": ""}
    assert names == sorted(names)  # the order of registration, whatever the scope's
    (probabilities,) = session.run(["probabilities"], {"features": world.features})
    served = client.classify(trained, world.features, scope=scope)
    assert [names[column] for column in probabilities.argmax(axis=1)] == served.labels[:, 0].tolist()
    np.testing.assert_allclose(probabilities.max(axis=1), served.probabilities[:, 0], atol=1e-4)


def test_a_broken_download_leaves_the_old_file_and_nothing_else(client, trained, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "m.onnx").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        client.export_onnx(trained, tmp_path / "m.onnx", on_progress=interrupt)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("m.onnx", "old")]


def test_a_link_is_written_through(client, trained, tmp_path):
    (tmp_path / "link").symlink_to("m.onnx")
    client.export_onnx(trained, tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert b"class_names" in (tmp_path / "m.onnx").read_bytes()


@pytest.mark.parametrize(("target", "advice"), [(".", "file's name"), ("pipe", "file's name"), ("no/m.onnx", "exists")])
def test_places_that_cannot_take_a_file(client, trained, tmp_path, target, advice):
    os.mkfifo(tmp_path / "pipe")
    with refused(f"cannot write {tmp_path / target}", advice):
        client.export_onnx(trained, tmp_path / target)
    assert (tmp_path / "pipe").is_fifo()
