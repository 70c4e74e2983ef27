"""Calls a server's HTTP port, with Python's own client or over a bare socket."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from typing import NamedTuple
from urllib.parse import quote

from tests.server.harness import SERVICES, TIMEOUT_SECONDS

FLOAT32 = {"Content-Type": "application/octet-stream"}
HTTP_FLAGS = ["--http-listen", "127.0.0.1:0"]


class Answer(NamedTuple):
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        assert self.headers["content-type"] == "application/json"
        return json.loads(self.body)

    @property
    def ok(self):
        """The JSON of a call that must succeed."""
        assert self.status == 200, self.body
        return self.json

    def refused(self, status, code, *words):
        """The call must have failed so, with a one-line message that has these words. Return the message."""
        message = self.json["message"]
        assert (self.status, self.json["code"]) == (status, code), message
        assert all(word in message for word in words), message
        assert "\n" not in message
        return message


class Web:
    def __init__(self, address, tls=None, headers=None):
        self.address, self.url = address, f"http{'s' if tls else ''}://{address}"
        self._tls, self._headers = tls, headers or {}

    @classmethod
    def of(cls, server, **options):
        return cls(server.wait_for_line("http on ").split()[-1], **options)

    def request(self, method, path, body=None, headers=None):
        """A dictionary is sent as JSON."""
        headers = self._headers | (headers or {})
        if isinstance(body, dict):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json"} | headers
        with closing(self.connect()) as connection:
            connection.request(method, path, body, headers)
            return _answer_of(connection.getresponse())

    def connect(self):
        if self._tls:
            return HTTPSConnection(self.address, timeout=TIMEOUT_SECONDS, context=self._tls)
        return HTTPConnection(self.address, timeout=TIMEOUT_SECONDS)

    def get(self, path, headers=None):
        return self.request("GET", path, headers=headers)

    def post(self, path, body=b"", headers=None):
        return self.request("POST", path, body, headers)

    def classify(self, name, body, headers=None, query=""):
        return self.post(classify_path(name) + query, body, headers)

    def rpc(self, method, headers=None, **fields):
        return self.post(f"/zsl.v1.{method}", fields, headers)

    def socket(self, first_bytes=b""):
        host, port = self.address.split(":")
        opened = socket.create_connection((host, int(port)), TIMEOUT_SECONDS)
        if self._tls:
            opened = self._tls.wrap_socket(opened, server_hostname=host)
        opened.sendall(first_bytes)
        return opened


def classify_path(name):
    return f"/v1/classifiers/{quote(name, safe='')}/classify"


def head(path, *lines, method="POST"):
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: localhost", *lines, "", ""]).encode()


def read_answer(opened):
    response = HTTPResponse(opened)
    response.begin()
    return _answer_of(response)


def read_to_the_end(opened):
    """Return all that the server sends until it ends the connection."""
    pieces = []
    try:
        while piece := opened.recv(1 << 20):
            pieces.append(piece)
    except ConnectionResetError:
        pass
    return b"".join(pieces)


def labels_of(reply):
    return [result["label"] for result in reply["results"]]


def outcome_of(answer, sent):
    assert answer.status < 500, (sent, answer.body)
    if answer.status != 200:
        assert len(answer.refused(answer.status, answer.json["code"])) < 1000, sent
    return answer.status


def unary_methods():
    left_out = ("DeleteClassifier", "PrepareEncoder")  # one would end the test early, and one would ask for downloads
    return [
        method
        for service in SERVICES
        for method in service.methods
        if not (method.client_streaming or method.server_streaming or method.name in left_out)
    ]


def _answer_of(response):
    with response:
        return Answer(response.status, {key.lower(): value for key, value in response.getheaders()}, response.read())
