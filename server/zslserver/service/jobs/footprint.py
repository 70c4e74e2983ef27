"""A rough estimate of a job's memory, so that one that could never fit is refused before it kills a worker."""

from collections.abc import Mapping
from typing import Any

from zslserver.errors import LimitError
from zslserver.store.tables import Classifier

_VALUE_BYTES = 4
_ROW_COPIES = 3
_MATRIX_COPIES = 12  # of a covariance: one for each fold, and the float64 ones that its eigenvectors need
_WEIGHT_COPIES = 6  # the weights, their gradients, Adam's two moments, their average and a checkpoint
_NETWORKS = 4  # at most: a generator, an inference network, a decoder and the critics
_ACTIVATION_COPIES = 32
_GIBIBYTE = 1 << 30


def check_footprint(
    settings: Mapping[str, Any],
    classifier: Classifier,
    row_count: int,
    seen_count: int,
    most_bytes: int,
    tuned_bytes: int,
) -> None:
    """`tuned_bytes` is the size of the encoder if the job tunes it, or else 0."""
    parts = _values(settings, classifier, row_count, seen_count)
    parts["tune a smaller encoder"] = _WEIGHT_COPIES * tuned_bytes // _VALUE_BYTES
    if (total := _VALUE_BYTES * sum(parts.values())) > most_bytes:
        raise LimitError(
            f"the job would need about {total / _GIBIBYTE:.3g} GiB of memory, and the limit is "
            f"{most_bytes / _GIBIBYTE:.3g}; {max(parts, key=parts.__getitem__)}, or raise the server's --job-memory"
        )


def _values(settings: Mapping[str, Any], classifier: Classifier, row_count: int, seen_count: int) -> dict[str, int]:
    """How many numbers each part of the job holds. The key is the advice to give if that part is too large."""
    width, prototype_width = classifier.feature_width, classifier.prototype_width
    parts = {
        "train on fewer samples": _ROW_COPIES * row_count * width,
        "use narrower features": _MATRIX_COPIES * width**2,
        "use fewer classes": _ROW_COPIES * (classifier.class_count * (width + prototype_width) + seen_count**2),
    }
    if "hidden" not in settings:
        return parts
    if settings["space"] == "whitened":
        width = min(width, settings["directions"])
        prototype_width = min(prototype_width, settings["prototype_directions"])
    hidden = max(value for key, value in settings.items() if key.endswith("hidden"))
    noise_width = settings.get("noise_width") or settings.get("latent") or prototype_width
    weights = _NETWORKS * _WEIGHT_COPIES * hidden * (width + prototype_width + noise_width)
    if "feedback_weight" in settings:
        weights += 2 * _WEIGHT_COPIES * hidden**2
        width += hidden  # its classifier also reads the decoder's hidden layer
    activations = _ACTIVATION_COPIES * settings["batch_size"] * (hidden + width)
    parts["lower the settings hidden and batch_size"] = weights + activations
    if settings.get("classifier") == "softmax":
        each = max(settings["synthetic_rows"], settings["zsl_synthetic_rows"] or 0) * settings.get("hars.beta", 1)
        parts["lower the setting synthetic_rows"] = int(2 * (classifier.class_count - seen_count) * each * width)
    return parts
