"""The published recipes, as changes to the `quick` defaults in `settings`."""

from typing import Any

QUICK = "quick"
PRESETS = (QUICK, "paper-awa2", "paper-cub", "paper-sun", "paper-flo")

_PAPER_GAN = {
    "space": "min-max",
    "prototype_noise": 0.0,
    "hidden": 4096,
    "noise_width": None,
    "iterations": None,
    "averaging": 0.0,
    "classifier": "softmax",
    "temperature": 1.0,
    "unseen_offset": 0.0,
}
# HardBoost's settings, which serve with or without a boost so that a comparison changes one thing.
_HARDBOOST_F_CLSWGAN = _PAPER_GAN | {
    "learning_rate": 2e-4,
    "batch_size": 128,
    "classification_weight": 0.01,
    "classifier_epochs": 30,
    "classifier_rate": 2e-4,
    "classifier_batch_size": 256,
}
# HardBoost has no FLO experiment, so these are the f-CLSWGAN authors' settings.
_FLO_F_CLSWGAN = _PAPER_GAN | {
    "learning_rate": 1e-4,
    "batch_size": 64,
    "classification_weight": 0.1,
    "classifier_epochs": 25,
    "classifier_rate": 1e-3,
    "classifier_batch_size": None,
}

F_CLSWGAN_PRESETS: dict[str, dict[str, Any]] = {
    "paper-awa2": _HARDBOOST_F_CLSWGAN | {"epochs": 20, "zsl_synthetic_rows": 300, "synthetic_rows": 1800},
    "paper-cub": _HARDBOOST_F_CLSWGAN | {"epochs": 50, "zsl_synthetic_rows": 300, "synthetic_rows": 300},
    "paper-sun": _HARDBOOST_F_CLSWGAN | {"epochs": 50, "zsl_synthetic_rows": 100, "synthetic_rows": 400},
    "paper-flo": _FLO_F_CLSWGAN | {"epochs": 97, "zsl_synthetic_rows": 300, "synthetic_rows": 1200},
}
