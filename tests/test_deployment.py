"""The Kubernetes manifest and the compose file, and the command in the places that they run it."""

import json
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import typer.main
import yaml

from service.cli import app
from service.settings import Settings
from tests.server import clean_environment

ROOT = Path(__file__).parent.parent
RESOURCES = list(yaml.safe_load_all((ROOT / "deploy" / "kubernetes.yaml").read_text()))
CONTAINERS = [r["spec"]["template"]["spec"]["containers"][0] for r in RESOURCES[1:]]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
# The real command, which prints what the API would be started with.
SHOW_THE_START = """
import json, tempfile, uvicorn
from service.cli import app
from service.settings import Settings
def show(*_, port, **__):
    print(json.dumps([port, Settings().root_path, tempfile.gettempdir()]))
uvicorn.run = show
app()
"""


@pytest.mark.parametrize("resource", RESOURCES, ids=lambda resource: resource["metadata"]["name"])
def test_the_manifest_fits_the_schema_of_kubernetes(resource):
    kubernetes_validate.validate(resource, "1.33", strict=True)
    misspelt = resource | {"spec": resource["spec"] | {"replica": 1}}
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(misspelt, "1.33", strict=True)


def test_commands_and_variables_exist():
    lines = [c["args"] for c in CONTAINERS] + [service["command"] for service in SERVICES.values()]
    for _, name, *arguments in lines:
        typer.main.get_command(app).commands[name].make_context(name, arguments)
    for variable in (variable for container in CONTAINERS for variable in container["env"]):
        assert variable["name"].removeprefix("SVM_").lower() in Settings.model_fields


def test_serve_takes_a_prefix_and_starts_with_a_link_for_a_port_and_nowhere_to_write(tmp_path):
    nowhere = "/dev/null/folder"
    variables = {"port": "tcp://10.96.0.7:80", "TMPDIR": nowhere, "HOME": nowhere}
    options = ["--workers", "0", "--root-path", "svm/", "--data-dir", tmp_path]
    output = subprocess.check_output(
        [sys.executable, "-c", SHOW_THE_START, "serve", *options],
        env=clean_environment(**variables),
    )
    assert json.loads(output) == [8000, "/svm", str(tmp_path / "tmp")]
