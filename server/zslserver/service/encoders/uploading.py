"""Takes a model's folder from a caller, and stores it for a worker to prepare."""

import hashlib
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby
from tempfile import TemporaryFile
from typing import IO

from sqlalchemy.orm import Session

from zslapi.limits import LARGEST_ENCODER_BYTES
from zslengine.checks import quoted
from zslengine.errors import InvalidInputError, NotPossibleError
from zslserver.errors import LimitError
from zslserver.service.backend import Backend
from zslserver.service.encoders import naming
from zslserver.service.encoders.preparing import Encoder, described
from zslserver.store import blobs, classifiers, encoders
from zslserver.store.encoders import Source
from zslserver.store.tables import Classifier
from zslserver.values import EncoderState, Purpose

_MOST_FILES = 1000
_PATH = re.compile(r"(?:\w[\w .+-]{0,99}/){0,5}\w[\w .+-]{0,99}", re.ASCII)  # no part can be `..`
_NAME_DIGITS = 32


@dataclass(frozen=True)
class FolderPart:
    kind: str  # only the first part's counts, as with `classifier`
    classifier: str
    path: str
    data: bytes
    finish: bool


def upload_encoder(backend: Backend, parts: Iterator[FolderPart]) -> Encoder:
    first = next(parts, FolderPart("", "", "", b"", False))
    parts, first = chain(iter([first]), parts), replace(first, path="", data=b"")  # no part is kept once it is written
    naming.check_kind(first.kind)
    if first.classifier:  # refuse before the files are sent
        with backend.database.read() as session:
            _purposes(classifiers.named(session, first.classifier), first.kind)
    with TemporaryFile() as file:
        digest = _write_archive(_until_finish(parts), file)
        legacy = bool(first.classifier) and first.kind != "image-text"
        source = Source(first.kind, naming.UPLOAD_PREFIX + digest[:_NAME_DIGITS], legacy)
        with backend.database.read() as session:
            known = encoders.find(session, source)
        blob_id = None if known and known.state == EncoderState.READY else blobs.write(backend.database, file)
    try:
        with backend.database.write() as session:
            return _request(session, source, blob_id, first.classifier)
    finally:
        if blob_id is not None:
            blobs.discard_unless_kept(backend.database, blob_id)


def _request(session: Session, source: Source, blob_id: int | None, classifier_name: str) -> Encoder:
    classifier = classifiers.named(session, classifier_name, lock=True) if classifier_name else None
    encoder = encoders.request(session, source)
    if encoder.state == EncoderState.PREPARING and encoder.upload_blob_id is None and blob_id is not None:
        blobs.keep(session, blob_id)
        encoder.upload_blob_id = blob_id
    if classifier is not None:
        for purpose in _purposes(classifier, source.kind):
            used = encoders.used_by(session, classifier.id).get(purpose)
            if used and used.id != encoder.id and used.width == classifier.width_for(purpose):
                raise NotPossibleError(
                    f"{classifier.name!r} already runs the encoder {used.model}; make a new classifier for another"
                )
            encoders.use(session, classifier.id, purpose, encoder.id)
    return described(session, encoder)


def _purposes(classifier: Classifier, kind: str) -> list[Purpose]:
    """What the classifier uses its recorded model of this kind for."""
    sources = {purpose: source for purpose, source in naming.recorded(classifier).items() if source.kind == kind}
    if not sources:
        raise NotPossibleError(f"{classifier.name!r} names no {kind} encoder; leave classifier out, or mend kind")
    chosen = sources.get(Purpose.SAMPLES) or sources[Purpose.DESCRIPTIONS]
    return [purpose for purpose, source in sources.items() if source == chosen]


def _until_finish(parts: Iterator[FolderPart]) -> Iterator[FolderPart]:
    byte_count = 0
    for part in parts:
        if (byte_count := byte_count + len(part.data)) > LARGEST_ENCODER_BYTES:
            raise LimitError(f"the folder has more than {LARGEST_ENCODER_BYTES >> 30} GiB; use a smaller model")
        if part.path or part.data:
            yield part
        is_last = part.finish
        del part
        if is_last:
            if next(parts, None) is not None:
                raise InvalidInputError("a message came after finish, so nothing was stored; set it only once")
            return
    raise InvalidInputError("the upload ended unfinished, so nothing was stored; set finish on the last message")


def _write_archive(parts: Iterator[FolderPart], file: IO[bytes]) -> str:
    """Return a digest of the files, which does not depend on their order."""
    digests: dict[str, bytes] = {}
    with zipfile.ZipFile(file, "w") as archive:
        for path, pieces in groupby(parts, lambda part: part.path):
            _check_path(path, digests)
            digest = hashlib.sha256()
            with archive.open(path, "w", force_zip64=True) as entry:
                for piece in pieces:
                    entry.write(piece.data)
                    digest.update(piece.data)
                    del piece
            digests[path] = digest.digest()
    if not digests:
        raise InvalidInputError("the upload has no files; send the model's configuration, tokenizer and weights")
    return hashlib.sha256(b"".join(path.encode() + b"\0" + digests[path] for path in sorted(digests))).hexdigest()


def _check_path(path: str, earlier: dict[str, bytes]) -> None:
    if not _PATH.fullmatch(path):
        raise InvalidInputError(
            f"path is {quoted(path)}; give a plain one from the folder's top, as in onnx/model.onnx"
        )
    if any(f"{path}/".startswith(f"{other}/") or other.startswith(f"{path}/") for other in earlier):
        raise InvalidInputError(f"path {path!r} clashes with an earlier file; send each file once, its pieces in a row")
    if len(earlier) == _MOST_FILES:
        raise LimitError(f"the folder has more than {_MOST_FILES} files; send only those of the model")
