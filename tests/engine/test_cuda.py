import numpy as np
import onnxruntime
import pytest
import torch

from tests.engine.recipes import RECIPES, WORLD, run, same_model
from zslengine import Monitor, evaluate
from zslengine.model.export import served_graph
from zslengine.monitor import Checkpoints
from zslserver.serving.sessions import Session, check_device

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("recipe", [name for name in RECIPES if name not in ("gaussian", "auto", "auto, mixed")])
def test_it_learns_repeats_and_resumes_on_cuda(recipe):
    def model(checkpoints):
        return run(recipe, device="cuda", monitor=Monitor(checkpoints=checkpoints)).model

    written = []
    first = model(Checkpoints(write=written.append, interval_seconds=0))
    assert evaluate(first, WORLD.features[WORLD.test], WORLD.labels[WORLD.test]).t1 > 50
    assert same_model(model(Checkpoints()), first)
    assert same_model(model(Checkpoints(written[len(written) // 2])), first)


@pytest.mark.skipif(
    "CUDAExecutionProvider" not in onnxruntime.get_available_providers(), reason="needs onnxruntime-gpu"
)
@pytest.mark.parametrize("recipe", RECIPES)
def test_the_gpu_serves_the_engines_answers(recipe):
    check_device("cuda")
    model, rows = run(recipe).model, WORLD.features[WORLD.test].astype(np.float32)
    everything = model.classes.in_scope("all")
    session = Session(served_graph(model, model.head_for(everything)), "cuda")
    _, found = session.run(rows, np.zeros(len(everything), np.float32), np.array([model.offset(0)], np.float32))
    np.testing.assert_allclose(found, model.predict_proba(rows), atol=1e-4)
