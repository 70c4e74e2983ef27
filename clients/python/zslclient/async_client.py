"""The client for asyncio. Frequent or long calls run on the event loop, and the rest on threads."""

import asyncio
import functools
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import grpc
from numpy.typing import ArrayLike

from zslapi.limits import MOST_OPEN_CALLS
from zslapi.v1 import jobs_pb2
from zslclient.arguments import FilePath, OnProgress, Scope, rows_of
from zslclient.calls.checking import with_checked_methods
from zslclient.calls.jobs import JobUpdates, OnUpdate
from zslclient.client import Client
from zslclient.results import Classification, Job, Progress, Version
from zslclient.transport import from_wire, to_wire
from zslclient.transport.endpoint import Stubs
from zslclient.transport.raw_rows import RawRows

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def _signature_of(
    method: Callable[Concatenate[Client, Parameters], Result],
) -> Callable[[Any], Callable[Concatenate["AsyncClient", Parameters], Coroutine[Any, Any, Result]]]:
    """Give a coroutine the parameters, types and docstring of one of `Client`'s methods."""
    return functools.wraps(method)


def _on_a_thread(
    method: Callable[Concatenate[Client, Parameters], Result],
) -> Callable[Concatenate["AsyncClient", Parameters], Coroutine[Any, Any, Result]]:
    async def call(self: "AsyncClient", /, *arguments: Parameters.args, **named: Parameters.kwargs) -> Result:
        return await self._in_thread(lambda: method(self._client, *arguments, **named))

    return _signature_of(method)(call)


@with_checked_methods
class AsyncClient:
    """A client with `Client`'s arguments and methods, to be awaited. It belongs to the first loop that uses it."""

    def __init__(
        self,
        address: str | None = None,
        *,
        api_key: str | None = None,
        tls: bool | None = None,
        ca_file: FilePath | None = None,
        timeout: float | None = None,
        retries: int = 3,
    ) -> None:
        self._client = Client(address, api_key=api_key, tls=tls, ca_file=ca_file, timeout=timeout, retries=retries)
        # The event loop's default pool has few threads, and a call that waited for one would overrun its timeout.
        self._threads = ThreadPoolExecutor(MOST_OPEN_CALLS)
        endpoint = self._client._server.endpoint
        # It is opened on first use, since a channel binds itself to the loop that is running.
        self._stubs: Callable[[], Any] = functools.cache(lambda: Stubs(endpoint.open(grpc.aio)))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def with_timeout(self, timeout: float | None) -> Self:
        """Return a client that shares this connection, with another limit on each call."""
        other = copy(self)
        other._client = self._client.with_timeout(timeout)
        return other

    def with_undo_group(self, undo_group: str) -> Self:
        """Return a client that shares this connection, and whose writes in a row are one step for `undo`."""
        other = copy(self)
        other._client = self._client.with_undo_group(undo_group)
        return other

    async def close(self) -> None:
        self._client.close()
        self._threads.shutdown(wait=False)
        await self._stubs().channel.close()

    @_signature_of(Client.classify)
    async def classify(
        self, name: str, features: ArrayLike, top_k: int = 1, scope: Scope = "all", **options: Any
    ) -> Classification:
        rows, on_progress = rows_of(features), options.pop("on_progress", None)
        return await self._classify(name, rows, top_k, to_wire.classify_fields(scope, **options), on_progress)

    @_signature_of(Client.classify_texts)
    async def classify_texts(
        self, name: str, texts: Iterable[str], top_k: int = 1, scope: Scope = "all", **options: Any
    ) -> Classification:
        rows, on_progress = RawRows.of_texts(texts), options.pop("on_progress", None)
        return await self._classify(name, rows, top_k, to_wire.classify_fields(scope, **options), on_progress)

    async def classify_stream(
        self,
        name: str,
        batches: Iterable[ArrayLike] | AsyncIterable[ArrayLike],
        top_k: int = 1,
        scope: Scope = "all",
        *,
        version: int = 0,
        min_version: int = 0,
        unseen_bias: float = 0.0,
        false_reject_rate: float = 0.0,
        min_probability: float | None = None,
    ) -> AsyncIterator[Classification]:
        """Yield a result for each batch. Each batch is a separate call, with a timeout and retries."""
        fields = to_wire.classify_fields(
            scope, version, min_version, unseen_bias, false_reject_rate, None, min_probability
        )
        # In `grpc.aio`, a stream that is refused during a write loses the reason for the refusal.
        async for batch in batches if isinstance(batches, AsyncIterable) else _as_async(batches):
            yield await self._classify(name, rows_of(batch), top_k, fields, None)

    async def watch_job(self, name: str, job_id: int) -> AsyncIterator[tuple[Job, list[Progress]]]:
        request, updates = jobs_pb2.WatchJobRequest(classifier=name, job_id=job_id), JobUpdates()
        attempts = self._client._server.attempts(timed=False)
        while True:
            call = self._stubs().jobs.WatchJob(request, **attempts.options())
            try:
                async for reply in call:
                    attempts.made_progress()
                    yield updates.take(reply)
                return
            except grpc.RpcError as error:
                await asyncio.sleep(attempts.pause_after(error))
                updates.start_over()
            finally:
                call.cancel()

    async def wait_for_job(self, name: str, job_id: int, *, on_update: OnUpdate | None = None) -> Version:
        async for job, steps in self.watch_job(name, job_id):
            if on_update is not None:
                on_update(job, steps)
        return await self._in_thread(lambda: self._client._version_of(job))

    @_signature_of(Client.train)
    async def train(self, name: str, method: str = "auto", **recipe: Any) -> Version:
        on_update = recipe.pop("on_update", None)
        job = await self.submit_job(name, method, **recipe)
        return await self.wait_for_job(name, job.id, on_update=on_update)

    async def _classify(
        self, name: str, rows: to_wire.Rows, top_k: int, fields: dict[str, Any], on_progress: OnProgress | None
    ) -> Classification:
        server = self._client._server
        if (isinstance(rows, RawRows) or "labels" in fields) and not server.known_to_encode:
            await self._in_thread(server.require_encoding)
        count, requests = to_wire.classify_pieces(name, rows, top_k, fields)
        if count > 1 or not len(rows) or on_progress is not None:  # converting a large batch would block the event loop
            return await self._in_thread(lambda: self._client._classify(name, rows, top_k, fields, on_progress))
        request, attempts = next(requests), server.attempts()
        while True:
            try:
                return from_wire.classification(await self._stubs().inference.Classify(request, **attempts.options()))
            except grpc.RpcError as error:
                await asyncio.sleep(attempts.pause_after(error))

    async def _in_thread(self, work: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    create_classifier = _on_a_thread(Client.create_classifier)
    prepare_encoder = _on_a_thread(Client.prepare_encoder)
    get_classifier = _on_a_thread(Client.get_classifier)
    update_classifier = _on_a_thread(Client.update_classifier)
    list_classifiers = _on_a_thread(Client.list_classifiers)
    delete_classifier = _on_a_thread(Client.delete_classifier)
    register_classes = _on_a_thread(Client.register_classes)
    list_classes = _on_a_thread(Client.list_classes)
    list_former_names = _on_a_thread(Client.list_former_names)
    change_classes = _on_a_thread(Client.change_classes)
    replace_prototypes = _on_a_thread(Client.replace_prototypes)
    rename_class = _on_a_thread(Client.rename_class)
    remove_classes = _on_a_thread(Client.remove_classes)
    add_examples = _on_a_thread(Client.add_examples)
    upload_samples = _on_a_thread(Client.upload_samples)
    upload_texts = _on_a_thread(Client.upload_texts)
    upload_images = _on_a_thread(Client.upload_images)
    list_samples = _on_a_thread(Client.list_samples)
    suggest_samples = _on_a_thread(Client.suggest_samples)
    suggest_corrections = _on_a_thread(Client.suggest_corrections)
    confirm_labels = _on_a_thread(Client.confirm_labels)
    list_mistakes = _on_a_thread(Client.list_mistakes)
    discover_groups = _on_a_thread(Client.discover_groups)
    accept_group = _on_a_thread(Client.accept_group)
    label_samples = _on_a_thread(Client.label_samples)
    unlabel_samples = _on_a_thread(Client.unlabel_samples)
    delete_samples = _on_a_thread(Client.delete_samples)
    correct = _on_a_thread(Client.correct)
    correct_texts = _on_a_thread(Client.correct_texts)
    correct_images = _on_a_thread(Client.correct_images)
    undo = _on_a_thread(Client.undo)
    submit_job = _on_a_thread(Client.submit_job)
    get_job = _on_a_thread(Client.get_job)
    list_jobs = _on_a_thread(Client.list_jobs)
    list_workers = _on_a_thread(Client.list_workers)
    cancel_job = _on_a_thread(Client.cancel_job)
    get_version = _on_a_thread(Client.get_version)
    list_versions = _on_a_thread(Client.list_versions)
    promote_version = _on_a_thread(Client.promote_version)
    roll_back_version = _on_a_thread(Client.roll_back_version)
    delete_version = _on_a_thread(Client.delete_version)
    prune_versions = _on_a_thread(Client.prune_versions)
    get_routing = _on_a_thread(Client.get_routing)
    set_routing = _on_a_thread(Client.set_routing)
    evaluate = _on_a_thread(Client.evaluate)
    get_hardness = _on_a_thread(Client.get_hardness)
    classify_images = _on_a_thread(Client.classify_images)
    export_onnx = _on_a_thread(Client.export_onnx)


async def _as_async(batches: Iterable[ArrayLike]) -> AsyncIterator[ArrayLike]:
    for batch in batches:
        yield batch
