"""EncoderService: having encoders prepared."""

from collections.abc import Iterator
from dataclasses import asdict

from grpc import ServicerContext

from zslapi.v1 import encoders_pb2 as pb
from zslapi.v1.encoders_pb2_grpc import EncoderServiceServicer
from zslserver.rpc.admission.policy import CallKind, rpc
from zslserver.service.backend import Backend
from zslserver.service.encoders.preparing import Encoder, get_encoder, prepare_encoder
from zslserver.service.encoders.uploading import FolderPart, upload_encoder
from zslserver.values import Role


class EncoderService(EncoderServiceServicer):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    @rpc(Role.ADMIN)
    def PrepareEncoder(self, request: pb.PrepareEncoderRequest, _: ServicerContext) -> pb.PrepareEncoderResponse:
        return pb.PrepareEncoderResponse(encoder=_encoder(prepare_encoder(self._backend, request.kind, request.model)))

    @rpc(Role.ADMIN, CallKind.TRANSFER)
    def UploadEncoder(self, stream: Iterator[pb.UploadEncoderRequest], _: ServicerContext) -> pb.UploadEncoderResponse:
        return pb.UploadEncoderResponse(encoder=_encoder(upload_encoder(self._backend, map(_part, stream))))

    @rpc(Role.ADMIN)
    def GetEncoder(self, request: pb.GetEncoderRequest, _: ServicerContext) -> pb.GetEncoderResponse:
        return pb.GetEncoderResponse(encoder=_encoder(get_encoder(self._backend, request.id)))


def _part(message: pb.UploadEncoderRequest) -> FolderPart:
    return FolderPart(message.kind, message.classifier, message.path, message.data, message.finish)


def _encoder(encoder: Encoder) -> pb.Encoder:
    fields = asdict(encoder)
    return pb.Encoder(state=pb.Encoder.State.Value(fields.pop("state").name), **fields)
