"""Each preset's changes to the defaults in `settings`. A key with a dot counts only when its boost is used."""

from typing import Any

Presets = dict[str, dict[str, Any]]

QUICK = "quick"
VALIDATED = "validated"
_PAPER_PRESETS = ("paper-awa2", "paper-cub", "paper-sun", "paper-flo")
PRESETS = (QUICK, VALIDATED, *_PAPER_PRESETS)


def _papers(common: dict[str, Any], **by_data_set: tuple[Any, Any, Any, Any]) -> Presets:
    """Make the four paper presets. Each keyword has its values for AWA2, CUB, SUN and FLO."""
    return {
        name: _PAPER | common | {key.replace("__", "."): values[column] for key, values in by_data_set.items()}
        for column, name in enumerate(_PAPER_PRESETS)
    }


def _validated(presets: Presets, changes: dict[str, Any]) -> Presets:
    """Make `validated` from `paper-cub`. It is calibrated, and runs HarST, as `quick` is and does."""
    kept = {key: value for key, value in presets["paper-cub"].items() if not key.startswith("harst.")}
    return {VALIDATED: kept | {"temperature": None, "unseen_offset": None, "averaging": 0.99} | changes}


# A loss that compares rows directly can use more directions, and less noise, than a critic alone can.
_WIDE = {"directions": 128, "prototype_noise": 0.4}
_QUICK_VAE_GAN = {QUICK: _WIDE | {"epochs": 20, "critic_steps": 2}}

_PAPER = {
    "prototype_noise": 0.0,
    "iterations": None,
    "averaging": 0.0,
    "temperature": 1.0,
    "unseen_offset": 0.0,
    "lsa.target": "labels",
    "lsa.hidden": 4096,
    "lsa.weight": 1.0,
    "hars.hss_rows": "mixed",
    "hars.alpha": 2.0,
    "hars.beta": 2.0,
    "harst.fill_empty": True,
    "harst.keep": False,
    "harst.warm_start": False,
    "harst.as_examples": False,
    "harst.hold_balance": False,
}
_GENERATOR = {"space": "min-max", "classifier": "softmax"}
_GAN = _GENERATOR | {"hidden": 4096, "noise_width": None}
_SELECTIONS = ("pncf", "cf", "cf", "cf")
_GAN_ROUNDS = (5, 6, 4, 6)

# Where the HardBoost paper gives a value, it is used with or without a boost, so that a comparison changes one thing.
# That paper has no FLO experiment. FLO takes the values of the base's authors or, failing those, the values for CUB.
DEM = {QUICK: _WIDE | {"learning_rate": 1e-3, "epochs": 8}} | _papers(
    {"space": "raw", "learning_rate": 1e-3, "batch_size": 128},
    epochs=(5, 30, 30, 30),
    hidden=(1600, 1200, 1600, 1200),
    weight_decay=(1e-3, 1e-2, 1e-5, 1e-2),
    distance=("euclidean", "cosine", "euclidean", "cosine"),
    harst__rounds=(6, 9, 12, 9),
    harst__selection=_SELECTIONS,
)
F_CLSWGAN = _papers(
    _GAN,
    epochs=(20, 50, 50, 97),
    learning_rate=(2e-4, 2e-4, 2e-4, 1e-4),
    batch_size=(128, 128, 128, 64),
    classification_weight=(0.01, 0.01, 0.01, 0.1),
    zsl_synthetic_rows=(300, 300, 100, 300),
    synthetic_rows=(1800, 300, 400, 1200),
    classifier_epochs=(30, 30, 30, 25),
    classifier_rate=(2e-4, 2e-4, 2e-4, 1e-3),
    classifier_batch_size=(256, 256, 256, None),
    harst__rounds=_GAN_ROUNDS,
    harst__selection=_SELECTIONS,
)

_VAE_GAN = _GAN | {"adaptive_penalty": True, "vae_weight": 1.0, "classifier_epochs": 25}
_VAE_GAN |= {"second_critic_training": "published"}
_VAE_GAN_COLUMNS: dict[str, tuple[Any, Any, Any, Any]] = {
    "critic_weight": (10.0, 10.0, 1.0, 10.0),
    "second_critic_weight": (10.0, 10.0, 1.0, 10.0),
    "fakes": ("posterior", "posterior", "posterior", "prior"),
    "synthetic_rows": (1800, 300, 400, 1200),
    "zsl_synthetic_rows": (1800, 300, 400, 1200),
    "harst__rounds": _GAN_ROUNDS,
    "harst__selection": _SELECTIONS,
}
F_VAEGAN_D2 = _QUICK_VAE_GAN | _papers(
    _VAE_GAN | {"classifier_batch_size": None},
    **_VAE_GAN_COLUMNS,
    epochs=(120, 300, 400, 500),
    learning_rate=(1e-5, 1e-4, 1e-3, 1e-4),
    classifier_rate=(1e-3, 1e-3, 5e-4, 1e-3),
)
TF_VAEGAN = _QUICK_VAE_GAN | _papers(
    _VAE_GAN | {"decoder_rate": 1e-4},
    **_VAE_GAN_COLUMNS,
    epochs=(120, 200, 300, 500),
    learning_rate=(1e-5, 1e-4, 5e-4, 1e-4),
    classifier_rate=(5e-4, 5e-4, 5e-4, 1e-3),
    classifier_batch_size=(64, 64, 64, None),
    decoder_weight=(0.1, 0.01, 0.01, 0.01),
    decoder_learns_from_fakes=(False, True, True, True),
    feedback_rate=(1e-4, 1e-5, 1e-4, 1e-5),
    feedback_weight=(0.01, 1.0, 0.1, 0.5),
    synthesis_feedback_weight=(0.01, 1.0, 0.01, 0.5),
)
CADA_VAE = {QUICK: _WIDE | {"learning_rate": 1e-3, "epochs": 15, "lsa.target": "labels"}} | _papers(
    _GENERATOR
    | {"hidden": 1560, "decoder_hidden": 1660, "prototype_hidden": 1450, "prototype_decoder_hidden": 665}
    | {"epochs": 100, "learning_rate": 1.5e-4, "batch_size": 50, "sampling": "published"}
    | {"synthetic_rows": 400, "zsl_synthetic_rows": 200, "classifier_rate": 1e-3, "classifier_batch_size": 32},
    classifier_epochs=(29, 23, 21, 23),
)

# An epoch is a number of steps, so that a length that suits validation's rows suits all of them.
_CHOSEN_EPOCHS = {"epochs": None, "iterations": 100}
_CHOSEN_SOFTMAX = {"classifier_epochs": None, "classifier_rate": 1e-3, "classifier_batch_size": 256}
_CHOSEN_SOFTMAX |= {"zsl_synthetic_rows": None}  # the softmax that meets real rows picks better among the unseen too
_CENTRED = {"centre_prototypes": True, "prototype_noise": 0.4}
_VALIDATED_GAN = _CHOSEN_EPOCHS | _CHOSEN_SOFTMAX | _CENTRED | {"batch_size": 64}
DEM |= _validated(DEM, _CHOSEN_EPOCHS)
F_CLSWGAN |= _validated(F_CLSWGAN, _VALIDATED_GAN | {"classification_weight": 0.1, "prototype_noise": 0.9})
F_VAEGAN_D2 |= _validated(F_VAEGAN_D2, _VALIDATED_GAN)
TF_VAEGAN |= _validated(TF_VAEGAN, _VALIDATED_GAN)
CADA_VAE |= _validated(CADA_VAE, _CHOSEN_SOFTMAX)  # its losses' weights rise over all of its epochs
