"""Server reflection, over our own services and the Open Inference Protocol's."""

from collections.abc import Sequence

import grpc
from google.protobuf import descriptor_pool
from google.protobuf.descriptor import FileDescriptor
from grpc_reflection.v1alpha import reflection

from zslserver.rpc.open_inference import messages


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
    reflection.enable_server_reflection(names, server, pool)
