"""The documentation's examples run, and its lists of settings and routes are whole.

test_installation.py runs the commands that install, and CI those that lint and test.
"""

import os
import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from service.settings import Settings
from tests.programs import Postgres, find, s3_bucket
from tests.server import COMMAND, Launcher, Server
from tests.service.examples import XOR

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_RUN_ELSEWHERE = re.compile(r"\Amake run$|^docker |make benchmark", re.MULTILINE)
_STARTS_A_SERVER = re.compile(r"^svm-service serve", re.MULTILINE)


def blocks(page):
    """Each one's language and text."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def examples(page):
    """As pieces of one shell script."""
    return [
        text if language == "sh" else f"python - <<'END'\n{text}END\n"
        for language, text in blocks(page)
        if language in ("sh", "python")
        and not (_RUN_ELSEWHERE.search(text) or _STARTS_A_SERVER.search(text))
    ]


def shown_output(page):
    """The lines of each text block that comes straight after an example."""
    found = re.findall(r"^```\n\n```text\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [line for text in found for line in text.splitlines() if line != "..."]


def in_outline(text):
    """Without the figures, whose last digits depend on the processor."""
    return re.sub(r"(?<![@\d])\d[\d.,]*", "0", text)


@pytest.mark.slow
@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_a_pages_examples_in_order_on_a_new_server(tmp_path, page):
    script = "".join(examples(page))
    if "svm-predict" in script:
        find("svm-predict")
    (tmp_path / ".venv").symlink_to(COMMAND.parent.parent)
    strict = 'curl() { command curl --silent --show-error --fail-with-body "$@"; }\n'
    with Server(tmp_path) as server:
        paths = {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}", "no_proxy": "*"}
        result = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", strict + script.replace(":8000", f":{server.port}")],
            cwd=tmp_path,
            env=server.environment | paths,
            capture_output=True,
            text=True,
        )
        server.check_log()
    assert result.returncode == 0, result.stdout[-1000:] + result.stderr
    assert '"status":"failed"' not in result.stdout
    printed = in_outline(result.stdout + result.stderr)
    for line in shown_output(page):
        assert in_outline(line) in printed


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    [text for page in PAGES for _, text in blocks(page) if _STARTS_A_SERVER.search(text)],
    ids=["one host", "several hosts"],
)
def test_commands_that_start_the_service(tmp_path, script):
    with ExitStack() as stack:
        settings = {"api_key": "key"}
        if "db.example.com" in script:
            settings |= stack.enter_context(s3_bucket())[0]
            settings["database_url"] = stack.enter_context(Postgres()).new_database()
        for line in script.replace("0.0.0.0", "127.0.0.1").replace("--port 8000", "").splitlines():
            match shlex.split(line):
                case ["export", *assignments]:  # with local servers in place of those named
                    names = [text.partition("=")[0] for text in assignments]
                    assert {name.removeprefix("SVM_").lower() for name in names} <= set(settings)
                case ["svm-service", "serve", *options]:
                    server = stack.enter_context(Server(tmp_path / "api", *options, **settings))
                case [_, *arguments]:
                    stack.enter_context(Launcher(tmp_path / "other", *arguments, **settings))
        server.use_key("key")
        assert server.predict(server.train(**XOR)["model"], X=[[0, 1]])["predictions"] == ["odd"]


def test_no_command_hides_in_a_block_that_is_not_run():
    for language, text in (block for page in PAGES for block in blocks(page)):
        assert language in ("sh", "python") or not re.search("curl|svm-service|make |pip ", text)


def test_openapis_examples_run_and_its_routes_are_those_of_the_pages(tmp_path):
    with Server(tmp_path) as server:
        paths = server.get("/openapi.json")["paths"]
        for path in ("/train", "/predict"):
            body = paths[path]["post"]["requestBody"]
            for example in body["content"]["application/json"]["examples"].values():
                assert server.post(f"{path}?wait=60", **example["value"]).status_code == 200
        assert {job["status"] for job in server.get("/jobs")["jobs"]} == {"succeeded"}

    def outlines(routes):
        return {re.sub(r"/versions/\{version}|(?<=\{)\w+|@3", "", route) for route in routes}

    text = "".join(page.read_text() for page in PAGES)
    named = re.findall(r"`((?:GET|POST|PUT|DELETE) /[^`?]*)", text)
    served = [f"{method.upper()} {path}" for path, methods in paths.items() for method in methods]
    assert outlines(named) == outlines(served)


def test_every_link_leads_somewhere():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in anchors, (page.name, path, anchor)


def test_every_setting_is_documented():
    documented = set(re.findall(r"`SVM_(\w+)`", (ROOT / "docs" / "operations.md").read_text()))
    assert documented == {name.upper() for name in Settings.model_fields}
