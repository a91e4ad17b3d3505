"""The key rule."""

import stat

import pytest

from service.auth import find_key
from service.settings import Settings
from tests.server import Server
from tests.service.examples import XOR, assert_error


@pytest.mark.parametrize(
    "headers",
    [{"Host": "rebound.example"}, {"Origin": "https://other.example"}, {"Origin": "null"}],
    ids=str,
)
def test_an_open_server_refuses_other_sites_pages(server, headers):
    assert_error(server.http.get("/models", headers=headers), 403, "SVM_API_KEY")
    assert server.http.get("/models", headers={"Origin": server.url}).status_code == 200


def test_a_configured_key_is_needed_on_loopback_too(tmp_path):
    with Server(tmp_path, "--workers", "0", api_key="sesame") as server:
        for path in ("/healthz", "/readyz", "/docs", "/openapi.json"):
            assert server.http.get(path).status_code == 200
        for headers in ({}, {"Authorization": "Bearer sesam"}, {"Authorization": "sesame"}):
            assert_error(server.http.get("/models", headers=headers), 401, "Bearer")
            assert_error(server.post("/predict", headers=headers, model="xor", X=[[0, 1]]), 401)
            assert_error(server.post("/train", headers=headers, **XOR), 401)
        assert (
            server.http.get("/models", headers={"Authorization": "bearer sesame"}).status_code
            == 200
        )


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "service.example"])
def test_any_other_address_generates_a_key_that_then_holds_everywhere(tmp_path, host, caplog):
    caplog.set_level("INFO")
    assert find_key(Settings(data_dir=tmp_path, host="localhost")) is None
    key, file = find_key(Settings(data_dir=tmp_path, host=host)), tmp_path / "api-key"
    assert file.read_text().strip() == key
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert str(file) in caplog.text
    assert key not in caplog.text
    assert find_key(Settings(data_dir=tmp_path, host="127.0.0.1")) == key


def test_an_empty_key_variable_does_not_open_the_server(tmp_path, monkeypatch):
    monkeypatch.setenv("SVM_API_KEY", "")
    assert len(find_key(Settings(data_dir=tmp_path, host="0.0.0.0"))) > 40
