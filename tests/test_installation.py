"""The package works away from the checkout."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.server import Server
from tests.service.examples import XOR

ROOT = Path(__file__).parent.parent

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI"), reason="downloads every dependency twice; set CI=true to run"
)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains_and_predicts(tmp_path, source):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
        requirement = next(tmp_path.glob("*.whl"))
    venv.create(tmp_path / "venv")
    scripts = tmp_path / "venv" / "bin"
    install = ["install", "--no-compile", "--constraint", ROOT / "constraints.txt", requirement]
    subprocess.run([*pip, "--python", scripts / "python", *install], check=True)

    # A folder of the user's that shares a package's name must not be imported.
    (tmp_path / "service").mkdir()
    (tmp_path / "service" / "__init__.py").write_text("raise SystemExit('the wrong package')")
    with Server(tmp_path, command=scripts / "svm-service") as server:
        server.train(**XOR)
        assert server.predict("xor", X=XOR["X"])["predictions"] == XOR["y"]
