"""Keys, browsers, TLS, limits on open calls, metrics and draining."""

import json
import ssl
from contextlib import ExitStack, closing

import pytest
import trustme

from tests.server import data
from tests.server.harness import SERVICES, Server, output_of, refused, until
from tests.server.http.web import FLOAT32, HTTP_FLAGS, Web, classify_path, head, read_answer, read_to_the_end
from zslapi.limits import MOST_ENCODING_CALLS, MOST_OPEN_CALLS

ROW = data.ROWS[:1].astype("<f4")
BODY = {"features": ROW.tolist()}
SITE = "https://shop.example"
CLASSIFY = "/v1/classifiers/{name}/classify"


@pytest.fixture(scope="module")
def locked(new_url, tmp_path_factory):
    """A server with keys and TLS, and a function that makes a caller with the key of a name."""
    url, folder, authority = new_url(), tmp_path_factory.mktemp("tls"), trustme.CA()
    roles = {"admin": "admin", "classify": "classify", "leaked": "admin"}
    keys = {
        name: output_of("keys", "create", name, "--role", role, "--database-url", url) for name, role in roles.items()
    }
    issued, tls = authority.issue_cert("127.0.0.1"), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    issued.cert_chain_pems[0].write_to_path(folder / "cert")
    issued.private_key_pem.write_to_path(folder / "key")
    authority.configure_trust(tls)
    flags = [*HTTP_FLAGS, "--require-keys", "--tls-cert", folder / "cert", "--tls-key", folder / "key"]
    with Server(url, workers=0, flags=flags) as running:
        yield running, lambda name: Web.of(running, tls=tls, headers=name and {"Authorization": f"Bearer {keys[name]}"})
        assert "Traceback" not in running.log


@pytest.fixture(scope="module")
def watched(shared_server):
    """A second server of the shared database, with metrics, and with a site and a name that it allows."""
    flags = [*HTTP_FLAGS, "--metrics-listen", "127.0.0.1:0", "--allow-origin", f"{SITE}/", "--allow-host", "Classifier"]
    with Server(shared_server.url, workers=0, flags=flags) as running:
        yield running
        assert "Traceback" not in running.log


def test_every_route_asks_for_the_role_that_its_rpc_does(locked):
    _, caller = locked
    methods = [(service.full_name, method.name) for service in SERVICES for method in service.methods]
    paths = [*(f"/{service}/{method}" for service, method in methods), classify_path("x"), "/models/x"]
    for path in paths:
        answer = caller(None).post(path, {})
        answer.refused(401, "unauthenticated", "needs an API key")
        assert answer.headers["www-authenticate"] == "Bearer"
        assert caller("admin").post(path, {}).status not in (401, 403)
    allowed = {path.rpartition("/")[2] for path in paths if caller("classify").post(path, {}).status != 403}
    assert allowed == {"Classify", "ClassifyStream", "Encode", "GetClassifier", "classify", "x"}
    assert [caller(None).get(path).status for path in ("/health", "/openapi.json", "/")] == [200] * 3


def test_a_revoked_key_stops_working(locked):
    server, caller = locked
    assert caller("leaked").rpc("ClassifierService/ListClassifiers").ok["classifiers"] == []
    output_of("keys", "revoke", "leaked", "--database-url", server.url)
    until(lambda: caller("leaked").rpc("ClassifierService/ListClassifiers").status != 200)
    caller("leaked").rpc("ClassifierService/ListClassifiers").refused(401, "unauthenticated", "revoked")


def test_the_key_is_checked_before_the_body_is_read(locked):
    _, caller = locked
    with caller(None).socket(head("/models/x", "Content-Length: 1000", "Expect: 100-continue")) as opened:
        assert opened.recv(12) == b"HTTP/1.1 401"
    # This client reads nothing until it has sent everything.
    caller(None).post("/models/x", bytes(8 << 20), {"Connection": "close"}).refused(401, "unauthenticated")


def test_with_keys_any_host_will_do_and_plain_http_will_not(locked):
    server, caller = locked
    answer = caller("admin").rpc("ClassifierService/ListClassifiers", {"Host": "api.example", "Origin": SITE})
    assert (answer.status, "access-control-allow-origin" in answer.headers) == (200, False)
    with Web.of(server).socket(head("/health", method="GET")) as opened:
        assert b"SERVING" not in read_to_the_end(opened)


def test_no_web_page_can_use_a_keyless_server(web, client, trained):
    name = data.create(client)
    form = json.dumps({"name": name, "classifier": name}).encode()
    for origin in (SITE, "null", "http://127.0.0.1:1", f"{web.url}.shop.example"):
        answer = web.post("/zsl.v1.ClassifierService/DeleteClassifier", form, {"Origin": origin})
        answer.refused(403, "permission_denied", "--allow-origin")
    for host in ("shop.example:8080", "localhost.shop.example", "127.0.0.1.shop.example", ""):
        rebound = {"Host": host, "Origin": f"http://{host}"}
        web.rpc("ClassifierService/ListClassifiers", rebound).refused(403, "permission_denied", "--allow-host")
        assert web.get("/health", rebound).status == 200
    assert client.get_classifier(name).name == name
    asked = web.request(
        "OPTIONS", classify_path(name), headers={"Origin": SITE, "Access-Control-Request-Method": "POST"}
    )
    assert asked.status == 403
    for host in ("LOCALHOST:8080", "[::1]:8080", "[::1]", "192.0.2.7"):
        answer = web.classify(trained(), BODY, {"Host": host, "Origin": f"http://{host}"})
        assert answer.status == 200
        assert [header for header in answer.headers | asked.headers if header.startswith("access-control")] == []


def test_a_site_and_a_name_can_be_allowed(watched, trained):
    web, name = Web.of(watched), trained()
    question = {"Origin": SITE, "Access-Control-Request-Headers": "authorization, content-type"}
    asked = web.request("OPTIONS", classify_path(name), headers=question)
    assert (asked.status, asked.headers["access-control-allow-headers"]) == (200, "authorization, content-type")
    answers = [web.classify(name, body, {"Origin": SITE, "Host": "classifier:8080"}) for body in (BODY, {})]
    assert [answer.status for answer in answers] == [200, 400]
    assert [answer.headers["access-control-allow-origin"] for answer in (asked, *answers)] == [SITE] * 3
    other = web.classify(name, BODY, {"Origin": "https://other.example"})
    assert (other.status, other.headers["vary"], "access-control-allow-origin" in other.headers) == (
        403,
        "Origin",
        False,
    )


def test_metrics_count_the_calls_of_both_ports(watched, trained):
    web, name, before = Web.of(watched), trained(), watched.metrics()
    watched.client.list_classes(name)
    assert web.rpc("ClassifierService/ListClasses", classifier=name).ok
    assert [web.classify(asked, BODY).status for asked in (name, name, "nothing")] == [200, 200, 404]
    web.get("/a/path/that/must/not/become/a/label")
    grown = {key: value - before.get(key, 0) for key, value in watched.metrics().items() if value != before.get(key)}
    assert {key: count for key, count in grown.items() if key.startswith("zsl_calls_total")} == {
        'zsl_calls_total{code="OK",method="/zsl.v1.ClassifierService/ListClasses"}': 2,
        f'zsl_calls_total{{code="OK",method="{CLASSIFY}"}}': 2,
        f'zsl_calls_total{{code="NOT_FOUND",method="{CLASSIFY}"}}': 1,
    }


def open_count(server):
    return server.metrics()['zsl_open_calls{kind="classification"}']


def test_both_ports_share_the_limit_on_open_calls(watched, trained):
    web, name = Web.of(watched), trained()
    with ExitStack() as stack:
        unfinished = head(classify_path(name), "Content-Length: 10")
        silent = [stack.enter_context(web.socket(unfinished)) for _ in range(MOST_OPEN_CALLS)]
        until(lambda: open_count(watched) == MOST_OPEN_CALLS)
        answer = web.classify(name, BODY)
        with refused("RESOURCE_EXHAUSTED", answer.refused(429, "resource_exhausted", "calls open")):
            watched.client.classify(name, ROW)
        assert answer.headers["retry-after"] == "1"
        assert web.get("/health").ok == {"status": "SERVING"}
        assert web.rpc("ClassifierService/ListClasses", classifier=name).ok
        until(lambda: web.classify(name, BODY).status == 200)  # in the place of the call that has been silent longest
        assert read_to_the_end(silent[0]) == b""
    until(lambda: not open_count(watched))


def test_encoding_starves_no_other_call_and_ends_when_its_callers_leave(watched, live, text_classifier):
    web, body = Web.of(watched), json.dumps({"texts": ["my parcel is late " * 60] * 60}).encode()
    assert web.classify(text_classifier, {"texts": ["load the encoder"]}).ok
    request = head(classify_path(text_classifier), f"Content-Length: {len(body)}") + body
    turned_away = f'zsl_calls_total{{code="RESOURCE_EXHAUSTED",method="{CLASSIFY}"}}'
    before = watched.metrics().get(turned_away, 0)
    with ExitStack() as stack:
        for _ in range(MOST_ENCODING_CALLS):  # about a minute of work
            stack.enter_context(web.socket(request))
        until(lambda: watched.metrics().get(turned_away, 0) > before)
        answer = web.classify(text_classifier, {"texts": ["one too many"]})
        answer.refused(429, "resource_exhausted", "waiting to be encoded")
        assert answer.headers["retry-after"] == "1"
        assert web.get("/health").ok
        classes = [{"name": "newcomer", "prototype": [1] * data.PROTOTYPE_WIDTH}]
        assert web.rpc("ClassifierService/RegisterClasses", classifier=live.name, classes=classes).ok["version"] == "2"
        assert web.classify(live.name, BODY).ok["version"] == 2
        assert open_count(watched) > MOST_ENCODING_CALLS / 2
    until(lambda: not open_count(watched))
    assert watched.metrics()[f'zsl_calls_total{{code="CANCELLED",method="{CLASSIFY}"}}'] > MOST_ENCODING_CALLS / 2
    assert web.classify(text_classifier, {"texts": ["there is room again"]}).ok


def test_a_stopping_server_drains_and_then_ends_its_open_calls(shared_server, trained):
    name, flags = trained(), [*HTTP_FLAGS, "--drain-seconds", 2, "--grace-seconds", 2]
    with Server(shared_server.url, workers=0, flags=flags) as server:
        web = Web.of(server)
        start = head(classify_path(name), f"Content-Type: {FLOAT32['Content-Type']}", f"Content-Length: {ROW.nbytes}")
        with web.socket(start) as slow, web.socket(start) as stuck, closing(web.connect()) as idle:
            idle.request("GET", "/health")
            assert idle.getresponse().read() == b'{"status":"SERVING"}'
            server.process.terminate()
            until(lambda: web.get("/health").status == 503)
            assert web.classify(name, BODY).ok["version"] == 1
            assert read_to_the_end(idle.sock) == b""
            slow.sendall(ROW.tobytes())
            assert read_answer(slow).ok["version"] == 1
            read_answer(stuck).refused(503, "unavailable", "stopping")
            assert server.process.wait(60) == 0
        assert "Traceback" not in server.log
