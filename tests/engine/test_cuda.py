import pytest
import torch

from tests.engine.recipes import RECIPES, WORLD, run, same_model
from zslengine import Monitor, evaluate
from zslengine.monitor import Checkpoints

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("recipe", [name for name in RECIPES if name != "gaussian"])
def test_it_learns_repeats_and_resumes_on_cuda(recipe):
    def model(checkpoints):
        return run(recipe, device="cuda", monitor=Monitor(checkpoints=checkpoints)).model

    written = []
    first = model(Checkpoints(write=written.append, interval_seconds=0))
    assert evaluate(first, WORLD.features[WORLD.test], WORLD.labels[WORLD.test]).t1 > 50
    assert same_model(model(Checkpoints()), first)
    assert same_model(model(Checkpoints(written[len(written) // 2])), first)
