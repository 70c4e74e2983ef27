"""The `zsl-server` command."""

import shutil

import onnxruntime
import pytest
from click.testing import CliRunner
from sqlalchemy import make_url

from benchmarks.postgres import PASSWORD
from tests.server import data
from tests.server.harness import Server, failure_of
from zslserver.cli import main


def show(database, options):
    print(database.url, *options.listen, options.workers, *["keys"] * options.require_keys)


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Runs the command as far as the point where it would listen or work, and prints what it would do."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ZSL_DATABASE_URL", raising=False)
    monkeypatch.setattr("zslserver.cli.running._start_logging", lambda _: None)
    monkeypatch.setattr("zslserver.app.serve", show)
    monkeypatch.setattr("zslserver.jobs.worker.run_worker", lambda *_: print("working"))
    return lambda *arguments, **options: CliRunner().invoke(main, arguments, catch_exceptions=False, **options)


def test_the_defaults(run, tmp_path):
    assert run("serve").stdout == f"sqlite:///{tmp_path}/zsl-data/zsl.sqlite3 127.0.0.1 50051 1\n"


def test_the_url_may_come_from_the_environment(run):
    assert run("serve", env={"ZSL_DATABASE_URL": "sqlite:///chosen.db"}).stdout.startswith("sqlite:///chosen.db ")


def test_only_loopback_is_allowed_without_insecure(run):
    for host in ("localhost", "[::1]", "127.0.0.2"):
        assert run("serve", "--listen", f"{host}:0").stdout.endswith(f" {host} 0 1\n")
    for host in ("0.0.0.0", "[::]", "host.invalid"):
        refusal = run("serve", "--listen", f"{host}:0")
        assert (refusal.exit_code, refusal.stdout) == (1, "")
        assert "--insecure" in refusal.stderr
        assert run("serve", "--listen", f"{host}:0", "--insecure").stdout.endswith(f" {host} 0 1\n")


def test_any_other_address_asks_for_keys_once_there_is_one(run):
    assert run("serve", "--listen", "0.0.0.0:0", "--require-keys").stdout.endswith(" keys\n")
    assert run("keys", "create", "first", "--role", "admin").exit_code == 0
    assert run("serve", "--listen", "0.0.0.0:0").stdout.endswith(" keys\n")
    assert run("serve", "--listen", "0.0.0.0:0", "--insecure").stdout.endswith(" 1\n")
    assert run("serve").stdout.endswith(" 1\n")


def test_a_gpu_that_cannot_serve_is_refused(run, monkeypatch):
    """A runtime that lists the CUDA provider accepts a request for it, and then quietly uses the CPU."""
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("needs a runtime without CUDA")
    assert "server-gpu" in run("serve", "--device", "cuda").stderr
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr("onnxruntime.preload_dlls", lambda: None)
    with pytest.warns(UserWarning, match="not in available"):
        result = run("serve", "--device", "cuda:1")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "cannot use cuda:1" in result.stderr
    assert "it would fall back to the CPU" in result.stderr


def test_a_worker_does_not_start_if_the_check_of_its_gpu_crashes(run, monkeypatch):
    monkeypatch.setattr("sys.executable", shutil.which("false"))
    result = run("worker", "--database-url", "sqlite:///chosen.db", "--device", "cuda")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "torch crashed as it tried cuda" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["serve", "--listen", "50051"], "HOST:PORT"),
        (["serve", "--listen", "127.0.0.1:70000"], "HOST:PORT"),
        (["serve", "--data-dir", "here", "--database-url", "sqlite:///there"], "keep one"),
        (["serve", "--database-url", "a folder"], "URL is not usable"),
        (["serve", "--database-url", "sqlite://"], "URL is not usable"),
        (["serve", "--database-url", "sqlite:///no/such/folder"], "cannot open the database"),
        (["serve", "--database-url", "sqlite:///notes.txt"], "not a database"),
        (["serve", "--data-dir", "notes.txt/folder"], "notes.txt"),
        (["serve", "--metrics-listen", "9090"], "--metrics-listen is '9090'"),
        (["serve", "--insecure", "--require-keys"], "keep one"),
        (["serve", "--tls-cert", "notes.txt"], "give both"),
        (["serve", "--tls-cert", "notes.txt", "--tls-key", "notes.txt"], "not a certificate"),
        (["serve", "--device", "tpu"], "device is 'tpu'"),
        (["keys", "create", " ", "--role", "admin"], "name is empty"),
        (["keys", "revoke", "nobody"], "no folder zsl-data"),
        (["backup", "copy"], "no folder zsl-data"),
        (["backup", "copy", "--database-url", "sqlite:///absent"], "no database"),
        (["backup", "copy", "--database-url", "sqlite:///notes.txt"], "not a database"),
        (["backup", "notes.txt", "--database-url", "sqlite:///notes.txt"], "notes.txt exists"),
        (["backup", "copy", "--database-url", "postgresql://zsl@127.0.0.1/zsl"], "pg_dump"),
        (["worker", "--database-url", "sqlite:///chosen.db", "--device", "tpu"], "device is 'tpu'"),
    ],
)
def test_a_mistake_is_reported_in_one_line(run, tmp_path, arguments, words):
    (tmp_path / "notes.txt").write_text("These are not tables. " * 20)
    result = run(*arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert words in result.stderr


def test_a_wrong_password_is_not_shown(run, cluster):
    url = make_url(cluster.new_database()).set(password=f"not {PASSWORD}").render_as_string(hide_password=False)
    result = run("serve", "--database-url", url)
    assert "password authentication failed" in result.stderr
    assert "p@ss" not in result.output
    assert "p%40ss" not in result.output


def test_a_data_folder_may_have_any_name_and_its_port_is_not_shared(tmp_path):
    folder = tmp_path / "Vögel 100%25 ?#" / "data"
    with Server.in_folder(folder) as server:
        assert server.train(data.fill(server.client)).number == 1
        assert "cannot listen" in failure_of("serve", "--listen", server.address, "--data-dir", tmp_path / "other")
    assert {path.parent for path in tmp_path.rglob("*") if path.is_file()} == {folder, tmp_path / "other"}
