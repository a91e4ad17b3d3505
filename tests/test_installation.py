"""The README's two ways to install work from a fresh clone."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.server import Server
from tests.service.examples import XOR, assert_error

ROOT = Path(__file__).parent.parent

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI"), reason="downloads every dependency twice; set CI=true to run"
)


@pytest.fixture
def clone(tmp_path):
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
    return tmp_path / "clone"


def exercise(server):
    server.train(**XOR)
    assert server.predict("xor", X=XOR["X"])["predictions"] == XOR["y"]
    for path in ("/", "/static/app.js", "/models/xor/plot", "/models/xor/export", "/metrics"):
        assert server.http.get(path).status_code == 200


def test_make_run(tmp_path, clone):
    server = Server(tmp_path)
    server.command = ["make", "-C", clone, "run", f"ARGS=--port {server.port}"]
    with server:
        exercise(server)
        assert server.http.get("/models/xor/export?format=onnx").status_code == 200


def test_pip_install(tmp_path, clone):
    venv.create(tmp_path / "venv")
    scripts = tmp_path / "venv" / "bin"
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", scripts / "python"]
    install = ["install", "--no-compile", "--constraint", "constraints.txt", "."]
    subprocess.run([*pip, *install], cwd=clone, check=True)

    # A folder of the user's that shares a package's name must not be imported.
    (tmp_path / "service").mkdir()
    (tmp_path / "service" / "__init__.py").write_text("raise SystemExit('the wrong package')")
    with Server(tmp_path, command=scripts / "svm-service") as server:
        exercise(server)
        assert "xor@1" in server.cli("models").stdout
        assert_error(server.http.get("/models/xor/export?format=onnx"), 422, "the extra `onnx`")
