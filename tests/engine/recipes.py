"""The methods that the contract covers, each with settings small enough for a test."""

from functools import cache

import numpy as np
import onnxruntime

from tests.worlds import SMALL_GAN, make_world
from zslengine import TrainingData, train

WORLD = make_world()
SMALL_PAPER = {
    "hidden": 64,
    "epochs": 6,
    "iterations": 60,
    "critic_steps": 2,
    "batch_size": 64,
    "learning_rate": 3e-3,
    "classification_weight": 1,
    "classifier_epochs": 12,
    "classifier_rate": 0.03,
    "synthetic_rows": 60,
    "zsl_synthetic_rows": 60,
}
RECIPES = {
    "gaussian": {"method": "gaussian"},
    "f-clswgan": {"method": "f-clswgan", "settings": SMALL_GAN},
    "f-clswgan+hars": {"method": "f-clswgan+hars", "settings": SMALL_GAN},
    "f-clswgan+hars, paper": {"method": "f-clswgan+hars", "preset": "paper-cub", "settings": SMALL_PAPER},
}


def training_data(world=WORLD, rows=None, **options):
    rows = world.trainval if rows is None else rows
    return TrainingData(world.features[rows], world.labels[rows], world.class_names, world.prototypes, **options)


def seen_only(world=WORLD):
    rows, classes = world.trainval, world.classes(world.seen)
    return TrainingData(world.features[rows], world.names(rows), list(classes), list(classes.values()))


@cache
def trained(recipe):
    return train(training_data(), **RECIPES[recipe])


def same_model(left, right):
    rows = WORLD.features[WORLD.test]
    return all(np.array_equal(left.predict_proba(rows, scope), right.predict_proba(rows, scope)) for scope in SCOPES)


SCOPES = ("all", "unseen")


def onnx_session(content):
    return onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
