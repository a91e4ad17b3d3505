"""From the data that is stored with a job to its plan."""

from typing import IO

from service.formats.arrays import read_arrays
from service.formats.reading import read_file
from service.formats.table import Table
from service.training.plan import Plan, make_plan
from service.training.spec import TrainingSpec


def plan_upload(spec: TrainingSpec, file: IO[bytes], kind: str) -> Plan:
    if kind == "arrays":
        return make_plan(spec, read_arrays(file))
    data = read_file(file, spec, spec.expected)
    return make_plan(spec, data if isinstance(data, Table) else data.to_dataset())
