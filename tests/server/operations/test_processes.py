"""`serve --processes 2`, with real processes."""

import json
import os
import queue
import random
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, closing

import grpc
import numpy as np
import pytest
import trustme
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from sqlalchemy import event

from tests.server import data
from tests.server.calls import Calls
from tests.server.harness import TIMEOUT_SECONDS, Program, Server, has_ended, output_of, refused, until
from tests.server.http.web import HTTP_FLAGS, Web
from zslapi.limits import CHANNEL_OPTIONS
from zslapi.v1.classifiers_pb2_grpc import ClassifierServiceStub
from zslapi.v1.inference_pb2 import ClassifyRequest
from zslapi.v1.inference_pb2_grpc import InferenceServiceStub
from zslserver.multiprocess.supervisor import shares_of
from zslserver.processes import usable_cores
from zslserver.serving.budget import Budget
from zslserver.serving.changes import TABLE_BYTES, Changes
from zslserver.serving.pinned import PinnedVersions
from zslserver.serving.registry import Registry

pytestmark = [
    pytest.mark.sqlite_only,
    pytest.mark.skipif(sys.platform != "linux", reason="several processes need Linux"),
]

FLAGS = ["--processes", 2, *HTTP_FLAGS, "--metrics-listen", "127.0.0.1:0"]
ROW = data.ROWS[:1]
# gRPC would otherwise give equal channels one connection.
OWN_CONNECTION = [*CHANNEL_OPTIONS, ("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
SUCCESSES = 'zsl_calls_total{code="OK",method="/zsl.v1.InferenceService/Classify"}'


@pytest.fixture(scope="module")
def shared_server(new_url):
    with Server(new_url(), workers=0, flags=FLAGS) as running:
        yield running


def serving_processes(server):
    return server.descendants("multiprocess.child")


def over_grpc(server, name, version=0):
    """On a new connection. Return the version that answered and its classes, or the code of the refusal."""
    request = ClassifyRequest(classifier=name, features=data.matrix(ROW), top_k=1000, version=version)
    with grpc.insecure_channel(server.address, OWN_CONNECTION) as channel:
        try:
            reply = InferenceServiceStub(channel).Classify(request)
        except grpc.RpcError as error:
            return error.code().name.lower()
    return reply.version, frozenset(reply.class_names)


def over_http(server, name, version=0):
    reply = Web.of(server).classify(name, {"features": ROW.tolist(), "top_k": 1000, "version": version}).json
    return reply.get("code") or (reply["version"], frozenset(entry["label"] for entry in reply["results"][0]["top"]))


def test_a_change_serves_in_every_process_when_its_call_returns(server, client):
    chance, name, web = random.Random(7), data.fill(client), Web.of(server)

    def assert_served(expected, version=0):
        """Connections are dealt in turn, so two in a row reach both processes."""
        for classify in chance.sample([over_grpc, over_http], 2):
            assert [classify(server, name, version) for _ in range(2)] == [expected] * 2

    def call(method, **fields):
        return web.rpc(method, classifier=name, **fields).ok

    live = server.train(name).number
    classes = {live: frozenset(data.WORLD.class_names)}
    actions = ["add", "add", "remove", "promote", "roll back", "delete", "train"] * 3
    for step, action in enumerate(["add", "add", "add", *chance.sample(actions, len(actions))]):
        names, older = classes[live], chance.choice([number for number in classes if number != live] or [0])
        if action == "add":
            change = {
                "name": f"new {step}",
                "create": True,
                "prototype": data.noise(1, data.PROTOTYPE_WIDTH)[0].tolist(),
            }
            live, names = call("ClassifierService/ChangeClasses", changes=[change])["version"], names | {f"new {step}"}
        elif action == "remove" and (added := sorted(names - {*data.WORLD.class_names})):
            change = {"name": added[0], "remove": True}
            live, names = call("ClassifierService/ChangeClasses", changes=[change])["version"], names - {added[0]}
        elif action == "promote":
            live = call("VersionService/PromoteVersion", version=older)["version"]
        elif action == "roll back":
            live, names = call("VersionService/RollBackVersion", version=older)["version"], classes[older]
        elif action == "delete":
            assert_served((older, classes.pop(older)), older)
            call("VersionService/DeleteVersion", version=older)
            assert_served("not_found", older)
        elif action == "train":
            job = Calls(server, name).submit()
            server.run_job(job.id)
            live = call("JobService/GetJob", jobId=job.id)["job"]["version"]
        classes[live := int(live)] = names
        assert_served((live, names), chance.choice([0, 0, live]))
        assert_served((live, names))

    assert_served((first := min(classes), classes[first]), first)
    client.delete_classifier(name)
    assert_served("not_found", first)
    assert_served("not_found")


def test_a_correction_serves_in_every_process_when_its_call_returns(server, client, live):
    client.update_classifier(live.name, guarded=True)
    seen = np.array(data.WORLD.class_names)[data.WORLD.seen].tolist()
    for index, label in enumerate(seen[:6]):
        (client.correct if index % 2 else client.upload_samples)(live.name, ROW * 1.001, [label])
        replies = [Web.of(server).classify(live.name, {"features": ROW.tolist()}).ok for _ in range(2)]
        assert [(reply["version"], reply["results"][0]["label"]) for reply in replies] == [(1, label)] * 2


def test_only_an_announced_change_sends_a_call_to_the_database(server, live, trained):
    queries, other = [], trained()
    with tempfile.TemporaryFile() as table:
        table.truncate(TABLE_BYTES)
        here, there = (Registry(server.database, Budget(1 << 30), changes=Changes(table.fileno())) for _ in range(2))
    versions = PinnedVersions(server.database, here)
    there.catch_up(live.name)
    assert versions.get(live.name, 0).number == 1
    live.train()
    there.catch_up(live.name)
    assert there.serving(live.name).number == 2
    assert versions.loaded(live.name, 0) is None
    assert [versions.get(*choice).number for choice in [(live.name, 0), (live.name, 1), (other, 0)]] == [2, 1, 1]

    there.catch_up(live.name)  # as when someone looks at the job again
    event.listen(server.database.engine, "before_cursor_execute", record := lambda *_: queries.append(1))
    assert [versions.get(*choice).number for choice in [(live.name, 0), (live.name, 1), (other, 0)]] == [2, 1, 1]
    event.remove(server.database.engine, "before_cursor_execute", record)
    assert not queries


def test_lasting_connections_are_spread_evenly(server):
    def held():
        found = {process.pid: process.net_connections("tcp") for process in serving_processes(server)}
        return {(pid, one.laddr.port, one.raddr) for pid, connections in found.items() for one in connections}

    web, before = Web.of(server), held()
    with ExitStack() as stack:
        for _ in range(6):
            channel = stack.enter_context(grpc.insecure_channel(server.address, OWN_CONNECTION))
            HealthStub(channel).Check(HealthCheckRequest())
            connection = stack.enter_context(closing(web.connect()))
            connection.request("GET", "/health")
            assert json.load(connection.getresponse()) == {"status": "SERVING"}
        new = held() - before
        assert list(Counter((pid, port) for pid, port, _ in new).values()) == [3] * 4
    until(lambda: not held() & new)


def test_large_messages_pass_both_ways(server, client, trained):
    rows = data.noise(60_000)
    whole, last = (client.classify(trained(), some, top_k=10) for some in (rows, rows[-100:]))
    assert whole.labels[-100:, 0].tolist() == last.labels[:, 0].tolist()


def test_nothing_else_can_listen_on_its_ports(server, url):
    for address in (server.address, Web.of(server).address):
        with pytest.raises(OSError, match="in use"):  # as a gRPC server does by default
            socket.create_server(("127.0.0.1", int(address.rpartition(":")[2])), reuse_port=True)
    with Program("serve", "--processes", 2, "--listen", server.address, "--database-url", url) as second:
        assert second.process.wait() == 1
        assert second.log == f"Error: cannot listen on {server.address}; stop what is using it, or change --listen\n"


def test_metrics_add_up_a_dead_process_is_replaced_and_none_outlives_the_supervisor(url):
    with Server(url, workers=1, flags=[*FLAGS, "--model-memory", 100]) as server:
        assert [line.split(" on ")[0] for line in server.log.splitlines() if "INFO" not in line] == [
            "metrics",
            "http",
            "listening",
        ]
        assert server.train(name := data.fill(server.client)).number == 1
        assert len(server.descendants("jobs.worker")) == 1
        assert [over_grpc(server, name)[0] for _ in range(6)] == [1] * 6
        before = until(lambda: (found := server.metrics()).get(SUCCESSES) == 6 and found)
        assert before['zsl_call_seconds_bucket{le="+Inf",method="/zsl.v1.InferenceService/Classify"}'] == 6
        assert before["zsl_model_budget_bytes"] == 200 << 20
        assert before['zsl_jobs{state="succeeded"}'] == before['zsl_workers{device="cpu"}'] == 1
        assert before["zsl_database_up"] == 1

        victim, survivor = serving_processes(server)
        assert before["process_resident_memory_bytes"] > victim.memory_info().rss + survivor.memory_info().rss
        victim.kill()
        server.wait_for_line(f"process {victim.pid} ended with status -9")
        assert [classify(server, name)[0] for classify in (over_grpc, over_http) * 2] == [1] * 4
        (new,) = set(until(lambda: len(found := serving_processes(server)) == 2 and found)) - {survivor}
        server.wait_for_line(f"process {new.pid} is ready")
        survivor.suspend()  # a scrape then has its last answer
        frozen = server.metrics()
        assert not [key for key in before if key.endswith("_total") or "_total{" in key if frozen[key] < before[key]]
        survivor.resume()
        assert [over_grpc(server, name)[0] for _ in range(2)] == [1] * 2
        until(lambda: server.metrics()[SUCCESSES] == 10)
        assert server.log.count("listening on") == 1
        shares = shares_of(sorted(os.sched_getaffinity(0)), 2)
        assert sorted(process.cpu_affinity() for process in (survivor, new)) == shares

        family = server.descendants()
        server.process.kill()
        until(lambda: all(map(has_ended, family)))


def test_sigterm_drains_every_process_behind_tls_and_keys(url, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(tls)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "both.pem")
    key = output_of("keys", "create", "ops", "--role", "admin", "--database-url", url)
    flags = [
        *FLAGS,
        "--require-keys",
        "--tls-cert",
        pem,
        "--tls-key",
        pem,
        "--drain-seconds",
        2,
        "--grace-seconds",
        120,
    ]
    with Server(url, workers=0, flags=[*flags, "--log-format", "json"]) as server, ExitStack() as stack:
        web, bearer = Web.of(server, tls=tls), {"authorization": f"Bearer {key}"}
        created = {"name": "birds", "featureWidth": data.WIDTH, "prototypeWidth": 1}
        web.rpc("ClassifierService/CreateClassifier", classifier=created).refused(401, "unauthenticated")
        assert web.rpc("ClassifierService/CreateClassifier", bearer, classifier=created).ok
        with pytest.raises(ssl.SSLCertVerificationError):
            Web.of(server, tls=ssl.create_default_context()).get("/health")

        credentials, calls = grpc.ssl_channel_credentials(authority.cert_pem.bytes()), []
        unlabeled = {"split": "SPLIT_UNLABELED", "labels": []}
        for _ in range(2):
            channel = stack.enter_context(grpc.secure_channel(server.address, credentials, OWN_CONNECTION))
            (messages := queue.SimpleQueue()).put(data.upload_message("birds", data.noise(5), **unlabeled))
            stack.callback(messages.put, None)
            upload = ClassifierServiceStub(channel).UploadSamples.future(
                iter(messages.get, None), metadata=[*bearer.items()]
            )
            watch = HealthStub(channel).Watch(HealthCheckRequest())
            assert next(watch).status == HealthCheckResponse.SERVING
            calls.append((messages, upload, watch))
        until(lambda: server.query("SELECT count(*) FROM sample_batches") == [2])

        family = serving_processes(server)
        server.process.send_signal(signal.SIGTERM)
        assert [next(watch).status for _, _, watch in calls] == [HealthCheckResponse.NOT_SERVING] * 2
        assert web.get("/health").status == 503  # which it can only say because it still takes connections
        for _, _, watch in calls:
            with refused("UNAVAILABLE", "stopping"):
                next(watch)
        until(lambda: not is_listening(web.address) and not is_listening(server.address))
        for messages, upload, _ in calls:
            messages.put(data.upload_message("birds", data.noise(1), finish=True, **unlabeled))
            messages.put(None)
            assert upload.result().sample_count == 6
        assert server.process.wait() == 0
        assert all(map(has_ended, family))
        records = [json.loads(line) for line in server.log.splitlines() if line.startswith("{")]
        assert sorted((record["process"], record["message"]) for record in records) == sorted(
            (process.pid, "stopping: no longer ready") for process in family
        )


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(address.rpartition(":")[2]))) == 0


def test_a_process_that_cannot_start_stops_the_command(url):
    with Program("serve", "--processes", 2, "--listen", "127.0.0.1:0", "--database-url", url, "--workers", 0) as server:
        victim, other = until(lambda: len(found := serving_processes(server)) == 2 and found)
        victim.kill()
        assert server.process.wait() == 1
        assert server.log.startswith("Error: a serving process ended with status -9 as it started;")
        assert has_ended(other)


def test_a_signal_that_another_thread_takes_still_stops_a_process():
    script = """
import signal, threading
from zslserver.processes import stop_signal
signalled = stop_signal()
threading.Timer(0.1, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGTERM)).start()
signalled.wait()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=TIMEOUT_SECONDS)


def test_the_cores_that_may_be_used_are_shared_out():
    assert shares_of([0, 1, 4, 5, 6], 2) == [[0, 4, 6], [1, 5]]
    assert shares_of([2, 3], 3) == [[2], [3], [2]]
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)
