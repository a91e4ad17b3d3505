"""The client, the command line, plots and formats, each beside what a user would do otherwise."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn.svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.contenders import best_time
from benchmarks.report import Table, ratio, seconds
from service import Client
from tests import outside_data
from tests.server import Server

_SCRIPT = "import joblib, pandas; rows = pandas.read_csv('rows.csv'); X = rows.drop(columns='y'); "
_TRAIN = """
from sklearn import model_selection, pipeline, preprocessing, svm
model = pipeline.make_pipeline(preprocessing.StandardScaler(), svm.SVC())
train, test = model_selection.train_test_split(rows.index, test_size=0.2)
model.fit(X.loc[train], rows.y[train]).score(X.loc[test], rows.y[test])
joblib.dump(model.fit(X, rows.y), 'model.joblib')
"""
_PREDICT = "pandas.Series(joblib.load('model.joblib').predict(X)).to_csv('out.csv')"


def interfaces(only):
    table = Table("Interfaces", ["What", "Ours", "scikit-learn", "Speed-up"])

    def compare(what, ours, theirs=None):
        ours, theirs = best_time(ours, 2), theirs and best_time(theirs, 2)
        table.add(what, seconds(ours), seconds(theirs), ratio(theirs and theirs / ours))

    X, y = outside_data.numeric("magic")
    frame = pd.DataFrame(X).add_prefix("x")
    with (
        tempfile.TemporaryDirectory() as name,
        Server(name) as server,
        Client(server.url) as client,
    ):
        client.train("first", frame[:100].assign(y=y[::190][:100]), target="y")  # loads the worker
        for n_rows in (200, len(X)):
            rows = frame.assign(y=y.astype(int)).sample(n_rows, random_state=0)
            rows.to_csv(Path(name) / "rows.csv", index=False)
            _command_line(server, f"{n_rows:,} rows", compare)
        peer = make_pipeline(StandardScaler(), sklearn.svm.SVC()).fit(X, y)
        for what, rows in {"one row": X[:1], "an array": X, "a DataFrame": frame}.items():
            compare(
                f"`Client.predict`, {what}",
                lambda rows=rows: client.predict("rows", rows),
                lambda rows=rows: peer.predict(np.asarray(rows)),
            )
        compare(
            "Explaining 100 rows", lambda: client.predict_details("rows", X[:100], ["explanations"])
        )
        compare("The decision plot", lambda: client.plot("rows"))
        for format in ("bundle", "libsvm", "onnx"):
            compare(
                f"Export, `{format}`", lambda format=format: client.export_model("rows", format)
            )
        for format in ("bundle", "libsvm"):
            (file := Path(name) / format).write_bytes(client.export_model("rows", format)[1])
            compare(f"Import, `{format}`", lambda file=file: client.import_model("copy", file))
    return [table, _shared_search(X, y)]


def _command_line(server, size, compare):
    def script(code):
        command = [sys.executable, "-c", _SCRIPT + code]
        return lambda: subprocess.run(command, cwd=server.folder, check=True)

    train, predict = "train rows.csv --target y", "predict rows rows.csv -o out.csv"
    compare(f"`svm-service train`, {size}", lambda: server.cli(*train.split()))
    named = f"{train} --kernel rbf".split()
    compare("The same with `--kernel rbf`", lambda: server.cli(*named), script(_TRAIN))
    compare(
        f"`svm-service predict`, {size}", lambda: server.cli(*predict.split()), script(_PREDICT)
    )


def _shared_search(X, y):
    table = Table("A shared search", ["Workers, of one core each", "Time", "Speed-up"])
    grid, times = {"C": [1, 10], "gamma": np.geomspace(0.01, 1, 12).tolist()}, []
    for n_workers in (1, 2):
        with (
            tempfile.TemporaryDirectory() as name,
            Server(name, workers=n_workers, LOKY_MAX_CPU_COUNT=n_workers) as server,
        ):
            search = {"name": "search", "X": X, "y": y, "tune": grid, "evaluate": False}
            times.append(best_time(lambda search=search: server.train(**search)))
        table.add(str(n_workers), seconds(times[-1]), ratio(times[0] / times[-1]))
    return table
