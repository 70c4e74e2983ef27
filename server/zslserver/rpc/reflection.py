"""Server reflection, over our own services and the Open Inference Protocol's."""

from collections.abc import Iterator, Sequence
from typing import Any

import grpc
from google.protobuf import descriptor_pool
from google.protobuf.descriptor import FileDescriptor
from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc

from zslserver.rpc.admission.policy import CallKind, rpc
from zslserver.rpc.open_inference import messages
from zslserver.values import Role


class _Reflection(reflection.ReflectionServicer):  # type: ignore[misc]
    @rpc(Role.CLASSIFY, CallKind.REFLECTION)  # grpcurl needs reflection to make any call
    def ServerReflectionInfo(self, requests: Iterator[Any], context: grpc.ServicerContext) -> Iterator[Any]:
        return super().ServerReflectionInfo(requests, context)


def enable_reflection(services: Sequence[str], server: grpc.Server) -> None:
    pool, names = descriptor_pool.DescriptorPool(), [*services, reflection.SERVICE_NAME]
    pool.Add(messages.FILE)

    def copy(file: FileDescriptor) -> None:
        for needed in file.dependencies:
            copy(needed)
        pool.AddSerializedFile(file.serialized_pb)

    for name in names:
        if name != messages.SERVICE.full_name:
            copy(descriptor_pool.Default().FindServiceByName(name).file)
    reflection_pb2_grpc.add_ServerReflectionServicer_to_server(_Reflection(names, pool), server)
