"""What an operator sees: metrics, logs, the memory budget and a graceful stop."""

import json
import queue
import signal
from pathlib import Path

import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from tests.server import data
from tests.server.data import ROWS
from tests.server.harness import Server, error_of, output_of, refused, until
from zslserver.serving.budget import Budget
from zslserver.serving.pinned import PinnedVersions
from zslserver.serving.registry import Registry

pytestmark = pytest.mark.sqlite_only


@pytest.fixture(scope="module")
def shared_server(new_url):
    flags = ["--metrics-listen", "127.0.0.1:0", "--model-memory", 1, "--job-memory", 1024]
    with Server(new_url(), workers=0, flags=flags) as running:
        yield running


def test_metrics(server, client, trained):
    name, classify = trained(), 'method="/zsl.v1.InferenceService/Classify"'
    for _ in range(3):
        client.classify(name, ROWS[:1])
    with refused("NOT_FOUND"):
        client.classify("no such thing", ROWS[:1])
    client.submit_job(name)
    found = server.metrics()
    assert found[f'zsl_calls_total{{code="OK",{classify}}}'] == found[f"zsl_call_seconds_count{{{classify}}}"] == 3
    assert found[f'zsl_calls_total{{code="NOT_FOUND",{classify}}}'] == 1
    assert found['zsl_jobs{state="queued"}'] == found['zsl_jobs{state="succeeded"}'] == found["zsl_database_up"] == 1
    assert found['zsl_workers{device="cpu"}'] == found["zsl_unreadable_models"] == 0
    names = {key.partition("{")[0] for key in found if key.startswith("zsl_") and "_call_seconds" not in key}
    manual = (Path(__file__).parents[3] / "docs/guides/monitor.md").read_text("utf-8")
    assert [metric for metric in names if f"`{metric}" not in manual] == ["zsl_calls_created"]
    assert not any("Vögel" in key for key in found)


def test_models_beyond_the_budget_are_unloaded_and_still_answer(server, client):
    names = [data.fill(client) for _ in range(3)]
    prototypes = {f"new {index}": row for index, row in enumerate(data.noise(1000, data.PROTOTYPE_WIDTH))}
    for name in names:
        server.train(name)
        client.register_classes(name, prototypes)
    first = [client.classify(name, ROWS, top_k=2).probabilities.tolist() for name in names]
    assert [client.classify(name, ROWS, top_k=2).probabilities.tolist() for name in names] == first
    found = server.metrics()
    assert 0 < found["zsl_model_bytes"] <= found["zsl_model_budget_bytes"] == 1 << 20
    assert found["zsl_model_unloads_total"] >= 3


def test_the_least_recently_used_version_goes_first_and_the_last_always_stays(server, live, trained):
    live.train()
    budget = Budget(1 << 30)
    registry = Registry(server.database, budget)
    pinned = PinnedVersions(server.database, registry)
    newest, old, other = pinned.get(live.name, 0), pinned.get(live.name, 1), pinned.get(trained(), 0)
    pinned.get(live.name, 0)
    for most, kept in [(newest.byte_count + other.byte_count, {newest, other}), (1, {newest})]:
        budget.most_bytes = most
        budget.enforce()
        assert budget.used_bytes == sum(version.byte_count for version in kept)
        assert {registry.serving(live.name), registry.serving(trained())} - {None} == kept
    registry.catch_up_with_all()  # loads nothing ahead
    assert budget.used_bytes == newest.byte_count
    assert pinned.get(live.name, 1) is not old
    assert registry.serving(live.name) is None


def test_a_job_that_could_never_fit_in_memory(client):
    name = data.fill(client)
    huge = {"hidden": 16384, "batch_size": 4096, "noise_width": 8192}
    with refused("RESOURCE_EXHAUSTED", "GiB of memory", "hidden", "--job-memory"):
        client.submit_job(name, "tf-vaegan", settings=huge)
    assert client.list_jobs(name) == []
    assert client.submit_job(name, "tf-vaegan").state == "queued"


def test_the_health_of_an_unknown_service(server):
    watch = HealthStub(server.channel).Watch(HealthCheckRequest(service="other"))
    assert next(watch).status == HealthCheckResponse.SERVICE_UNKNOWN
    watch.cancel()
    with refused("NOT_FOUND"):
        server.is_serving("other")


@pytest.mark.parametrize("command", [["list"], ["revoke", "ops"]])
def test_a_mistyped_folder_gets_no_new_database(tmp_path, command):
    assert "there is no database" in error_of("keys", *command, "--data-dir", tmp_path)
    assert not list(tmp_path.iterdir())


def test_sigterm_drops_readiness_and_finishes_accepted_calls(url):
    with Server(url, flags=["--drain-seconds", 2, "--grace-seconds", 120, "--log-format", "json"]) as server:
        name, messages = data.create(server.client), queue.SimpleQueue()
        assert output_of("check", server.address) == "ready"
        server.wait_for_line("is ready on cpu")
        messages.put(data.upload_message(name, data.noise(2500)))
        upload = server.classifiers.UploadSamples.future(iter(messages.get, None))
        until(lambda: server.query("SELECT 1 FROM samples"))
        watch = HealthStub(server.channel).Watch(HealthCheckRequest())
        assert next(watch).status == HealthCheckResponse.SERVING

        server.process.send_signal(signal.SIGTERM)
        until(lambda: not server.is_serving())  # which it can only say because it still takes calls
        until(lambda: not server.descendants("jobs.worker"))
        assert next(watch).status == HealthCheckResponse.NOT_SERVING
        with refused("UNAVAILABLE", "stopping"):
            next(watch)
        assert "gives no status (UNAVAILABLE)" in error_of("check", server.address)
        messages.put(data.upload_message(name, data.noise(1), finish=True))
        messages.put(None)
        assert upload.result().sample_count == 2501
        assert server.process.wait() == 0

        records = [json.loads(line) for line in server.log.splitlines() if not line.startswith("listening on")]
        assert all(record.keys() >= {"time", "level", "logger", "process", "message"} for record in records)
        assert len({record["process"] for record in records}) == 2
        assert any("worker" in record for record in records)
