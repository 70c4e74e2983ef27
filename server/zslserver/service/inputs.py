"""What a classifier takes, for callers on an event loop whose format does not say what it holds."""

from functools import partial

from zslserver.service.backend import Backend
from zslserver.service.encoders.finding import encoder_for
from zslserver.service.inference import OnThread, VersionChoice, find_version
from zslserver.serving.runtime import ServedVersion
from zslserver.values import Purpose


async def feature_width(backend: Backend, choice: VersionChoice, on_thread: OnThread) -> int:
    return (await _version(backend, choice, on_thread)).model.core.feature_width


async def takes_images(backend: Backend, choice: VersionChoice, on_thread: OnThread) -> bool:
    version = await _version(backend, choice, on_thread)
    classifier_id = version.classifier_id
    if (served := version.tuned or backend.encoders.loaded(classifier_id, Purpose.SAMPLES)) is None:
        with backend.encoders.waiting.place_for(classifier_id):
            served = await on_thread(partial(encoder_for, backend, classifier_id, Purpose.SAMPLES))
    return served.encoder.kind != "text"


async def _version(backend: Backend, choice: VersionChoice, on_thread: OnThread) -> ServedVersion:
    return backend.pinned.loaded(*choice) or await on_thread(partial(find_version, backend, choice))
