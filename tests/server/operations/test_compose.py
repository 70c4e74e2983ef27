"""The Compose file, with no Docker engine: Compose reads it, and its commands run as plain processes."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from sqlalchemy import make_url

from benchmarks.postgres import PASSWORD
from tests.programs import program_path
from tests.server import data, harness
from tests.server.harness import Program, failure_of, free_port, output_of, refused
from tests.server.http.web import Web, labels_of
from zslclient import Client

ROOT = Path(__file__).parents[3]


def read_compose(**variables):
    command = [program_path("docker-compose"), "--env-file", "/dev/null", "--profile", "gpu", "config", "--format=json"]
    environment = {name: value for name, value in harness.ENVIRONMENT.items() if not name.startswith("HF_")}
    return subprocess.run(command, cwd=ROOT, env=environment | variables, capture_output=True, text=True)


def services_with(**variables):
    return json.loads(read_compose(ZSL_DATABASE_PASSWORD=PASSWORD, **variables).stdout)["services"]


def published(services):
    ports = [(name, port) for name, service in services.items() for port in service.get("ports", [])]
    return [f"{name} {port['host_ip']}:{port['published']}:{port['target']}" for name, port in ports]


def variables_of(service):
    return {name: value for name, value in service["environment"].items() if value is not None}


@pytest.fixture
def services():
    return services_with()


def test_there_is_no_default_secret():
    result = read_compose()
    assert result.returncode
    assert "ZSL_DATABASE_PASSWORD" in result.stderr


def test_only_the_server_is_published_and_every_image_has_a_stage_that_is_not_root(services):
    assert published(services) == ["server 127.0.0.1:50051:50051", "server 127.0.0.1:8080:8080"]
    dockerfile = (ROOT / "Dockerfile").read_text()
    targets = {service["build"]["target"] for service in services.values() if "build" in service}
    assert targets == set(re.findall(r"FROM runtime AS (\w+)", dockerfile)) == {"cpu", "cuda"}
    assert re.findall(r"^USER (.*)", dockerfile, re.MULTILINE) == ["10001"]


def test_variables_choose_the_ports_and_the_processes():
    services = services_with(ZSL_PUBLISH="0.0.0.0:1", ZSL_PUBLISH_HTTP="0.0.0.0:2", ZSL_PROCESSES="4")
    assert published(services) == ["server 0.0.0.0:1:50051", "server 0.0.0.0:2:8080"]
    assert "--processes=4" in services["server"]["command"]


def test_only_workers_get_the_hub_token_and_a_cache_that_their_user_owns():
    services, dockerfile = services_with(HF_TOKEN="a token"), (ROOT / "Dockerfile").read_text()
    shared, owned = variables_of(services["server"]), re.search(r"install -d -o zsl (.*)", dockerfile)[1].split()
    assert "HF_TOKEN" not in shared
    for worker in (services["worker"], services["gpu-worker"]):
        assert variables_of(worker) == shared | {"HF_TOKEN": "a token"}
        (volume,) = worker["volumes"]
        assert (volume["source"], volume["target"]) == ("models", "/home/zsl/.cache")
        assert volume["target"] in owned


def test_its_commands_make_a_working_service(services, cluster, monkeypatch):
    ports = {"50051": free_port(), "8080": free_port(), "9464": free_port(), "5432": cluster.port}

    def on_loopback(words):
        """Only the addresses differ from those in the containers."""
        text = re.sub(r"0\.0\.0\.0|@database\b", lambda host: "@" * (host[0][0] == "@") + "127.0.0.1", " ".join(words))
        return re.sub("|".join(ports), lambda port: str(ports[port[0]]), text).split()

    environment = services["migrate"]["environment"]
    assert all(variables_of(service) == environment for name, service in services.items() if name != "database")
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
        web, body = Web(f"127.0.0.1:{ports['8080']}"), {"features": data.ROWS.tolist()}
        web.classify(name, body).refused(401, "unauthenticated")
        reply = web.classify(name, body, {"Authorization": f"Bearer {key}", "Host": "server:8080"}).ok
        assert labels_of(reply) == client.classify(name, data.ROWS).labels[:, 0].tolist()
    assert "cuda:99" in failure_of(*(word.replace("cuda:0", "cuda:99") for word in services["gpu-worker"]["command"]))
