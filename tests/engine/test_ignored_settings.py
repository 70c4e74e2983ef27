import warnings

import pytest

from tests.engine.recipes import MIXED_POOL, ONE_STEP, same_model, training_data
from zslengine import train
from zslengine.methods.catalogue import BASES, resolve
from zslengine.methods.settings import CONDITIONS

TINY = ONE_STEP | {"hidden": 8, "temperature": 1, "unseen_offset": 0}
GAN = TINY | {"critic_steps": 1, "synthetic_rows": 5}
SOFTMAX = {"classifier": "softmax", "classifier_epochs": 1}
CLOSED = {"prototype_scaling": "unit", "kernel_width": 2, "ridge": 0.03, "shrinkage": 0.5, "uncertainty": 0}
ROUND = {"harst.rounds": 1}
# A method, the settings that make it ignore some others, those others, and its pool.
CASES = [
    ("gaussian", CLOSED, {"prototype_weight": 1, "em_rounds": 1, "em_anchor": 99}, {}),
    (
        "f-vaegan-d2+hars+lsa",
        GAN | {"hars.hss": False, "hars.hus": False, "lsa.target": "means"},
        {"pool_directions": False, "centre_prototypes": True, "most_epochs": 1, "second_critic": False}
        | {"zsl_synthetic_rows": 1, "classifier_epochs": 1, "classifier_rate": 1, "classifier_batch_size": 1}
        | {"hars.hss_rows": "mixed", "hars.alpha": 9, "hars.beta": 9}
        | {"lsa.mix": 0.1, "lsa.concentration": 1, "lsa.hidden": 1, "lsa.rate": 1},
        {},
    ),
    (
        "cada-vae",
        TINY | SOFTMAX | {"space": "min-max"},
        {"directions": 1, "shrinkage": 1, "prototype_directions": 1, "prototype_scaling": "standard"}
        | {"classifier_shrinkage": 0.1},
        {},
    ),
    (
        "tf-vaegan+harst",
        GAN | ROUND | {"harst.warm_start": False, "harst.selection": "random"},
        {"second_critic_weight": 99, "second_critic_training": "published", "harst.epoch_share": 1}
        | {"harst.k": 1, "harst.fill_empty": True, "harst.gate": False},
        MIXED_POOL,
    ),
    ("gaussian+harst", CLOSED | ROUND, {"harst.warm_start": False, "harst.as_examples": False}, MIXED_POOL),
]


@pytest.mark.parametrize(("method", "settings", "ignored", "pool"), CASES, ids=[case[0] for case in CASES])
def test_a_setting_that_changes_nothing_gets_a_warning(method, settings, ignored, pool):
    with warnings.catch_warnings(action="error"):
        plain = train(training_data(**pool), method, settings=settings).model
    with pytest.warns(UserWarning) as caught:
        other = train(training_data(**pool), method, settings=settings | ignored).model
    assert same_model(plain, other)
    said = [str(warning.message).split(" here; it is read only ")[0] for warning in caught]
    assert said == [f"{method} ignores the setting {key}" for key in sorted(ignored)]


def test_the_cases_cover_every_condition():
    assert {key for rule in CONDITIONS for key in rule.keys} == {key for case in CASES for key in case[2]}


def test_a_preset_that_the_method_lacks_gets_one_too():
    (warning,) = resolve("auto", "paper-cub").ignored(False, False, False)
    assert warning.startswith("auto ignores the preset paper-cub")


@pytest.mark.parametrize("base", BASES)
def test_a_versions_whole_settings_may_be_given_again(base):
    assert resolve(base, "validated", resolve(base).settings).ignored(False, False, False) == []
