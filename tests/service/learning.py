"""Training and predicting as the service does, without the server around it."""

import io

import numpy as np
import openpyxl
import pandas as pd

from service.datasets.preview import preview as preview_file
from service.formats.options import ReadOptions
from service.jobs.upload import plan_upload
from service.models.artifact import Artifact
from service.predictions import rows
from service.predictions.predict import Wanted, predict
from service.training.resources import Resources
from service.training.spec import TrainingSpec
from service.training.train import train
from svm_engine.arrays import to_dense


def as_file(content):
    content = as_text(content)
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def preview(content, **options):
    return preview_file(as_file(content), ReadOptions(**options)).model_dump()


def lines(header, *columns, delimiter=","):
    cells = zip(*columns, strict=True)
    return "\n".join([header, *(delimiter.join(map(str, row)) for row in cells)]) + "\n"


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in cells:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def as_text(table):
    return table.to_csv(index=False) if isinstance(table, pd.DataFrame) else table


class Learnt:
    """With a named kernel and no metrics, which is quick."""

    defaults = (("kernel", "rbf"), ("evaluate", False))

    def __init__(self, content, target="label", **fields):
        spec = TrainingSpec(name="m", target=target, **(dict(self.defaults) | fields))
        plan = plan_upload(spec, as_file(content), "file")
        artifact, self.report = train(plan, Resources(threads=1))
        self.artifact = Artifact.from_bytes(artifact.to_bytes())
        self.X, self.y = to_dense(artifact.encoder.encode(plan.data.values)), plan.data.y
        self.rows, self.classes = plan.row_numbers, self.artifact.classes
        self.columns = {c["name"]: c for c in self.artifact.encoder.describe_columns()}
        self.kinds = {name: column["kind"] for name, column in self.columns.items()}
        self.warnings, self.metrics = " ".join(self.report["warnings"]), self.report["metrics"]

    def read(self, given, **options):
        """The features of records or of a file, and the warnings as one text."""
        reader = rows.Reader(self.artifact, ReadOptions(**options))
        batches = reader.records(given) if isinstance(given, list) else reader.file(as_file(given))
        return np.vstack([to_dense(batch.X) for batch in batches]), " ".join(reader.warnings())

    def first_feature(self, given, **options):
        return self.read(given, **options)[0][:, 0].tolist()

    def predict(self, given):
        return list(predict(self.artifact, self.read(given)[0])["predictions"])

    def output(self, name, given, **options):
        found = predict(self.artifact, self.read(given)[0], Wanted(outputs=[name], **options))
        return np.asarray(found[name]) if name != "reasons" else found[name]


class ByDefault(Learnt):
    """With only the target named."""

    defaults = ()
