"""The demo, run from an installed wheel, which must therefore hold the migrations and every data file."""

import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import psutil
import pytest

from tests.client.command import SpawnedZsl
from tests.client.files import refused
from tests.programs import needs
from zslclient.demo import sentences
from zslclient.demo.local_server import local_server

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A new environment. It borrows this one's libraries, but not its links to the checkout."""
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
    subprocess.run([*pip, "install", "--no-deps", "--no-index", *folder.glob("*.whl")], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder


@pytest.fixture
def zsl(address, tmp_path, installed):
    runner = SpawnedZsl(address, tmp_path, installed / "bin" / "zsl")
    runner.environment.pop("PYTHONPATH", None)
    return runner


@pytest.fixture
def scratch(zsl, tmp_path):
    """The demo's temporary folder, which also marks its processes."""
    zsl.environment["TMPDIR"] = str(tmp_path)
    return tmp_path


def processes_of(scratch):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if Path(process.environ().get("TMPDIR", "")).is_relative_to(scratch):
                found.append(process)
    return found


def test_nothing_comes_from_the_checkout(zsl, installed):
    program = "import zslapi, zslclient, zslengine, zslmigrations, zslserver, sys; print(*sys.modules.values())"
    loaded = subprocess.check_output([installed / "bin" / "python", "-I", "-c", program], text=True)
    assert {str(installed) in module for module in loaded.split("<module") if module.startswith(" 'zsl")} == {True}


def test_the_files_for_browsers_are_installed(installed):
    (packages,) = installed.glob("lib/*/site-packages")
    for parent, folder in (("server", "zslserver/console"), (".", "zslviews"), ("clients/python", "zslclient/report")):
        wanted, found = (
            {path.relative_to(root) for path in (root / folder).rglob("*.*") if path.suffix != ".pyc"}
            for root in (ROOT / parent, packages)
        )
        assert found == wanted != set()


def test_the_demo_runs_the_whole_path_cleans_up_and_gives_advice_that_works(zsl, scratch):
    process = zsl.start("demo", "--json")
    output, narration = process.communicate()
    assert process.returncode == 0, narration
    result = json.loads(output)
    assert [version["recipe"]["method"] for version in result["versions"]] == ["gaussian", "f-clswgan+hars"]
    assert all(version["metrics"]["t1"] > 60 for version in result["versions"])
    assert result["new_class_accuracy"] > 50
    assert result["export_difference"] < 1e-4
    assert "open http://127.0.0.1:8080/ in a browser" in narration
    assert processes_of(scratch) == []
    assert list(scratch.iterdir()) == []

    lines = narration.replace("zsl train glyphs", "zsl train glyphs --method=gaussian").splitlines()
    *_, last = [zsl.text(*line.split()[1:]) for line in lines if re.match("   zsl (?!create)", line)]
    assert last.count("Ж") > 30
    zsl.text("delete", "glyphs", "--yes")

    text = needs(result["text"], "the model hub")
    assert [answer["label"] for answer in text["answers"]] == ["billing", "delivery", "login", "damaged goods"]
    assert text["before"]["label"] != text["after"]["label"] == "careers"
    assert text["http"]["results"][0]["label"] == "billing"
    echo, create, curl = [line for line in lines if re.match("   (echo|zsl create|curl) ", line)]
    subprocess.run(echo, shell=True, cwd=zsl.folder, check=True)
    zsl.text(*create.split()[1:])
    _, url, *_, body = shlex.split(curl)
    assert url == "http://127.0.0.1:8080/v1/classifiers/inbox/classify"
    assert "billing" in zsl.text("classify", "inbox", "--text", *json.loads(body)["texts"])
    zsl.text("delete", "inbox", "--yes")


def test_without_a_model_it_says_what_it_skips_and_when_stopped_it_cleans_up(zsl, scratch, tmp_path_factory):
    cache = str(tmp_path_factory.mktemp("empty-cache"))
    zsl.environment |= {"HF_HUB_OFFLINE": "1", "HF_HOME": cache, "HF_HUB_CACHE": cache, "XDG_CACHE_HOME": cache}
    process = zsl.start("demo")
    narration = "".join(takewhile(lambda line: not line.startswith("3. Train on vectors"), process.stdout))
    assert re.search("Skipped: classifying sentences.*\n.*cannot fetch the model", narration)
    while len(processes_of(scratch)) < 4:  # the demo, the server, its worker and a training child
        assert process.poll() is None
        time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1] == "error: interrupted\n"
    assert process.returncode == 130
    assert processes_of(scratch) == []
    assert list(scratch.iterdir()) == []


def test_a_hub_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr(sentences, "_HUB_SECONDS", 0.1)
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        sentences.go_offline_unless_the_hub_answers()
    assert os.environ["HF_HUB_OFFLINE"] == "1"


def test_a_server_that_cannot_start_says_why(tmp_path):
    (tmp_path / "zsl.sqlite3").write_text("not a database " * 100)
    with refused("the server did not start", "database"), local_server(tmp_path):
        pass
