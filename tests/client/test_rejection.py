"""The options that shape an answer: "none of these", and the balance between seen and unseen classes."""

import numpy as np
import onnxruntime
import pytest


@pytest.fixture(scope="module")
def rows(world):
    """Fifty rows of known classes, then fifty of noise."""
    return np.concatenate([world.features[world.test_seen[:50]], np.random.default_rng(0).normal(size=(50, 24))])


def test_noise_is_rejected_in_a_call_a_stream_and_a_command(zsl, client, trained, rows, tmp_path):
    assert client.classify(trained, rows).rejected.tolist() == [False] * 100
    rejected = client.classify(trained, rows, false_reject_rate=0.05).rejected
    assert rejected[:50].mean() < 0.2 < 0.8 < rejected[50:].mean()
    (streamed,) = client.classify_stream(trained, [np.tile(rows, (120, 1))], version=1, false_reject_rate=0.05)
    assert streamed.rejected.tolist() == rejected.tolist() * 120

    np.save(tmp_path / "rows.npy", rows)
    lines = zsl.text("classify", trained, "rows.npy", "--false-reject-rate=0.05", "--version=1").splitlines()[1:]
    assert [line.endswith("  none of these") for line in lines] == rejected.tolist()


def test_the_bias_moves_the_balance(client, trained, world, rows):
    unseen = list(world.classes(~world.seen))
    low, plain, high = (
        np.isin(client.classify(trained, rows, unseen_bias=x).labels, unseen).sum() for x in (-50, 0, 50)
    )
    assert low < plain < high


def test_the_exported_file_holds_both(zsl, client, trained, rows, tmp_path):
    zsl.text("export", trained, "m.onnx", "--unseen-bias=-2", "--false-reject-rate=0.05")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx", providers=["CPUExecutionProvider"])
    probabilities, rejected = session.run(["probabilities", "rejected"], {"features": rows.astype(np.float32)})
    served = client.classify(trained, rows, unseen_bias=-2, false_reject_rate=0.05)
    assert rejected.tolist() == served.rejected.tolist()
    np.testing.assert_allclose(probabilities.max(axis=1), served.probabilities[:, 0], atol=1e-4)
