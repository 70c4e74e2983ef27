import numpy as np
import onnxruntime
import pytest

from tests.engine.recipes import RECIPES, WORLD, run, same_model, shortcuts
from tests.gpu import GPU, needs_gpu
from zslengine import Monitor, evaluate
from zslengine.model.export import served_graph
from zslengine.monitor import Checkpoints
from zslserver.serving.scoring.sessions import Session, check_device

pytestmark = needs_gpu


def accuracy(model):
    return evaluate(model, WORLD.features[WORLD.test], WORLD.labels[WORLD.test]).t1


@pytest.mark.parametrize("recipe", [name for name in RECIPES if name not in ("gaussian", "auto", "auto, mixed")])
def test_it_learns_repeats_and_resumes_on_cuda(recipe):
    def model(checkpoints):
        return run(recipe, device=GPU, monitor=Monitor(checkpoints=checkpoints)).model

    written = []
    first = model(Checkpoints(write=written.append, interval_seconds=0))
    assert accuracy(first) > 50
    assert same_model(model(Checkpoints()), first)
    assert same_model(model(Checkpoints(written[len(written) // 2])), first)


def test_auto_tries_a_network_on_cuda():
    pytest.importorskip("scipy")
    with shortcuts(folds=1), pytest.MonkeyPatch.context() as patch:
        patch.setattr("zslengine.methods.auto.plan._ROWS_WORTH_A_NETWORK", 0)
        result = run("auto", device=GPU, settings={"budget": 40})
    assert next(candidate.t1 for candidate in result.candidates if candidate.name == "dem") > 50
    assert accuracy(result.model) > 50


@pytest.mark.skipif(
    "CUDAExecutionProvider" not in onnxruntime.get_available_providers(), reason="needs onnxruntime-gpu"
)
@pytest.mark.parametrize("recipe", RECIPES)
def test_the_gpu_serves_the_engines_answers(recipe):
    if recipe.startswith("auto"):
        pytest.importorskip("scipy")
    check_device(GPU)
    model, rows = run(recipe).model, WORLD.features[WORLD.test].astype(np.float32)
    everything = model.classes.in_scope("all")
    session = Session(served_graph(model, model.head_for(everything)), GPU)
    _, found = session.run(rows, np.zeros(len(everything), np.float32), np.array([model.offset(0)], np.float32))
    np.testing.assert_allclose(found, model.predict_proba(rows), atol=1e-4)
