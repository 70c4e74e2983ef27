"""One of two servers stops under load, and no call fails."""

import asyncio
import json
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.server import data
from tests.server.harness import Server, until
from tests.server.http.web import FLOAT32, HTTP_FLAGS, Web, classify_path
from zslclient import AsyncClient, Client

pytestmark = pytest.mark.sqlite_only
ROW = data.ROWS[:1].astype("<f4")


def test_every_kind_of_call_moves_to_the_other_server(server, trained):
    name, target, done, begun = trained(), data.create(server.client), threading.Event(), set()
    job = server.client.submit_job(data.fill(server.client))

    def repeated(call):
        count = 0
        while not done.is_set():
            call()
            count += 1
            begun.add(threading.get_ident())
        return count

    def awaited():
        with asyncio.Runner() as runner:
            other = AsyncClient(both, retries=10)
            repeated(lambda: runner.run(other.classify(name, ROW)))
            runner.run(other.close())

    def until_told_to_leave():
        with closing(Web.of(stopping).connect()) as connection:
            connection.connect()
            while connection.sock is not None:
                connection.request("POST", classify_path(name), ROW.tobytes(), FLOAT32)
                assert json.load(connection.getresponse())["version"] == 1
                begun.add(threading.get_ident())

    with Server(server.url, workers=0, flags=[*HTTP_FLAGS, "--grace-seconds", 1]) as stopping:
        both, batches = f"ipv4:{stopping.address},{server.address}", queue.SimpleQueue()
        with Client(both, retries=10) as client, ThreadPoolExecutor(16) as pool:
            stream = client.classify_stream(name, iter(batches.get, None))
            watch = client.watch_job(job.classifier, job.id)
            batches.put(ROW.tolist())
            assert (next(stream).version, next(watch)[0].state) == (1, "queued")
            uploads = pool.submit(repeated, lambda: client.upload_samples(target, ROW))
            callers = [uploads, pool.submit(awaited), pool.submit(until_told_to_leave)]
            callers += [pool.submit(repeated, lambda: client.classify(name, ROW)) for _ in range(8)]
            try:
                until(lambda: len(begun) == len(callers))
                stopping.process.terminate()
                assert stopping.process.wait() == 0
            finally:
                done.set()
            assert [caller.exception() for caller in callers] == [None] * len(callers)
            assert client.get_classifier(target).unlabeled_count == uploads.result()
            for batch in (ROW.tolist(), None):
                batches.put(batch)
            assert [result.version for result in stream] == [1]
            client.cancel_job(job.classifier, job.id)
            assert [update.state for update, _ in watch][-1] == "cancelled"
        assert "Traceback" not in stopping.log
