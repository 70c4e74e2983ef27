"""Goes from a list of classes' names to a live classifier."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import grpc

from zslclient.arguments import FilePath, OnStage, unwatched
from zslclient.calls.checking import checked
from zslclient.client import Client
from zslclient.embedding import preparing
from zslclient.embedding.encoders import Encoders, Model, models_named
from zslclient.errors import ZslError
from zslclient.files.readers.classes import read_class_file
from zslclient.files.tables.layout import Layout
from zslclient.results import Job, Progress, Registration
from zslclient.transport import to_wire
from zslclient.workflows import registering

Classes = FilePath | Iterable[str] | Mapping[str, str | Iterable[str] | None]


@checked
def create_from_names(
    client: Client, name: str, classes: Classes, *, encoder: str = "text", discard_content: bool = False
) -> Registration:
    """Create a classifier that is live when this returns, with its guards on, as `zsl create` does.

    If it fails, it leaves nothing. `classes` is a list of names, a mapping from each name to its description or
    descriptions, or the path of a file with either. `encoder` is "text" or "image-text", perhaps followed by ":MODEL".
    """
    return run_creation(client, name, classes, encoder, discard_content, Layout(), unwatched)[0]


def run_creation(
    client: Client, name: str, classes: Classes, encoder: str, discard_content: bool, layout: Layout, on_stage: OnStage
) -> tuple[Registration, list[str]]:
    """Return the result, and the notes on the file."""
    (model,) = (Model(*pair) for pair in models_named([encoder]).items())
    if model.kind == "image":
        raise ZslError("--encoder is image, which reads no names; use image-text, or import labelled images")
    given, notes = _described(classes, layout)
    registering.check_class_count(set(), given)
    if registering.existing_classifier(client, name):
        advice = "add classes to it with `zsl register`, or use another name"
        raise ZslError(f"there is already a classifier {name!r}; {advice}", grpc.StatusCode.ALREADY_EXISTS)
    encoders = preparing.prepared(client, Encoders(model, model), on_stage)
    classifier = client.create_classifier(name, encoder=str(encoders), discard_content=discard_content, guarded=True)
    try:
        with on_stage("encoding the classes"):
            added = registering.add_in_steps(client, classifier, given)
        with on_stage("making version 1") as show:

            def on_update(job: Job, _steps: list[Progress]) -> None:
                if show is not None:
                    show(job.fraction, 1, job.waiting_reason and f"waiting: {job.waiting_reason}")

            version = client.train(name, on_update=on_update).number
        ids = {entry.name: entry.id for entry in client.list_classes(name)}
    except BaseException:
        with suppress(ZslError):
            client.delete_classifier(name)
        raise
    return Registration(ids=ids, version=version, outlooks=added.outlooks, warnings=added.warnings), notes


def _described(classes: Classes, layout: Layout) -> tuple[dict[str, list[str]], list[str]]:
    if isinstance(classes, str | os.PathLike):
        found = read_class_file(Path(classes), layout, (), described=True)
        if not isinstance(found.content, list):
            raise ZslError(f"{classes}: this holds vectors; give names or descriptions, or use `zsl import`")
        return dict(zip(found.names, found.content, strict=True)), found.notes
    given: dict[str, list[str]] = {}
    for entry in to_wire.classes(classes):
        if entry.prototype:
            raise ZslError(f"class {entry.name!r} has a vector; give its description, or use create_classifier")
        if entry.name in given:
            raise ZslError(f"classes has {entry.name!r} twice; keep one of them")
        given[entry.name] = list(entry.descriptions)
    if not given:
        raise ZslError("classes is empty; give at least one name")
    return given, []
