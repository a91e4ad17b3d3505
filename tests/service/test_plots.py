"""Each kind of model draws each plot that it lists. SVM_SCREENSHOTS names a folder for them."""

import io
import os
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from sklearn.datasets import load_diabetes, load_digits, make_blobs, make_moons

from service.models.artifact import Artifact
from service.plots.regions import draw_regions
from service.plots.regression import draw_fit
from service.storage.packing import unpack
from tests.service.examples import assert_error
from tests.service.saved_table import CLEAN
from tests.slow import slow_case

MOONS = dict(zip("Xy", make_moons(150, noise=0.2, random_state=0), strict=True))
BLOBS, KINDS = make_blobs(150, centers=3, cluster_std=1.0, random_state=0)
LINE = np.linspace(0, 9, 80)[:, None]
WAVE = {"X": LINE, "y": np.sin(LINE[:, 0]) + np.random.default_rng(0).normal(0, 0.15, 80)}
MODELS = {
    "moons": MOONS | {"tune": {"C": [0.1, 1, 10], "gamma": [0.1, 1, 10]}},
    "markup": {"X": BLOBS, "y": np.array(["<b>&", "$a$ \\x\0", "名" + "e" * 50])[KINDS]},
    "one-feature": {"X": BLOBS[:, 1:], "y": KINDS == 0, "kernel": "linear", "tune": {"C": [1, 9]}},
    "digits": dict(zip("Xy", load_digits(return_X_y=True), strict=True)),
    "table": {"file": CLEAN.encode(), "target": "label"},
    "auto-tuned": WAVE | {"kernel": "auto", "tune": True, "evaluate": False},
    "known-novelty": {"file": CLEAN.encode(), "target": "label", "task": "novelty"},
    "novelty": {"X": BLOBS, "task": "novelty", "nu": 0.1},
    "perceptron": MOONS | {"algorithm": "perceptron"},
    "wave": WAVE | {"nu": 0.3, "C": 10, "gamma": 2},
    "diabetes": dict(zip("Xy", load_diabetes(return_X_y=True), strict=True)),
    "two-rows": {"X": [[1, 1, 1], [1, 1, 1]], "y": [0, 1]},
}


def plot(server, model, **parameters):
    reply = server.http.get(f"/models/{model}/plot", params=parameters)
    assert reply.status_code == 200, reply.text
    return reply.content


@pytest.mark.parametrize("name", [slow_case(n) if n == "digits" else n for n in MODELS])
def test_listed_plots_are_drawn_and_others_refused(server, name):
    model = server.train(name="drawn", **MODELS[name])["model"]
    listed = server.get(f"/models/{model}")["plots"]
    assert "decision" in listed
    for kind in listed:
        picture = plot(server, model, kind=kind)
        assert imread(io.BytesIO(picture)).std() > 0.02
        if folder := os.environ.get("SVM_SCREENSHOTS"):
            (Path(folder) / f"plot-{name}-{kind}.png").write_bytes(picture)
    for kind in {"confusion", "precision_recall", "tuning", "convergence"} - set(listed):
        assert_error(server.http.get(f"/models/{model}/plot?kind={kind}"), 422, "plot needs")


def test_labels_stay_text_in_svg(server):
    server.train(name="drawn", X=LINE[:2], y=["--><script>a</script>", "b"])
    svg = plot(server, "drawn", format="svg")
    tags = {re.sub("{.*}", "", element.tag) for element in ElementTree.fromstring(svg).iter()}
    assert "path" in tags
    assert "script" not in tags


def drawn(server, paint, **fields):
    """The model's artifact on axes, and its support vectors' rows."""
    server.train(name="drawn", **fields)
    bundle = server.http.get("/models/drawn/export").content
    axes = Figure(layout="constrained").subplots()
    paint(axes, Artifact.from_plain(unpack(zipfile.ZipFile(io.BytesIO(bundle)))))
    return axes, server.get("/models/drawn/support-vectors")["indices"]


def test_lines_and_rings_stand_where_the_model_puts_them(server):
    X = MOONS["X"] * [100, 1] + 50
    axes, support = drawn(server, draw_regions, X=X, y=MOONS["y"])
    *_, boundary, margins, _, _, rings = axes.collections
    assert rings.get_offsets().tolist() == X[sorted(support)].tolist()
    for level, path in zip([0, -1, 1], [*boundary.get_paths(), *margins.get_paths()], strict=True):
        scores = server.predict("drawn", X=path.vertices, outputs=["scores"])["scores"]
        assert scores == pytest.approx([level] * len(scores), abs=0.01)


def test_the_boundary_stands_at_the_threshold(server):
    axes, _ = drawn(server, draw_regions, **MOONS, threshold=0.1, positive=1, evaluate=False)
    *_, boundary, _, _, _, _ = axes.collections
    (path,) = boundary.get_paths()
    chances = server.predict("drawn", X=path.vertices, outputs=["probabilities"])["probabilities"]
    assert np.array(chances)[:, 1] == pytest.approx(0.1, abs=0.005)


@pytest.mark.parametrize("fields", [{}, {"epsilon": 20}, {"nu": 0.3}], ids=str)
def test_the_tube_holds_the_rows_that_are_no_support_vectors(server, fields):
    y = 100 * WAVE["y"]
    axes, support = drawn(server, draw_fit, X=LINE, y=y, **fields)
    outline = axes.collections[0].get_paths()[0].vertices
    epsilon = np.ptp(outline[outline[:, 0] == outline[0, 0], 1]) / 2
    misses = np.abs(y - server.predict("drawn", X=LINE)["predictions"])
    assert np.delete(misses, support).max() < epsilon + 0.2
    assert misses[support].min() == pytest.approx(epsilon, abs=0.2)
