"""The README's two ways to install work from a fresh clone."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.server import Server, wait_until
from tests.service.examples import XOR, assert_error

ROOT = Path(__file__).parent.parent

pytestmark = pytest.mark.slow


@pytest.fixture
def clone(tmp_path):
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
    return tmp_path / "clone"


def test_make_run(tmp_path, clone):
    server = Server(tmp_path)
    server.command = ["make", "-C", clone, "run", f"ARGS=--port {server.port}"]
    try:
        server.launch()  # without waiting for the compiler, which the next test does
        wait_until(
            lambda: "Uvicorn running" in server.log.read_text() or server.process.poll(), 300
        )
        assert server.http.get("/").status_code == 200
    finally:
        server.kill()


def test_pip_install(tmp_path, clone):
    venv.create(tmp_path / "venv")
    scripts = tmp_path / "venv" / "bin"
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", scripts / "python"]
    # From a git URL, pip builds a wheel and installs that.
    install = [
        "install",
        "--no-compile",
        "--constraint",
        "constraints.txt",
        f"git+{clone.as_uri()}",
    ]
    subprocess.run([*pip, *install], cwd=clone, check=True)

    # A folder of the user's that shares a package's name must not be imported.
    (tmp_path / "service").mkdir()
    (tmp_path / "service" / "__init__.py").write_text("raise SystemExit('the wrong package')")
    with Server(tmp_path, command=scripts / "svm-service") as server:
        server.train(**XOR)
        assert server.predict("xor", X=XOR["X"])["predictions"] == XOR["y"]
        for path in ("/", "/static/app.js", "/models/xor/plot", "/models/xor/export", "/metrics"):
            assert server.http.get(path).status_code == 200
        assert "xor@1" in server.cli("models").stdout
        assert_error(server.http.get("/models/xor/export?format=onnx"), 422, "the extra `onnx`")
