"""Builds a version's ONNX file. A large one is built in a child, since protobuf holds the GIL while it copies."""

import io
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO

from sqlalchemy.exc import SQLAlchemyError

from zslengine.model.export import to_onnx
from zslengine.model.model import Model
from zslserver import processes
from zslserver.errors import RefusalError
from zslserver.serving.runtime import ClassifyOptions
from zslserver.store import classifiers, encoders
from zslserver.store.database import Database
from zslserver.store.models import loading, versions
from zslserver.store.models.loading import LoadedModel
from zslserver.store.tables import Classifier, Version

_LARGE_BYTES = 16 << 20


@contextmanager
def exported(
    database: Database, classifier: Classifier, version: Version, loaded: LoadedModel, choices: ClassifyOptions
) -> Iterator[BinaryIO]:
    model, encoder = loaded.model, f"tuned from {classifier.encoder}" if loaded.is_tuned else classifier.encoder
    metadata = {"classifier": classifier.name or "", "version": str(version.number), "encoder": encoder}
    scope, unseen_bias, false_reject_rate = choices
    chosen = model.classes.in_scope(scope)
    options = {"unseen_bias": unseen_bias, "false_reject_rate": false_reject_rate}
    if chosen.sum() * model.classes.records[0, 0].nbytes < _LARGE_BYTES:
        yield io.BytesIO(to_onnx(model, scope, metadata, **options))
        return
    model.offset(unseen_bias)  # check both options here, since a child could not say what is wrong with them
    if false_reject_rate:
        model.rejector.threshold(false_reject_rate, model.classes.seen[chosen])
    with tempfile.TemporaryDirectory() as folder:
        key, file = [version.classifier_id, version.number], Path(folder, "model.onnx")
        child = processes.spawn(
            __name__, url=database.url, key=key, scope=scope, metadata=metadata, options=options, path=str(file)
        )
        child.wait()
        processes.end(child)
        if child.returncode:
            _stored_model(database, *key)  # if the store stopped the child, this tells the caller why
            raise RuntimeError(f"the export's process ended with status {child.returncode}")
        with file.open("rb") as content:
            yield content


@contextmanager
def bundled(database: Database, graph: IO[bytes], encoder_blob_id: int) -> Iterator[IO[bytes]]:
    """A ZIP file with a version's ONNX file and its encoder's files."""
    with tempfile.TemporaryFile() as file:
        with zipfile.ZipFile(file, "w") as bundle, encoders.opened(database, encoder_blob_id) as archive:
            parts = {"classifier.onnx": graph} | {f"encoder/{name}": archive.open(name) for name in archive.namelist()}
            for name, part in parts.items():
                with bundle.open(name, "w", force_zip64=True) as entry:
                    shutil.copyfileobj(part, entry)
        yield file


def _stored_model(database: Database, classifier_id: int, number: int) -> Model:
    with database.read() as session:
        return loading.load(session, versions.get(session, classifiers.by_id(session, classifier_id), number)).model


if __name__ == "__main__":
    arguments = processes.receive_arguments()
    try:
        stored = _stored_model(Database(arguments["url"]), *arguments["key"])
    except (RefusalError, SQLAlchemyError):
        sys.exit(1)
    export = to_onnx(stored, arguments["scope"], arguments["metadata"], **arguments["options"])
    Path(arguments["path"]).write_bytes(export)
