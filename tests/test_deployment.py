"""The Kubernetes manifest and the compose file agree with their schema and with the command."""

from pathlib import Path

import kubernetes_validate
import pytest
import typer.main
import yaml

from service.cli import app
from service.settings import Settings

ROOT = Path(__file__).parent.parent
RESOURCES = list(yaml.safe_load_all((ROOT / "deploy" / "kubernetes.yaml").read_text()))
CONTAINERS = [r["spec"]["template"]["spec"]["containers"][0] for r in RESOURCES[1:]]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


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
