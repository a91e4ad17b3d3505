"""Keys and their scopes."""

import json
import stat

import pytest

from service.access.guard import Guard
from service.access.keys import KeyStore
from service.database.connection import open_database
from service.errors import UnauthorizedError
from service.settings import Settings
from tests.server import Server
from tests.service.examples import XOR, assert_error

SCOPES = ["predict", "train", "admin"]
OPEN = {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}
FOR_ANY_KEY = {
    "/predict",
    "/metrics",
    "/models",
    "/models/{ref}",
    "/models/{name}/versions",
    "/scope",
}


def scope_needed(method, path):
    """A route that is new here counts as revealing training rows."""
    if path.startswith("/models") and (method in ("put", "delete") or path.endswith("rollback")):
        return "admin"
    return "predict" if path in FOR_ANY_KEY or path.startswith("/v2") else "train"


def start_guard(folder, **options):
    settings = Settings(data_dir=folder, **options)
    store = KeyStore(open_database(settings), settings)
    guard = Guard(store, settings)
    return store, lambda key: guard.admit({b"authorization": f"Bearer {key}".encode()}, None).scope


@pytest.mark.parametrize(
    "headers",
    [{"Host": "rebound.example"}, {"Origin": "https://other.example"}, {"Origin": "null"}],
    ids=str,
)
def test_an_open_server_refuses_other_sites_pages(server, headers):
    assert_error(server.http.get("/models", headers=headers), 403, "SVM_API_KEY")
    assert server.http.get("/models", headers={"Origin": server.url}).status_code == 200


def test_keys_from_the_command_line_close_a_running_server(tmp_path):
    with Server(tmp_path, log_level="debug") as server:
        server.train(**XOR)
        keys = {
            s: server.cli("keys", "create", f"for-{s}", "--scope", s).stdout.strip() for s in SCOPES
        }
        for path in ("/", "/docs", "/openapi.json", "/static/app.js", *OPEN):
            assert server.http.get(path).status_code == 200
        for wrong in (f"Bearer {keys['admin'][:-1]}", keys["admin"], "Bearer"):
            assert_error(
                server.http.get("/models", headers={"Authorization": wrong}), 401, "bearer token"
            )

        paths = server.get("/openapi.json")["paths"]
        routes = [(path, method) for path in paths.keys() - OPEN for method in paths[path]]
        for path, method in routes:
            url = path.format(name="none", ref="none", alias="a", id="0", version="1")
            assert_error(server.http.request(method, url), 401)
            for scope, key in keys.items():
                reply = server.http.request(method, url, headers={"Authorization": f"bearer {key}"})
                may = SCOPES.index(scope) >= SCOPES.index(scope_needed(method, path))
                assert (reply.status_code not in (401, 403)) == may, (method, path, scope)
        server.use_key(keys["predict"])
        assert server.predict("xor", X=[[0, 1]])["predictions"] == ["odd"]
        explained = server.post("/predict", model="xor", X=[[0, 1]], outputs=["explanations"])
        assert_error(explained, 403, "'train'", code="insufficient_scope")

        listed = json.loads(server.cli("keys", "list", "--json").stdout)
        assert [key["scope"] for key in listed] == SCOPES
        server.cli("keys", "revoke", listed[0]["id"])
        assert_error(server.http.get("/models"), 401)
        assert "No key" in server.cli("keys", "revoke", "for-predict", status=2).stderr
        written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
        assert not any(key.encode() in written for key in keys.values())


def test_a_predict_key_learns_no_training_value(tmp_path):
    rows = [
        f"{777_000 + row},secret{row % 3}@example.com,a secretive note {row} to all,{row % 2}"
        for row in range(60)
    ]
    file = "\n".join(["amount,address,note,label", *rows]).encode()
    record = {"amount": 1, "address": "new@example.com", "note": "a note"}
    with Server(tmp_path) as server:
        server.train(name="mail", file=file, target="label", column_types={"note": "text"})
        keys = [server.cli("keys", "create", s, "--scope", s).stdout.strip() for s in SCOPES[:2]]

        def everything(key):
            server.use_key(key)
            paths = "/models", "/models/mail", "/models/mail/versions", "/v2/models/mail"
            replies = [server.http.get(path) for path in (*paths, "/metrics")]
            asked = {"model": "mail", "outputs": ["reasons", "probabilities", "scores"]}
            replies.append(server.post("/predict", records=[record], **asked))
            replies.append(server.post("/predict", records=[record] * 5000, **asked))
            inputs = [
                {"name": name, "shape": [1], "data": [value]}
                | {"datatype": "FP64" if name == "amount" else "BYTES"}
                for name, value in record.items()
            ]
            replies.append(server.post("/v2/models/mail/infer", inputs=inputs))
            assert [reply.status_code for reply in replies] == [200] * len(replies)
            return "".join(reply.text for reply in replies).replace(",", "")

        for_predicting, for_training = map(everything, keys)
        for secret in ("secret1@", "secretive", "777059"):
            assert secret in for_training
            assert secret not in for_predicting
        server.use_key(keys[0])
        similar = server.post("/predict", model="mail", records=[record], outputs=["similar"])
        assert_error(similar, 403, "'train'")


def test_revoking_the_last_key_does_not_open_the_server(tmp_path):
    store, _ = start_guard(tmp_path)
    _, key = store.create("only", "admin")
    store.revoke("only")
    with pytest.raises(UnauthorizedError):
        start_guard(tmp_path)[1](key)


def test_a_configured_key_is_needed_on_loopback_too(tmp_path):
    _, admit = start_guard(tmp_path, api_key="sesame")
    assert admit("sesame") == "admin"
    with pytest.raises(UnauthorizedError):
        admit("sesam")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "service.example"])
def test_any_other_address_generates_a_key_that_then_holds_everywhere(tmp_path, host, caplog):
    caplog.set_level("INFO")
    file = start_guard(tmp_path, host="localhost")[0].file
    assert not file.exists()
    store, _ = start_guard(tmp_path, host=host)
    key = file.read_text().strip()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert str(file) in caplog.text
    assert key not in caplog.text
    _, admit = start_guard(tmp_path, host="127.0.0.1")
    assert admit(key) == "admin"
    with pytest.raises(UnauthorizedError):
        admit("other")

    store.revoke("generated")
    _, admit = start_guard(tmp_path, host=host)
    assert admit(file.read_text().strip()) == "admin"
    with pytest.raises(UnauthorizedError):
        admit(key)


def test_an_empty_key_variable_does_not_open_the_server(tmp_path, monkeypatch):
    monkeypatch.setenv("SVM_API_KEY", "")
    with pytest.raises(UnauthorizedError):
        start_guard(tmp_path, host="0.0.0.0")[1]("")
