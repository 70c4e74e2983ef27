import numpy as np
import onnxruntime
import pytest

from tests.engine.recipes import RECIPES, WORLD, one_thread, onnx_session, trained
from zslengine import to_onnx
from zslengine.model.export import served_graph


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("scope", ["all", "unseen", ["class 00", "class 09"]], ids=str)
@pytest.mark.parametrize("feeds_records", [False, True])
def test_the_served_graph_equals_the_export(recipe, scope, feeds_records):
    model, rows = trained(recipe).model, WORLD.features[WORLD.test]
    chosen = model.classes.in_scope(scope)
    graph = served_graph(model, model.head_for(chosen), feeds_records=feeds_records)
    options = one_thread()
    weights = [onnxruntime.OrtValue.ortvalue_from_numpy(values) for values in graph.weights.values()]
    options.add_external_initializers(list(graph.weights), weights)
    inputs = graph.feeds | {
        "features": rows,
        "mask": np.float32(np.where(chosen, 0, -np.inf)),
        "offset": np.float32([model.core.calibration.unseen_offset]),
    }
    (served,) = onnxruntime.InferenceSession(graph.definition, options).run(["probabilities"], inputs)
    (exported,) = onnx_session(to_onnx(model, scope)).run(["probabilities"], {"features": rows})
    np.testing.assert_allclose(served[:, chosen], exported, atol=5e-5)
    assert not served[:, ~chosen].any()
