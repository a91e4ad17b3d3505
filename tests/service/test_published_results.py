"""Published figures and full-sized data, through HTTP."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score

from tests import outside_data
from tests.server import Server


def accuracy(server, model, name):
    _, labels = outside_data.read(name)
    predictions = server.predict(model, file=outside_data.numeric_path(name))["predictions"]
    return 100 * np.mean(predictions == labels)


def test_the_textbook_hyperplane(server):
    rows = np.loadtxt(outside_data.path("tables/dataset.txt"))
    server.train(
        name="book", X=rows[:, :2], y=rows[:, 2], kernel="linear", C=1, scale="none", tol=1e-6
    )
    model = server.get("/models/book")
    assert_allclose(model["w"], [[0.81444, -0.27274]], atol=1e-3)
    assert_allclose(model["b"], [-3.83776], atol=1e-3)
    assert model["n_support"] == 3


@pytest.mark.parametrize(
    ("settings", "published"),
    [
        ({"scale": "none", "gamma": 0.25}, 66.925),
        ({"scale": "minmax", "gamma": 0.25}, 96.15),
        ({"scale": "minmax", "C": 2, "gamma": 2}, 96.875),
    ],
)
def test_the_practical_guides_accuracies(server, settings, published):
    server.train(name="guide", file=outside_data.numeric_path("svmguide1"), **settings)
    assert accuracy(server, "guide", "svmguide1.t") == pytest.approx(published, abs=0.1)


def test_house_prices_in_dollars_with_default_settings(server):
    X, y = outside_data.numeric("cadata")
    server.train(name="houses", X=X[:16_000], y=y[:16_000])
    assert r2_score(y[16_000:], server.predict("houses", X=X[16_000:])["predictions"]) >= 0.7


@pytest.mark.slow
def test_all_of_mnist_within_two_gigabytes(tmp_path):
    file = outside_data.numeric_path("mnist")
    if not Path("/proc/self/status").exists():
        pytest.skip("peak memory is read from Linux's /proc")
    with Server(tmp_path) as server:
        assert server.train(name="mnist", file=file, C=10, scale="none")["n_rows"] == 60_000
        status = Path(f"/proc/{server.workers()[0].pid}/status").read_text()
        assert int(status.split("VmHWM:")[1].split()[0]) < 2_000_000
        assert accuracy(server, "mnist", "mnist.t") >= 98.3
