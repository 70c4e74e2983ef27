import re

import numpy as np
import pytest

from tests.engine.recipes import WORLD, seen_only, trained, training_data
from zslengine import InvalidInputError, Monitor, TrainingData, TrainingError, train

GOOD = {"features": [[1, 2], [3, 4]], "labels": ["cat", "cat"], "class_names": ["cat", "dog"], "prototypes": [[1], [2]]}


def refused(message):
    return pytest.raises(InvalidInputError, match=re.escape(message))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": [[1, 2], [3, np.nan]]}, "features row 1, column 1 is NaN"),
        ({"features": [[1e300, 2], [3, 4]]}, "features row 0, column 0 is inf"),
        ({"features": [[1, 2], [3]]}, "give rows of equal length"),
        ({"features": [["1", "2"], ["3", "4"]]}, "not an array of real numbers"),
        ({"features": [1, 2]}, "features has shape (2,)"),
        ({"labels": ["cat"]}, "one label for each of the 2 rows"),
        ({"labels": ["cat", "Dog"]}, "labels row 1 is 'Dog', which is not a class; did you mean 'dog'?"),
        ({"labels": [0, 2]}, "labels row 1 is 2"),
        ({"labels": [0, 0.5]}, "labels row 1 is 0.5"),
        ({"class_names": ["cat", "cat"]}, "class_names[1] repeats 'cat'"),
        ({"class_names": ["cat", " "]}, "class_names[1] is empty"),
        ({"class_names": ["cat", "a\nb"]}, "line breaks"),
        ({"prototypes": [[1], [0]]}, "class 'dog' is all zeros"),
        ({"prototypes": [[1]]}, "1 rows for 2 class names"),
        ({"pool": [[1, 2, 3]]}, "pool has rows of 3 values"),
        ({"pool": np.empty((0, 2))}, "pool has no rows"),
        ({"shared_space": True}, "features have 2 values and prototypes 1"),
    ],
)
def test_bad_data_is_named(change, message):
    with refused(message):
        TrainingData(**GOOD | change)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "magic"}, "method is 'magic'"),
        ({"method": "gaussian+hars"}, "needs a base that generates rows"),
        ({"method": "f-clswgan+hars+hars"}, "has hars twice"),
        ({"method": "f-clswgan+"}, "is not a boost"),
        ({"preset": "slow"}, "preset is 'slow'"),
        ({"settings": {"ridge": 1}}, "name a method that has it, such as gaussian"),
        ({"method": "gaussian", "settings": {"ridg": 1}}, "did you mean 'ridge'?"),
        ({"method": "gaussian", "settings": {"ridge": -1}}, "setting ridge is -1"),
        ({"method": "gaussian", "settings": {"ridge": float("nan")}}, "setting ridge is nan"),
        ({"method": "f-clswgan", "settings": {"hidden": 10**9}}, "setting hidden is 1000000000"),
        ({"method": "f-clswgan", "settings": {"epochs": 1.5}}, "setting epochs is 1.5"),
        ({"method": "f-clswgan", "settings": {"hars.k": 2}}, "has no setting 'hars.k'"),
        ({"method": "f-clswgan+hars", "settings": {"hars.beta": 0}}, "setting hars.beta is 0"),
        ({"method": "dem+lsa"}, "lsa needs a base that generates rows"),
        ({"method": "auto+harst"}, "use auto alone"),
        ({"method": "dem+harst"}, "no pool is set"),
        ({"method": "f-clswgan", "settings": {"space": "raw"}}, "setting space is 'raw'"),
        ({"seed": -1}, "seed is -1"),
        ({"device": "gpu"}, "device is 'gpu'"),
        ({"device": "cuda:99"}, "device is 'cuda:99'"),
    ],
)
def test_a_bad_request_is_named(arguments, message):
    with refused(message):
        train(TrainingData(**GOOD), **arguments)


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("dem", {}, "learns nothing from one with these settings; leave it out, or use dem+harst"),
        ("tf-vaegan", {"second_critic": False}, "learns nothing from one"),
        ("dem+harst", {"harst.selection": "best"}, "make it 'cf', 'pncf'"),
        ("dem+harst", {"harst.priors": {"dog": 1}}, "serves only pncf"),
        ("dem+harst", {"harst.selection": "pncf", "harst.priors": {"dog": 0}}, "harst.priors['dog'] is 0"),
        ("dem+harst", {"harst.selection": "pncf", "harst.priors": {"Dog": 1}}, "did you mean 'dog'?"),
        ("dem+harst", {"harst.selection": "pncf", "harst.priors": {}}, "lacks 'dog'"),
    ],
)
def test_a_bad_request_with_a_pool_is_named(method, settings, message):
    with refused(message):
        train(TrainingData(**GOOD, pool=[[1, 2]]), method, settings=settings)


def test_training_needs_rows():
    with refused("no training samples"):
        train(training_data(rows=[]))


@pytest.mark.parametrize(
    ("scope", "message"),
    [("some", "scope is 'some'"), ([], "empty list"), (["class 00", "class 1"], "scope[1] is 'class 1'")],
)
def test_a_bad_scope_is_named(scope, message):
    with refused(message):
        trained("gaussian").model.predict(WORLD.features, scope)


def test_scope_unseen_needs_an_unseen_class():
    with refused("register a new class"):
        train(seen_only(), "gaussian").model.predict(WORLD.features, "unseen")


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ({"class 00": np.ones(6)}, "already has a class 'class 00'"),
        ({"new": np.ones(5)}, "class 'new' has 5 values; give 6"),
        ({"new": np.zeros(6)}, "all zeros"),
    ],
)
def test_a_bad_new_class_is_named(classes, message):
    with refused(message):
        trained("gaussian").model.with_classes(classes)


def test_a_loss_that_is_not_finite_stops_training():
    with pytest.raises(TrainingError, match="the penalty loss became nan at step 3"):
        Monitor().report(3, 10, {"distance": 1.0, "penalty": float("nan")})
