"""Reads and writes a classifier's `encoder`, such as `image:microsoft/resnet-50; descriptions:intfloat/e5-small-v2`."""

from zslencoders.choice import DEFAULT_MODELS, KINDS, is_hub_name, recorded_models
from zslengine.checks import check_name, quoted
from zslengine.errors import InvalidInputError
from zslserver.store.encoders import Source
from zslserver.store.tables import Classifier
from zslserver.values import Purpose

UPLOAD_PREFIX = "upload:"
Sources = dict[Purpose, Source]


def source_of(kind: str, model: str, field: str) -> Source:
    check_kind(kind)
    if model:
        check_name(model, field)
    if model and not (model.startswith(UPLOAD_PREFIX) or is_hub_name(model)):
        raise InvalidInputError(
            f"{field} names the model {quoted(model)}, and the server opens no path or URL; "
            "give a name on the hub, such as intfloat/e5-small-v2, or upload the folder"
        )
    return Source(kind, model or DEFAULT_MODELS[kind])


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise InvalidInputError(f"kind is {quoted(kind)}; use one of {', '.join(KINDS)}")


def requested(text: str, needs_prototypes: bool) -> Sources:
    """The encoders of a new classifier that leaves a width for them to set."""
    sources: Sources = {}
    for part in text.split(";"):
        kind, _, model = map(str.strip, part.partition(":"))
        purpose = Purpose.DESCRIPTIONS if kind == Purpose.DESCRIPTIONS else Purpose.SAMPLES
        if kind not in (*KINDS, Purpose.DESCRIPTIONS) or purpose in sources:
            raise InvalidInputError(
                f"classifier.encoder is {quoted(text)}, and a width is 0; give both widths, or name an encoder: "
                f"one of {', '.join(KINDS)}, perhaps with :MODEL, and perhaps `; descriptions`"
            )
        sources[purpose] = source_of("text" if purpose == Purpose.DESCRIPTIONS else kind, model, "classifier.encoder")
    if needs_prototypes and Purpose.SAMPLES in sources and sources[Purpose.SAMPLES].kind != "image":
        sources.setdefault(Purpose.DESCRIPTIONS, sources[Purpose.SAMPLES])
    return sources


def spelt_out(sources: Sources) -> str:
    samples, descriptions = sources.get(Purpose.SAMPLES), sources.get(Purpose.DESCRIPTIONS)
    parts = [f"{samples.kind}:{samples.model}"] if samples else []
    if descriptions and descriptions != samples:
        parts.append(f"descriptions:{descriptions.model}")
    return "; ".join(parts)


def recorded(classifier: Classifier) -> Sources:
    """The encoders of a classifier that was given both its widths, as every classifier of release 0.3 was.

    Its vectors were made by a client, so its encoders must make them in that client's way.
    """
    models = zip(
        (Purpose.SAMPLES, Purpose.DESCRIPTIONS),
        recorded_models(classifier.encoder, classifier.shared_space),
        strict=True,
    )
    return {purpose: _as_a_client_ran(*model) for purpose, model in models if model}


def _as_a_client_ran(kind: str, model: str) -> Source:
    return Source(kind, model, legacy=kind != "image-text" and not model.startswith(UPLOAD_PREFIX))
