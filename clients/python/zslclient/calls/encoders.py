"""Calls on encoders, which turn texts and images into vectors in the server."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import grpc
import numpy as np
from numpy.typing import NDArray

from zslapi.limits import LARGEST_ENCODER_BYTES
from zslapi.v1 import encoders_pb2, inference_pb2
from zslclient.arguments import FilePath
from zslclient.calls.base import Calls
from zslclient.errors import ZslError
from zslclient.files.errors import reading
from zslclient.results import Encoder
from zslclient.transport.from_wire import decode
from zslclient.transport.raw_rows import RawRows

OnEncoderUpdate = Callable[[Encoder], None]

_PIECE_BYTES = 1 << 20
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 0.5


class EncoderCalls(Calls):
    def prepare_encoder(
        self,
        kind: str,
        model: FilePath = "",
        classifier: str | None = None,
        *,
        on_update: OnEncoderUpdate | None = None,
    ) -> Encoder:
        """Have a worker prepare an encoder, wait for it, and return it. If that fails, raise `ZslError`.

        `kind` is "text", "image" or "image-text". `model` is a name on the Hugging Face hub, or a folder, which is
        uploaded. Each kind has a default. `classifier` names one of release 0.3.0 that records this folder's path, and
        which then takes texts or images. `on_update` gets the encoder, with its `waiting_reason`, while it is awaited.
        """
        if not isinstance(model, str) or (model and Path(model).is_dir()):
            encoder = self._upload_encoder(kind, Path(model), classifier or "")
        elif classifier:
            raise ZslError(f"model is {model!r}, which is not a folder; give a folder, or leave out classifier")
        else:
            request = encoders_pb2.PrepareEncoderRequest(kind=kind, model=model)
            encoder = decode(Encoder, self._server.call(self._server.encoders.PrepareEncoder, request).encoder)
        pause, asking = _FIRST_PAUSE_SECONDS, encoders_pb2.GetEncoderRequest(id=encoder.id)
        while encoder.state == "preparing":
            if on_update is not None:
                on_update(encoder)
            time.sleep(pause := min(2 * pause, _LONGEST_PAUSE_SECONDS))
            encoder = decode(Encoder, self._server.call(self._server.encoders.GetEncoder, asking).encoder)
        if encoder.state != "ready":
            raise ZslError(encoder.error, grpc.StatusCode.FAILED_PRECONDITION)
        return encoder

    def _upload_encoder(self, kind: str, folder: Path, classifier: str) -> Encoder:
        from zslencoders.choice import model_files

        with reading(folder):
            if not folder.is_dir() or not (files := model_files(folder)):
                raise ZslError("this is not a folder with a model's files; give one that `save_pretrained` wrote")
            if sum((folder / file).stat().st_size for file in files) > LARGEST_ENCODER_BYTES:
                raise ZslError(f"the model has more than {LARGEST_ENCODER_BYTES >> 30} GiB; give a smaller one")

        def messages() -> Iterator[encoders_pb2.UploadEncoderRequest]:
            yield encoders_pb2.UploadEncoderRequest(kind=kind, classifier=classifier)
            for file in files:
                with reading(folder / file), (folder / file).open("rb") as content:
                    yield encoders_pb2.UploadEncoderRequest(path=file.as_posix(), data=content.read(_PIECE_BYTES))
                    while data := content.read(_PIECE_BYTES):
                        yield encoders_pb2.UploadEncoderRequest(path=file.as_posix(), data=data)
            yield encoders_pb2.UploadEncoderRequest(finish=True)

        return decode(Encoder, self._server.send(self._server.encoders.UploadEncoder, messages).encoder)

    def _encode(self, name: str, rows: RawRows, span: range) -> tuple[NDArray[np.float32], list[str]]:
        """Return the vectors of one piece of the rows, and the warnings about it."""
        request = inference_pb2.EncodeRequest(classifier=name, **{rows.field: rows.read(span)})
        with rows.naming_places(span.start):
            reply = self._server.call(self._server.inference.Encode, request)
        vectors = np.frombuffer(reply.vectors.data, "<f4").reshape(reply.vectors.rows, reply.vectors.columns)
        return vectors, [rows.with_places(warning, span.start) for warning in reply.warnings]
