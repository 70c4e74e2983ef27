"""A bare grpcio server that ignores its request and replies with four bytes. It shows what gRPC alone costs."""

import sys
from concurrent.futures import ThreadPoolExecutor

import grpc

from zslapi.limits import CHANNEL_OPTIONS

if __name__ == "__main__":
    server = grpc.server(ThreadPoolExecutor(1), options=CHANNEL_OPTIONS)
    server.add_registered_method_handlers("Echo", {"Call": grpc.unary_unary_rpc_method_handler(lambda *_: bytes(4))})
    server.add_insecure_port(sys.argv[1])
    server.start()
    server.wait_for_termination()
