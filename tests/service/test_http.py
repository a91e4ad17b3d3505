"""Ordinary clients, proxies and networks: upgrades, compression, prefixes, CORS and stalls."""

import gzip
import json
import re
import socket
import zlib
from contextlib import ExitStack

import pytest
from fastapi import APIRouter, FastAPI
from hypothesis import given
from hypothesis import strategies as st

from service.access.guard import needs
from service.settings import Settings
from service.web.express import Express
from service.web.responses import warnings_header
from tests.server import Server
from tests.service.examples import XOR, assert_error

ONE_ROW = b'{"model": "xor", "X": [[0, 1]]}'
SITE = "https://app.example.com"


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=100)


def raw_prediction(body, hosts=b"Host: localhost\r\n"):
    return b"POST /predict HTTP/1.1\r\n%bContent-Length: %d\r\n\r\n%b" % (hosts, len(body), body)


def read_to_end(connection):
    try:
        return b"".join(iter(lambda: connection.recv(2**16), b""))
    except ConnectionResetError:
        return b""


@pytest.mark.parametrize("is_chunked", [False, True])
def test_an_offer_of_http2_is_declined_and_the_body_is_kept(server, is_chunked):
    head = (
        b"POST /predict HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade, HTTP2-Settings\r\n"
        b"Upgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
    )
    rest = b"Content-Length: %d\r\n\r\n%b" % (len(ONE_ROW), ONE_ROW)
    if is_chunked:
        rest = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(ONE_ROW), ONE_ROW)
    with connect(server) as connection:
        for _ in range(2):
            connection.sendall(head + rest)
            assert connection.recv(2**16).endswith(b'"predictions":["odd"]}')


def test_requests_sent_in_one_go_are_answered_in_order(server):
    def post(X, **fields):
        body = json.dumps({"model": "xor", "X": X} | fields).encode()
        return raw_prediction(body)

    requests = [post([[0, 1]]), post([[0, 0]]), post([[0]]), post([[1, 0]]), post([[1, 1]])] * 3
    with connect(server) as connection:
        connection.sendall(b"".join([*requests, b"GET /healthz HTTP/1.0\r\n\r\n"]))
        answers = re.findall(r"odd|even|mismatch|status", read_to_end(connection).decode())
    assert answers == ["odd", "even", "mismatch", "odd", "even"] * 3 + ["status"]


@pytest.mark.parametrize("n_hosts", [0, 2])
def test_a_small_prediction_needs_one_host_like_any_request(server, n_hosts):
    server.predict("xor", X=[[0, 1]])  # only a loaded model is answered the express way
    with connect(server) as connection:
        connection.sendall(raw_prediction(ONE_ROW, b"Host: localhost\r\n" * n_hosts))
        assert connection.recv(2**16).startswith(b"HTTP/1.1 400")


def test_endless_headers_are_refused(server):
    with connect(server) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX-Long: " + b"a" * 2**18)
        assert b"headers are too large" in read_to_end(connection)


@pytest.mark.parametrize("n_rows", [1, 100_000])
@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("GZIP", lambda body: gzip.compress(body[:9]) + gzip.compress(body[9:])),
    ],
)
def test_a_compressed_body(server, encoding, compress, n_rows):
    body = compress(json.dumps({"model": "xor", "X": [[0, 1]] * n_rows}).encode())
    reply = server.http.post("/predict", content=body, headers={"Content-Encoding": encoding})
    assert reply.json()["predictions"] == ["odd"] * n_rows


def test_a_compressed_body_that_cannot_be_taken(server):
    def post(body, encoding="gzip", method="POST", path="/predict"):
        headers = {"Content-Encoding": encoding, "Content-Type": "application/json"}
        return server.http.request(method, path, content=body, headers=headers)

    assert_error(post(ONE_ROW), 400, "cannot be decompressed")
    assert_error(post(gzip.compress(ONE_ROW)[:-4]), 400, "cut short")
    assert_error(post(ONE_ROW, "br"), 415, "gzip")
    bomb = gzip.compress(b" " * 2**22)
    assert_error(post(bomb, method="PUT", path="/models/xor/aliases/a"), 413, "1 MB")


def test_other_sites_are_refused_by_default(server):
    headers = {"Origin": SITE, "Access-Control-Request-Method": "POST"}
    reply = server.http.options("/predict", headers=headers)
    assert_error(reply, 403, "SVM_CORS_ORIGINS")
    assert "access-control-allow-origin" not in reply.headers


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), root_path="/svm/", cors_origins=SITE) as server:
        server.train(**XOR)
        yield server


@pytest.mark.parametrize("prefix", ["", "/svm"], ids=["stripped by the proxy", "passed on"])
def test_under_a_path_prefix(deployed, prefix):
    location = deployed.post(f"{prefix}/train", **XOR).headers["Location"]
    assert location.startswith("/svm/jobs/")
    assert deployed.get(location)["name"] == "xor"
    assert deployed.http.post(f"{prefix}/predict", content=ONE_ROW).json()["predictions"] == ["odd"]
    assert deployed.get(f"{prefix}/openapi.json")["servers"] == [{"url": "/svm"}]
    assert "//" not in deployed.http.get(f"{prefix}/docs").text.replace("<!DOCTYPE", "")
    assert deployed.http.get(f"{prefix}/docs/swagger-ui.css").status_code == 200


def test_a_listed_site_may_call_and_read_our_headers(deployed):
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    allowed = deployed.http.options("/predict", headers=asking | {"Origin": SITE})
    assert allowed.headers["access-control-allow-origin"] == SITE
    reply = deployed.http.post("/predict", content=ONE_ROW, headers={"Origin": SITE})
    assert reply.json()["predictions"] == ["odd"]
    assert "X-Warnings" in reply.headers["access-control-expose-headers"]
    foreign = deployed.http.post("/predict", content=ONE_ROW, headers={"Origin": f"{SITE}.org"})
    assert_error(foreign, 403)


def test_the_port_that_kubernetes_sets_is_ignored(monkeypatch):
    monkeypatch.setenv("SVM_PORT", "tcp://10.96.0.7:80")
    assert Settings().port == 8000


@pytest.mark.slow
def test_idle_and_stalled_connections_are_closed_and_harm_nobody(deployed):
    starts = [
        b"",
        b"GET /healthz HT",
        b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{",
    ]
    with ExitStack() as stack:
        connections = [stack.enter_context(connect(deployed)) for _ in range(900)]
        for at, connection in enumerate(connections):
            connection.sendall(starts[at % 3])
        assert deployed.get("/healthz") == {"status": "ok"}
        assert {read_to_end(connection) for connection in connections} == {b""}
    deployed.check_log()


def test_a_dependency_that_small_requests_would_skip_stops_the_start():
    async def endpoint():
        pass

    router, app = APIRouter(), FastAPI()
    router.post("/predict")(endpoint)
    app.include_router(router, dependencies=needs("admin"))
    with pytest.raises(TypeError, match="/predict would skip"):
        Express(app, None, {endpoint: None})


@given(st.lists(st.text(max_size=900) | st.just("é" * 900), min_size=1, max_size=60))
def test_warnings_fit_in_a_header(warnings):
    header = warnings_header(warnings)["X-Warnings"]
    assert header.isascii()
    assert header.isprintable()
    assert len(header) < 2100
    first, *others = json.loads(header)
    assert first[:150] == warnings[0][:150]
    assert len(others) + 1 == len(warnings) or "more warning" in others[-1]
