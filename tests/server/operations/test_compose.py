"""The Compose file, with no Docker engine: Compose reads it, and its commands run as plain processes."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from sqlalchemy import make_url

from tests.programs import program_path
from tests.server import data, harness
from tests.server.harness import Program, failure_of, free_port, output_of, refused
from tests.server.postgres import PASSWORD
from zslclient import Client

ROOT = Path(__file__).parents[3]


def read_compose(**variables):
    command = [program_path("docker-compose"), "--env-file", "/dev/null", "--profile", "gpu", "config", "--format=json"]
    return subprocess.run(command, cwd=ROOT, env=harness.ENVIRONMENT | variables, capture_output=True, text=True)


@pytest.fixture
def services():
    return json.loads(read_compose(ZSL_DATABASE_PASSWORD=PASSWORD).stdout)["services"]


def test_there_is_no_default_secret():
    result = read_compose()
    assert result.returncode
    assert "ZSL_DATABASE_PASSWORD" in result.stderr


def test_only_the_server_is_published_and_every_image_has_a_stage_that_is_not_root(services):
    ports = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]
    assert ports == [("server", "127.0.0.1")]
    dockerfile = (ROOT / "Dockerfile").read_text()
    targets = {service["build"]["target"] for service in services.values() if "build" in service}
    assert targets == set(re.findall(r"FROM runtime AS (\w+)", dockerfile)) == {"cpu", "cuda"}
    assert re.findall(r"^USER (.*)", dockerfile, re.MULTILINE) == ["10001"]


def test_its_commands_make_a_working_service(services, cluster, monkeypatch):
    ports = {"50051": free_port(), "9464": free_port(), "5432": cluster.port}

    def on_loopback(words):
        """Only the addresses differ from those in the containers."""
        text = re.sub(r"0\.0\.0\.0|@database\b", lambda host: "@" * (host[0][0] == "@") + "127.0.0.1", " ".join(words))
        return re.sub("|".join(ports), lambda port: str(ports[port[0]]), text).split()

    environment = services["migrate"]["environment"]
    assert all(service["environment"] == environment for name, service in services.items() if name != "database")
    assert services["database"]["environment"]["POSTGRES_PASSWORD"] == environment["PGPASSWORD"]
    url = make_url(*on_loopback([environment["ZSL_DATABASE_URL"]])).set(
        database=make_url(cluster.new_database()).database
    )
    for name, value in (environment | {"ZSL_DATABASE_URL": str(url)}).items():
        monkeypatch.setenv(name, value)
        monkeypatch.setitem(harness.ENVIRONMENT, name, value)

    _, is_ready, *arguments = on_loopback(services["database"]["healthcheck"]["test"])
    subprocess.run([cluster.programs / is_ready, *arguments], check=True)
    assert "up to date" in output_of(*services["migrate"]["command"])
    key = output_of("keys", "create", "first", "--role", "admin")
    with (
        Program(*on_loopback(services["server"]["command"])) as server,
        Program(*services["worker"]["command"]),
        Client(address := server.wait_for_line("listening on").split()[-1], api_key=key) as client,
        Client(address) as keyless,
    ):
        assert output_of(*on_loopback(services["server"]["healthcheck"]["test"][2:])) == "ready"
        client.train(name := data.fill(client), "gaussian", settings=data.QUICK_GAUSSIAN)
        assert data.unseen_accuracy(client, name) > 45
        with refused("UNAUTHENTICATED"):
            keyless.classify(name, data.ROWS)
    assert "cuda:99" in failure_of(*(word.replace("cuda:0", "cuda:99") for word in services["gpu-worker"]["command"]))
