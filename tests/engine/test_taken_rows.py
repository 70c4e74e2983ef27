from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from zslengine import load_model
from zslengine.evaluation.taken_rows import taken_rows

MODELS = sorted(Path(__file__).with_name("stored").glob("*.model"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_every_kind_of_model_takes_the_rows_that_it_predicts(path):
    model = load_model(path)
    names, newcomers = model.classes.names, np.flatnonzero(~model.classes.seen)[:2]
    rows = 3 * np.random.default_rng(0).standard_normal((600, model.core.feature_width), np.float32)
    labels = np.flatnonzero(model.classes.seen)[np.arange(len(rows)) % 2]
    pairs = zip((names[label] for label in labels), model.predict(rows), strict=True)
    expected = Counter(pair for pair in pairs if model.classes.positions[pair[1]] in newcomers)
    found = taken_rows(model, newcomers, rows, labels)
    assert {(entry.name, entry.taken_by): entry.taken for entry in found.shares} == expected != {}
    assert (found.rows, found.class_count) == (600, 2)
