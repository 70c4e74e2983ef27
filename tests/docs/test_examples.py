"""The manual's examples run, and print what the pages show."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.client.models import prepared_or_skipped
from tests.docs.pages import PAGES, ROOT, code_blocks, follow
from tests.server.harness import Server
from tests.server.threaded_worker import server_with_threaded_worker
from zslclient.files.readers.labels import LabelRow, read_labels

TEXT_PAGES = ["docs/getting-started.md", *(f"docs/guides/{name}.md" for name in ("text", "change-classes", "measure"))]
SDK_PAGES = ["docs/guides/call-from-code.md", "docs/guides/export.md"]
VECTORS, LIBRARY = "docs/guides/vectors.md", "docs/guides/library.md"
MONTH = "docs/guides/a-month.md"
API, FORMATS = "docs/reference/api.md", "docs/reference/formats.md"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with server_with_threaded_worker(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def address(server):
    return server.address


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")


def test_the_pages_on_text(server):
    prepared_or_skipped(server.client, "text")
    with Server(server.url, workers=0, flags=["--http-listen", "127.0.0.1:0"]) as with_http:
        printed = follow(TEXT_PAGES, with_http.address, with_http.wait_for_line("http on ").split()[-1])
    assert printed == "['thankful', 'angry']\n1\n8\n"


def test_the_month(server):
    prepared_or_skipped(server.client, "text")
    shutil.copytree(ROOT / "docs/guides/month", ".", dirs_exist_ok=True)
    follow([MONTH], server.address)
    assert Path("to-label.csv").read_text("utf-8-sig").splitlines()[0].endswith('"label","text"')
    assert "mortgages" in Path("month.html").read_text("utf-8")


def test_the_page_on_vectors(address):
    follow([VECTORS], address)
    assert Path("samples.csv").exists()


def test_the_sdk_example_and_its_exported_file(address):
    assert follow(SDK_PAGES, address).startswith("Snowy Owl 2\n")
    assert b"Snowy Owl" in Path("birds.onnx").read_bytes()


def test_the_example_with_plain_stubs(address):
    assert follow([API], address) == "yellow 2\n"


def test_the_examples_of_formats(address):
    follow([FORMATS], address)
    assert read_labels(Path("labels.csv")) == ([LabelRow(2, "pool.npy:5f1c09ab:17", "Snowy Owl")], 1)


def test_the_library_examples(server):
    prepared_or_skipped(server.client, "text")
    t1, *_ = follow([LIBRARY], address="").splitlines()
    assert float(t1) > 80
    assert b"newcomer" in Path("example.onnx").read_bytes()


def test_every_page_with_an_example_is_followed():
    runnable = {page for page in PAGES for language, _, _ in code_blocks(page) if language in ("console", "python")}
    followed_by_the_server_tests = "docs/reference/open-inference.md"
    assert runnable == {*TEXT_PAGES, *SDK_PAGES, MONTH, VECTORS, LIBRARY, API, FORMATS, followed_by_the_server_tests}


def test_the_readme_shows_the_commands_of_getting_started():
    *_, (_, _, commands) = code_blocks("README.md")
    writing, *calls = commands.splitlines()
    assert [line for line in calls if f"$ {line}\n" not in PAGES["docs/getting-started.md"]] == []
    subprocess.run(writing, shell=True, check=True)
    assert ("text", "classes.txt", Path("classes.txt").read_text()) in code_blocks("docs/getting-started.md")
