"""A server's resident memory under callers who send large messages, or send them and then wait."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from typing import Any

import grpc
import psutil
from grpc_health.v1.health_pb2 import HealthCheckRequest

from benchmarks.printing import print_table
from benchmarks.serving import world
from benchmarks.serving.restarts import NAME, Server, running, trained_folder
from zslapi.v1.classifiers_pb2 import SPLIT_UNLABELED, SampleBlock, UploadSamplesRequest
from zslapi.v1.inference_pb2 import ClassifyRequest, ClassifyStreamRequest
from zslclient.transport.to_wire import matrix

_ROWS = 6400  # 50 MiB
_SETTLING_SECONDS = 12  # a server returns its free memory every five


def run() -> None:
    features = matrix(world.rows(_ROWS))
    request = ClassifyRequest(classifier=NAME, features=features)
    upload = UploadSamplesRequest(classifier=NAME, samples=SampleBlock(features=features, split=SPLIT_UNLABELED))
    watch = _over_grpc("/grpc.health.v1.Health/Watch", HealthCheckRequest(service="x" * len(features.data)))
    stream = _over_grpc("/zsl.v1.InferenceService/ClassifyStream", ClassifyStreamRequest(request=request))
    cases: list[tuple[str, int, Callable[[Server, ExitStack], str]]] = [
        ("health watches", 10, watch),
        ("health watches", 32, watch),
        ("classification streams", 8, stream),
        ("uploads", 4, _over_grpc("/zsl.v1.ClassifierService/UploadSamples", upload, answers=False)),
        ("gRPC classifications", 32, _over_grpc("/zsl.v1.InferenceService/Classify", request)),
        ("HTTP classifications", 32, lambda server, _: _over_http(server, features.data)),
    ]
    with trained_folder() as folder:
        rows = ([f"{count} {title}", *_measure(folder, count, call)] for title, count, call in cases)
        headings = ["at once, each with 50 MiB", "MiB at the peak", "MiB once idle", "outcomes, with no retries"]
        print_table("growth of a server's resident memory", headings, rows)


def _measure(folder: str, count: int, call: Callable[[Server, ExitStack], str]) -> list[object]:
    with running(folder) as server, ExitStack() as stack, ThreadPoolExecutor(count) as pool:
        process = psutil.Process(server.process.pid)
        sizes = [process.memory_info().rss]
        calls = [pool.submit(call, server, stack) for _ in range(count)]
        busy_at, written = time.monotonic(), 0
        while time.monotonic() < busy_at + _SETTLING_SECONDS:
            time.sleep(0.01)
            sizes.append(process.memory_info().rss)
            before, written = written, process.io_counters().write_chars
            if written - before > 100_000 or not all(each.done() for each in calls):
                busy_at = time.monotonic()
    return [(max(sizes) - sizes[0]) >> 20, (sizes[-1] - sizes[0]) >> 20, dict(Counter(each.result() for each in calls))]


def _over_grpc(method: str, message: Any, answers: bool = True) -> Callable[[Server, ExitStack], str]:
    data = message.SerializeToString()

    def call(server: Server, stack: ExitStack) -> str:
        done = threading.Event()
        stack.callback(done.set)

        def then_silence() -> Iterator[bytes]:
            yield data
            done.wait()

        channel = stack.enter_context(grpc.insecure_channel(server.grpc, [("grpc.enable_http_proxy", 0)]))
        rpc: Any = channel.stream_stream(method)
        replies = rpc(then_silence())
        stack.callback(replies.cancel)
        try:
            return "answered" if answers and next(replies) else "open"
        except grpc.RpcError as error:
            return error.code().name

    return call


def _over_http(server: Server, body: bytes) -> str:
    with closing(HTTPConnection(server.http)) as connection:
        try:
            headers = {"Content-Type": "application/octet-stream"}
            connection.request("POST", f"/v1/classifiers/{NAME}/classify", body, headers)
            return str(connection.getresponse().status)
        except ConnectionError:
            return "dropped"
