"""When the HTTP port is opened. No test uses the real default ports, which may belong to someone else."""

import socket
import subprocess
import sys

import pytest

from tests.server.harness import ENVIRONMENT, Program, error_of, output_of
from zslclient import Client

_WITH_OTHER_DEFAULTS = """
import sys
from zslserver.cli import main, running

running._DEFAULT_HTTP = running._DEFAULT_HTTP._replace(port=int(sys.argv.pop()))
next(flag for flag in running.serve.params if flag.name == "listen").default = "127.0.0.1:0"
main()
"""


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        yield taken.getsockname()[1]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [([], "127.0.0.1:8080"), (["--listen", "127.0.0.1:50051"], "None"), (["--http-listen", ""], "None")],
)
def test_a_script_that_gives_listen_opens_no_new_port(monkeypatch, tmp_path, flags, expected):
    monkeypatch.setattr("zslserver.cli.running._start_logging", lambda _: None)
    monkeypatch.setattr("zslserver.app.serve", lambda _, options: print(options.http_listen))
    assert output_of("serve", "--data-dir", tmp_path, *flags) == expected


def test_an_exposed_http_port_needs_a_key(monkeypatch, tmp_path):
    monkeypatch.setattr("zslserver.cli.running._start_logging", lambda _: None)
    monkeypatch.setattr("zslserver.app.serve", lambda *_: None)
    assert "anyone who can reach 0.0.0.0" in error_of("serve", "--data-dir", tmp_path, "--http-listen", "0.0.0.0:0")


def test_a_taken_port_that_was_asked_for_stops_the_server(url, taken_port):
    flags = ["--listen", "127.0.0.1:0", "--http-listen", f"127.0.0.1:{taken_port}", "--workers", 0]
    with Program("serve", "--database-url", url, *flags) as server:
        assert server.process.wait(60) == 1
        assert "change --http-listen" in server.log


def test_a_taken_default_port_only_gets_a_warning(url, taken_port):
    command = [
        sys.executable,
        "-c",
        _WITH_OTHER_DEFAULTS,
        "serve",
        "--database-url",
        url,
        "--workers=0",
        str(taken_port),
    ]
    with subprocess.Popen(
        command, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            with Client(server.stdout.readline().removeprefix("listening on ").strip()) as client:
                assert client.list_classifiers() == []
        finally:
            server.terminate()
        assert f"serving gRPC alone, because HTTP cannot listen on 127.0.0.1:{taken_port}" in server.stderr.read()
