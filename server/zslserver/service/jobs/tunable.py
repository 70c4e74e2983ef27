"""Refuses `+tune` where it cannot work, before a job is queued."""

from sqlalchemy.orm import Session

from zslencoders.tuning import why_not_tunable
from zslengine.errors import NotPossibleError
from zslserver.service.backend import Backend
from zslserver.service.classes.wording import listed
from zslserver.service.encoders.finding import encoder_for
from zslserver.service.samples.pools import POOLS
from zslserver.store import classes, encoders
from zslserver.store.samples import contents
from zslserver.store.samples.snapshots import TEST, TRAIN, Snapshot
from zslserver.store.tables import Classifier
from zslserver.values import Purpose

_OTHERWISE = ", or leave out +tune"


def check_has_texts(session: Session, classifier: Classifier, pool: str) -> None:
    """Tuning reads every sample that the job trains or is scored on, and every class, as a text."""
    name, used = classifier.name, encoders.used_by(session, classifier.id)
    if Purpose.SAMPLES not in used:
        raise NotPossibleError(
            f"+tune trains a text encoder, and the samples of {name!r} are vectors; "
            f"import their texts into a new classifier with the encoder `text`{_OTHERWISE}"
        )
    if used[Purpose.SAMPLES].kind != "text":
        raise NotPossibleError(f"+tune trains a text encoder, and the samples of {name!r} are images; leave out +tune")
    if not classifier.shared_space or len({encoder.id for encoder in used.values()}) > 1:
        raise NotPossibleError(
            f"+tune pulls each text towards its class's description, and {name!r} does not encode both alike; "
            f"create a classifier with one encoder for both{_OTHERWISE}"
        )
    if classifier.discard_content:
        raise NotPossibleError(
            f"+tune needs the samples' texts, and {name!r} discards them; "
            f"create a classifier that keeps them{_OTHERWISE}"
        )
    samples = Snapshot.of(classifier)
    for kind, condition in {"training": TRAIN, "test": TEST, **({"pool's": POOLS[pool]} if pool else {})}.items():
        if count := samples.count(session, condition & contents.IS_MISSING):
            raise NotPossibleError(
                f"+tune needs the samples' texts, and {count} of the {kind} samples came as vectors; "
                f"upload their texts under the same ids, or delete them{_OTHERWISE}"
            )
    definitions = classes.at_revision(session, classifier.id, classifier.class_revision)
    if wordless := [row.name for row in definitions if not classes.words_of(row)]:
        raise NotPossibleError(
            f"+tune needs each class in words, and there is only a prototype for {listed(wordless)}; "
            f"give each a description{_OTHERWISE}"
        )


def check_encoder(backend: Backend, classifier: Classifier) -> int:
    """Return the encoder's size in bytes."""
    encoder = encoder_for(backend, classifier.id, Purpose.SAMPLES).encoder
    if reason := why_not_tunable(encoder.description):
        raise NotPossibleError(reason)
    return encoder.byte_count
