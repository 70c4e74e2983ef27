"""Gets encoders ready in the server."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from time import monotonic

import grpc

from zslclient.arguments import OnStage
from zslclient.client import Client
from zslclient.embedding.encoders import Encoders, Model
from zslclient.errors import ZslError
from zslclient.results import Classifier, Encoder
from zslencoders.errors import PreparationError
from zslencoders.preparing.sources import CANNOT_FETCH, gather

_NO_WORKER_SECONDS = 15  # long enough for a worker that started with its server to appear


def prepared(client: Client, encoders: Encoders, on_stage: OnStage) -> Encoders:
    """Return the encoders under the server's names for them."""
    return encoders.renamed({model: _prepare(client, model, on_stage).model for model in encoders.models})


def as_recorded(
    client: Client, classifier: Classifier, models: Mapping[str, str], on_stage: OnStage, dry_run: bool
) -> dict[str, str]:
    """Rename each model that the classifier has as an upload. Only the server can tell, so a dry run assumes it."""
    names, digests = dict(models), (classifier.sample_encoder_digest, classifier.description_encoder_digest)
    for used in Encoders.of(classifier).models:
        if used.is_uploaded and models.get(used.kind, used.name) != used.name:
            given = None if dry_run else _prepare(client, Model(used.kind, models[used.kind]), on_stage)
            if given is None or given.model == used.name or given.digest in digests:
                names[used.kind] = used.name
    return names


def upload_recorded_folders(client: Client, classifier: Classifier, on_stage: OnStage) -> Classifier:
    """A classifier of release 0.3.0 may record a folder's path, which the server never opens. Return it as it ends."""
    encoders = Encoders.of(classifier)
    held = {
        encoders.samples: classifier.sample_encoder_digest,
        encoders.descriptions: classifier.description_encoder_digest,
    }
    for model in encoders.models:
        if not held[model] and isinstance(model.source, Path) and model.source.is_dir():
            _wait_for(client, model.kind, model.source, on_stage, classifier.name)
            classifier = client.get_classifier(classifier.name)
    return classifier


def _prepare(client: Client, model: Model, on_stage: OnStage) -> Encoder:
    try:
        return _wait_for(client, model.kind, model.source, on_stage)
    except ZslError as error:
        if not str(error).startswith(CANNOT_FETCH):
            raise
        # The worker may be cut off from the hub, though this machine is not.
        with tempfile.TemporaryDirectory() as folder:
            try:
                with on_stage("downloading the model"):
                    gather(model.name, Path(folder))
            except (PreparationError, ImportError):  # downloading needs the extra `text`
                raise error from None
            return _wait_for(client, model.kind, Path(folder), on_stage)


def _wait_for(
    client: Client, kind: str, source: str | Path, on_stage: OnStage, classifier: str | None = None
) -> Encoder:
    with on_stage("preparing the encoder") as show:
        checked = monotonic()

        def on_update(encoder: Encoder) -> None:
            nonlocal checked
            if show is not None:
                show(0, None, encoder.waiting_reason and f"waiting: {encoder.waiting_reason}")
            if encoder.waiting_reason and monotonic() > checked + _NO_WORKER_SECONDS:
                if not any(worker.alive for worker in client.list_workers()):
                    message = "no worker is running to prepare the encoder; start one with `zsl-server worker`"
                    raise ZslError(message, grpc.StatusCode.FAILED_PRECONDITION)
                checked = monotonic()

        return client.prepare_encoder(kind, source, classifier, on_update=on_update)
