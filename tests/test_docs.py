"""The documentation's examples run, and its list of settings is whole."""

import re
import subprocess
from pathlib import Path

import pytest

from service.settings import Settings
from tests.server import Server

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [block for page in PAGES for block in pattern.findall(page.read_text())]


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: code.splitlines()[0])
def test_python_examples(code):
    exec(code, {})


def test_requests_in_the_pages_and_in_openapi(tmp_path):
    with Server(tmp_path) as server:
        curl = "curl --silent --show-error --fail-with-body --noproxy localhost "
        for block in blocks("sh"):
            if "localhost:8000" in block and "docker" not in block:
                script = block.replace("localhost:8000", f"localhost:{server.port}").replace(
                    "curl ", curl
                )
                subprocess.run(["bash", "-ec", script], cwd=tmp_path, check=True)
        for path in ("/train", "/predict"):
            body = server.get("/openapi.json")["paths"][path]["post"]["requestBody"]
            for example in body["content"]["application/json"]["examples"].values():
                assert server.post(f"{path}?wait=60", **example["value"]).status_code == 200
        assert {job["status"] for job in server.get("/jobs")["jobs"]} == {"succeeded"}


def test_every_setting_is_documented():
    documented = set(re.findall(r"`SVM_(\w+)`", (ROOT / "docs" / "operations.md").read_text()))
    assert documented == {name.upper() for name in Settings.model_fields}
