"""The protocol's messages, in a pool of their own: tritonclient takes the same names in the default one."""

from importlib.resources import files
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message = Any  # made at run time, so it has no stubs

(FILE,) = descriptor_pb2.FileDescriptorSet.FromString(files(__package__).joinpath("protocol.binpb").read_bytes()).file
_pool = descriptor_pool.DescriptorPool()
_pool.Add(FILE)
SERVICE = _pool.FindServiceByName("inference.GRPCInferenceService")


def message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_pool.FindMessageTypeByName(f"inference.{name}"))
