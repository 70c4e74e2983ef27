"""A full disk stops uploads. It must not stop classifying, deleting or starting, and must not go unreported."""

import resource
import shutil
import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.server import data
from tests.server.harness import Server, error_of, output_of, refused, until
from tests.server.http.web import HTTP_FLAGS, Web
from zslserver.store.database import sqlite_url

STORING = "zsl.v1.ClassifierService"
DISK_BYTES = 16 << 20
WIDTH = 1024


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a file system")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def server_in(folder):
    return Server(sqlite_url(folder), workers=0, flags=HTTP_FLAGS)


def rows_of(byte_count):
    return data.noise(byte_count // (4 * WIDTH), WIDTH)


def fill(disk):
    assert shutil.disk_usage(disk).total == DISK_BYTES
    with suppress(OSError), (disk / "something else").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))


def assert_recovers_from_a_large_upload(server):
    client = server.client
    for name in ("wide", "another"):
        client.create_classifier(name, WIDTH, 1)
    chunk_count = server.sweep()["chunks"]
    with refused("RESOURCE_EXHAUSTED", "disk is full", "nothing was stored"):
        client.upload_samples("wide", rows_of(DISK_BYTES))
    client.delete_classifier("another")
    until(lambda: server.sweep()["chunks"] == chunk_count)
    assert client.upload_samples("wide", rows_of(2 << 20)) == client.get_classifier("wide").unlabeled_count
    until(lambda: output_of("check", server.address) == "ready")


def test_a_file_that_may_not_grow(tmp_path):
    if not hasattr(psutil.Process, "rlimit"):
        pytest.skip("this system cannot limit another process")
    with server_in(tmp_path) as server:
        psutil.Process(server.process.pid).rlimit(resource.RLIMIT_FSIZE, (DISK_BYTES, resource.RLIM_INFINITY))
        assert_recovers_from_a_large_upload(server)


def test_a_disk_that_an_upload_and_then_something_else_fills(small_disk):
    with server_in(small_disk) as server:
        name = data.fill(server.client)
        server.train(name)
        assert_recovers_from_a_large_upload(server)
        server.database.close()
        server.process.terminate()
        server.process.wait()

    fill(small_disk)
    with server_in(small_disk) as server:
        assert server.client.classify(name, data.ROWS).version == 1
        assert output_of("check", server.address).startswith("only classifying")
        assert "full" in error_of("check", server.address, "--service", STORING)
        web = Web.of(server)
        assert (web.get("/health").status, web.get(f"/health?service={STORING}").status) == (200, 503)
        server.client.delete_classifier("wide")
        until(lambda: server.sweep()["classifiers"] == 1)

        def refusal():  # once even the reserve has been taken
            fill(small_disk)
            classifier = {"name": data.new_name(), "feature_width": 1, "prototype_width": 1}
            answer = web.post(f"/{STORING}/CreateClassifier", {"classifier": classifier})
            return answer.status != 200 and answer

        until(refusal).refused(507, "resource_exhausted", "disk is full")
        server.database.close()
        server.process.terminate()
        server.process.wait()

    fill(small_disk)
    with server_in(small_disk) as server:
        assert server.client.classify(name, data.ROWS).version
        (small_disk / "something else").unlink()
        until(lambda: server.is_serving(STORING))
        assert server.client.upload_samples(name, data.ROWS) == len(data.ROWS)
        assert output_of("verify", "--data-dir", small_disk) == "found no damage"
