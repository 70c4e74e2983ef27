import asyncio
import inspect
import threading

import numpy as np
import pytest

from zslclient import AsyncClient, Client, ZslError


def run(address, program):
    async def connected():
        async with AsyncClient(address) as client:
            return await program(client)

    return asyncio.run(connected())


def test_it_has_every_method_of_the_plain_client():
    def parameters(kind):
        names = (name for name in dir(kind) if name[0] != "_")
        return {name: list(inspect.signature(getattr(kind, name)).parameters) for name in names}

    assert parameters(AsyncClient) | {"train": None} == parameters(Client) | {"train": None}


def test_many_calls_at_once(address, client, trained, world):
    rows = world.features[:50]

    async def program(async_client):
        return await asyncio.gather(
            async_client.get_classifier(trained), *(async_client.classify(trained, row, 2) for row in rows)
        )

    classifier, *results = run(address, program)
    assert classifier == client.get_classifier(trained)
    assert [result.labels[0].tolist() for result in results] == client.classify(trained, rows, 2).labels.tolist()


def test_no_call_waits_for_another_calls_thread(address, trained, world):
    everyone = threading.Barrier(40, timeout=60)  # asyncio's own pool has 32 threads at most

    async def program(async_client):
        calls = (
            async_client.classify(trained, world.features[0], on_progress=lambda *_: everyone.wait()) for _ in range(40)
        )
        return await asyncio.gather(*calls)

    assert [result.version for result in run(address, program)] == [1] * 40


def test_a_stream_answers_each_batch_before_the_next_is_made(address, client, trained, world):
    batches = [world.features[:3], np.resize(world.features, (20_000, world.features.shape[1])), world.features[:0]]

    async def program(async_client):
        answered = asyncio.Queue()

        async def in_turn():
            for batch in batches:
                yield batch
                await answered.get()

        found = []
        async for result in async_client.classify_stream(trained, in_turn()):
            found.append(result.labels.tolist())
            answered.put_nowait(None)
        return found

    assert run(address, program) == [client.classify(trained, batch).labels.tolist() for batch in batches]


def test_errors_of_a_stream(address, trained, world):
    def broken():
        yield world.features[:1]
        raise KeyError("the caller's own")

    def drain(batches):
        async def program(async_client):
            return [result async for result in async_client.classify_stream(trained, batches)]

        return run(address, program)

    with pytest.raises(KeyError, match="caller's own"):
        drain(broken())
    with pytest.raises(ZslError, match="has rows of 2 values"):
        drain([[1, 2]] * 50)
