"""Finds the encoder that a classifier has for a purpose, and has it prepared if this is its first use."""

from datetime import timedelta
from time import monotonic

from zslencoders.choice import is_hub_name
from zslengine.errors import NotPossibleError
from zslserver.service.backend import Backend
from zslserver.service.encoders import naming, preparing
from zslserver.serving.encoding.encoders import ServedEncoder
from zslserver.store import classifiers, encoders
from zslserver.store.tables import Classifier, StoredEncoder, now
from zslserver.values import EncoderState, Purpose

_PATIENCE_SECONDS = 60
_RETRY_AFTER = timedelta(minutes=1)
_INSTEAD = {Purpose.SAMPLES: "features", Purpose.DESCRIPTIONS: "prototypes"}


def encoder_for(backend: Backend, classifier_id: int, purpose: Purpose) -> ServedEncoder:
    if served := backend.encoders.loaded(classifier_id, purpose):
        return served
    return backend.encoders.load(classifier_id, purpose, stored_encoder_for(backend, classifier_id, purpose).id)


def has_encoder(backend: Backend, classifier: Classifier, purpose: Purpose) -> bool:
    with backend.database.read() as session:
        return purpose in encoders.used_by(session, classifier.id) or purpose in naming.recorded(classifier)


def stored_encoder_for(backend: Backend, classifier_id: int, purpose: Purpose) -> StoredEncoder:
    with backend.database.read() as session:
        classifier = classifiers.by_id(session, classifier_id)
        stored = encoders.used_by(session, classifier_id).get(purpose)
    if stored is None or stored.state != EncoderState.READY:
        stored = _prepared(backend, classifier, purpose, stored)
    if stored.width != classifier.width_for(purpose):
        raise NotPossibleError(
            f"the encoder {stored.model} makes {stored.width} values, but the {_INSTEAD[purpose]} of "
            f"{classifier.name!r} have {classifier.width_for(purpose)}; upload the model that made them"
        )
    return stored


def _prepared(
    backend: Backend, classifier: Classifier, purpose: Purpose, stored: StoredEncoder | None
) -> StoredEncoder:
    if stored is None or (stored.state == EncoderState.FAILED and stored.requested_at < now() - _RETRY_AFTER):
        source = encoders.Source(stored.kind, stored.model, stored.legacy) if stored else _recorded(classifier, purpose)
        with backend.database.write() as session:
            classifiers.by_id(session, classifier.id, lock=True)
            latest = encoders.used_by(session, classifier.id).get(purpose)
            if latest is None or (stored and latest.id == stored.id):  # or else a folder has just been uploaded for it
                latest = preparing.request(session, source)
                encoders.use(session, classifier.id, purpose, latest.id)
        stored = latest
    deadline = monotonic() + _PATIENCE_SECONDS
    preparing.wait_until_ready(backend, stored.id, lambda: monotonic() < deadline)
    with backend.database.read() as session:
        return encoders.get(session, stored.id)


def _recorded(classifier: Classifier, purpose: Purpose) -> encoders.Source:
    if (source := naming.recorded(classifier).get(purpose)) is None:
        raise NotPossibleError(
            f"{classifier.name!r} has no encoder for {purpose}; "
            f"give {_INSTEAD[purpose]}, or create a new classifier with an encoder"
        )
    if not (is_hub_name(source.model) or source.model.startswith(naming.UPLOAD_PREFIX)):
        raise NotPossibleError(
            f"the encoder of {classifier.name!r} is the folder {source.model!r}, and the server opens no path; "
            f"upload that folder for this classifier, or give {_INSTEAD[purpose]}"
        )
    return source
