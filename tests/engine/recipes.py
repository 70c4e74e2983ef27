"""The methods that the contract covers, each with settings small enough for a test."""

from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import onnxruntime

from tests.worlds import SMALL_GAN, make_world
from zslengine import Monitor, TrainingData, train
from zslengine.methods.auto.plan import plan
from zslengine.methods.catalogue import resolve
from zslengine.methods.neural.setup import fit_space, prepare
from zslengine.methods.task import Task

WORLD = make_world()
SMALL_NETWORK = {"epochs": 4, "iterations": 40, "hidden": 64, "learning_rate": 5e-3, "averaging": 0.9}
BRIEF_NETWORK = SMALL_NETWORK | {"iterations": 3}
ONE_STEP = {"epochs": 1, "iterations": 1}
SMALL_CADA = SMALL_NETWORK | {"latent": 8, "decoder_hidden": 32, "prototype_hidden": 32, "prototype_decoder_hidden": 32}
SMALL_SOFTMAX = {"classifier_epochs": 12, "classifier_rate": 0.03, "synthetic_rows": 60, "zsl_synthetic_rows": 60}
SMALL_PAPER = SMALL_SOFTMAX | {"hidden": 64, "epochs": 6, "iterations": 60, "critic_steps": 2, "learning_rate": 3e-3}
SMALL_VAE_GAN = SMALL_GAN | {"temperature": 1.5, "unseen_offset": 0}
SMALL_HARST = {"harst.rounds": 2}
UNSEEN_POOL = {"pool": WORLD.features[WORLD.test_unseen], "pool_is_unseen": True}
MIXED_POOL = {"pool": WORLD.features[WORLD.test]}


def recipe(method, settings=None, preset="quick", pool=None):
    return {"method": method, "settings": settings, "preset": preset}, pool or {}


RECIPES = {
    "auto": recipe("auto"),
    "auto, mixed": recipe("auto", pool=MIXED_POOL),
    "gaussian": recipe("gaussian"),
    "gaussian+harst, gated": recipe("gaussian+harst", SMALL_HARST, pool=UNSEEN_POOL),
    "dem": recipe("dem", SMALL_NETWORK),
    "dem+harst, mixed": recipe("dem+harst", SMALL_NETWORK | SMALL_HARST | {"harst.selection": "pncf"}, pool=MIXED_POOL),
    "dem, paper": recipe("dem", {"hidden": 64, "epochs": 6, "iterations": 100, "weight_decay": 1e-5}, "paper-sun"),
    "f-clswgan": recipe("f-clswgan", SMALL_GAN),
    "f-clswgan+hars": recipe("f-clswgan+hars", SMALL_GAN),
    "f-clswgan+hars, paper": recipe(
        "f-clswgan+hars", SMALL_PAPER | {"batch_size": 64, "classification_weight": 1}, "paper-cub"
    ),
    "f-vaegan-d2+lsa, transductive": recipe("f-vaegan-d2+lsa", SMALL_VAE_GAN | {"lsa.hidden": 32}, pool=UNSEEN_POOL),
    "tf-vaegan+hars+lsa+harst, mixed": recipe(
        "tf-vaegan+hars+lsa+harst", SMALL_VAE_GAN | SMALL_HARST | {"lsa.hidden": 32}, pool=MIXED_POOL
    ),
    "tf-vaegan, paper": recipe(
        "tf-vaegan",
        SMALL_PAPER | {"epochs": 4, "critic_steps": 1, "critic_weight": 1, "classifier_epochs": 4},
        "paper-cub",
    ),
    "cada-vae+hars+lsa": recipe("cada-vae+hars+lsa", SMALL_CADA | {"lsa.hidden": 32}),
}


def training_data(world=WORLD, rows=None, **options):
    rows = world.trainval if rows is None else rows
    return TrainingData(world.features[rows], world.labels[rows], world.class_names, world.prototypes, **options)


def seen_only(world=WORLD, **options):
    rows, classes = world.trainval, world.classes(world.seen)
    return TrainingData(world.features[rows], world.names(rows), list(classes), list(classes.values()), **options)


def run(name, data=training_data, **options):
    """`data` makes the training data, given the recipe's pool."""
    arguments, pool = RECIPES[name]
    return train(data(**pool), **arguments | options)


@contextmanager
def shortcuts(folds=4):
    """Give `auto` fewer than the twelve folds that it takes for so few classes, and a gate hardly any steps."""
    with (
        patch("zslengine.methods.auto.training.plan", lambda *given: replace(plan(*given), folds=folds, rounds=1)),
        patch("zslengine.methods.boosts.harst_gate._ITERATIONS", 2),
    ):
        yield


@cache
def trained(name):
    return run(name)


def same_model(left, right):
    rows = WORLD.features[WORLD.test]
    return all(np.array_equal(left.predict_proba(rows, scope), right.predict_proba(rows, scope)) for scope in SCOPES)


SCOPES = ("all", "unseen")


def one_thread():
    """A session's idle threads spin, which would cost far more than these small models do."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return options


def onnx_session(content):
    return onnxruntime.InferenceSession(content, one_thread(), providers=["CPUExecutionProvider"])


def setup_for(base, data=None, extra_losses=None, pseudo_labels=None, **changes):
    settings, task = resolve(base, settings=changes).base_settings, Task(data or training_data(), 0, "cpu")
    task = replace(task, extra_losses=extra_losses or {}, pseudo_labels=pseudo_labels)
    return settings, prepare(settings, task, fit_space(settings, task.data), Monitor())
