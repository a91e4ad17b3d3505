"""The commands that call a server: what they print, and how they exit."""

import csv
import io
import json
import os
import pty
import signal
import subprocess

import numpy as np
import pytest

from tests.server import COMMAND, free_port
from tests.service.examples import libsvm_text, noise
from tests.service.saved_table import CLEAN


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "2024 sales.csv").write_text(CLEAN)
    return path


def test_from_a_file_to_a_report_and_predictions(server, table):
    report = server.cli(
        "train",
        table,
        "--target",
        "label",
        "--tune",
        "--ignore",
        "note",
        "--kernel",
        "rbf",
        "--details",
    ).stdout
    for phrase in ("model-2024-sales@1: classification", "id (identifier)", "Tuned", "accuracy"):
        assert phrase in report
    name, out = "model-2024-sales", table.with_name("out.csv")
    expected = server.predict(name, file=table, outputs=["scores"])
    printed = server.cli("predict", name, table, "--outputs", "scores").stdout
    _, *rows = csv.reader(io.StringIO(printed))
    assert [row[0] for row in rows] == expected["predictions"]
    assert [float(row[1]) for row in rows] == pytest.approx(expected["scores"])
    server.cli("predict", name, table, "--outputs", "scores", "--json", "-o", out)
    assert json.loads(out.read_text()) == expected

    assert f"{name}@1" in server.cli("models").stdout
    assert "Kernel: type rbf" in server.cli("models", name, "--details").stdout
    assert "Kernel" not in server.cli("models", name).stdout
    assert json.loads(server.cli("models", name, "--json").stdout) == server.get(f"/models/{name}")
    (job,) = json.loads(server.cli("jobs", "--limit", 1, "--json").stdout)
    assert job["id"] in server.cli("jobs").stdout
    assert server.cli("jobs", job["id"], "--details").stdout == report


@pytest.fixture
def visits(tmp_path):
    """In date order, with a repeating id. `level` alone tells the rare outcome."""
    random = np.random.default_rng(0)
    lines = ["patient_id,day,level,a=b,outcome"]
    for row, level in enumerate(random.normal(size=150).round(2)):
        day = np.datetime64("2024-01-01") + np.timedelta64(row, "D")
        cells = 100 + row % 30, day, level, random.integers(3)
        lines.append(",".join([*map(str, cells), "ill" if level > 1 else "well"]))
    (path := tmp_path / "visits.csv").write_text("\n".join(lines))
    return path


def test_the_report_on_a_default_model(server, visits):
    report = server.cli("train", visits, "--target", "outcome", "--max-rows", 100).stdout
    model = server.get("/models/visits")
    assert model["settings"]["kernel"] == "auto"
    assert report.splitlines()[1:3] == model["verdict"]["summary"][:2]
    assert "a sample of 100 of the 150 rows" in report
    assert "the latest by 'day', with the rows of each 'patient_id' kept together" in report
    assert f"ill, is predicted from a probability of {model['threshold']:.3g}" in report
    lines = {line.split("  ")[0]: line for line in report.splitlines()}
    metrics = model["metrics"]
    for name in ("balanced_accuracy", "average_precision", "log_loss"):
        assert f"{metrics[name]:.4g}" in lines["this model"]
        assert f"{metrics['random_folds'][name]:.4g}" in lines["on random folds"]
    assert f"{metrics['standard_error']['accuracy']:.4g}" in lines["standard error"]
    assert f"{model['importance']['level']:.1%}" in lines["level"]
    assert server.cli("models", "visits").stdout.startswith(report)


def test_messages_name_the_options_at_hand(server, tmp_path):
    (file := tmp_path / "unclear.csv").write_text(
        "x\ty\n" + "".join(f"{row},125\t{row % 2}\n" for row in range(1, 30))
    )
    assert "--decimal" in server.cli("train", file, "--target", "y", status=2).stderr
    assert "Error: --target: " in server.cli("train", file, "--decimal", ",", status=2).stderr
    server.cli("train", file, "--target", "y", "--decimal", ",", "-C", "1", "--tag", "by=a=b")
    assert "Tags: by a=b" in server.cli("models", "unclear").stdout


def test_options_for_holding_out_and_deciding(server, visits):
    train = "train", visits, "--name", "chosen", "--target", "outcome", "--kernel", "rbf"
    options = (
        "--group false --time patient_id --positive well --threshold 0.3 --column-type a=b=category"
    )
    server.cli(*train, *options.split())
    model = server.get("/models/chosen")
    assert model["metrics"]["method"] == "the latest rows by time (patient_id)"
    assert (model["positive"], model["threshold"]) == ("well", 0.3)
    assert "a=b=2" in model["preprocessing"]["encoded"]

    options = "--group a=b --time false --threshold recall=0.5 --json"
    job = json.loads(server.cli(*train, *options.split()).stdout)
    assert job["metrics"]["method"].endswith("folds, by group (a=b)")
    assert job["threshold"] > 0.5  # half of the ill are plain to see
    assert "recall=0.8" in server.cli(*train, "--threshold", "f1=nan", status=2).stderr
    assert "COLUMN=TYPE" in server.cli(*train, "--column-type", "vector", status=2).stderr


def test_labels_judge_a_novelty_model(server, visits):
    train = "train", visits, "--name", "odd", "--target", "outcome", "--task", "novelty"
    report = server.cli(*train, "--time", "false").stdout
    (figures,) = (line.split()[2:] for line in report.splitlines() if line.startswith("this model"))
    metrics = server.get("/models/odd")["metrics"]
    names = "auc", "average_precision", "novel_share", "precision", "recall"
    assert figures == [f"{metrics[name]:.4g}" for name in names]


def test_a_libsvm_export_says_where_it_differs(server):
    server.train(name="clips", file=b"x,y\n0.5,0\n1.5,0\n2.5,1\n3.5,1\n", target="y", kernel="rbf")
    assert (
        "Warning: The service moves" in server.cli("export", "clips", "--format", "libsvm").stderr
    )


def test_users_text_stays_text(server, tmp_path):
    labels = ["=1+1", "[red]\x1b[2J"]
    (file := tmp_path / "formulas.csv").write_text(
        "x,y\n" + "".join(f"{row % 2 + row / 99},{labels[row % 2]}\n" for row in range(20))
    )
    report = server.cli("train", file, "--target", "y").stdout
    assert "[red]\\x1b[2J" in report
    for pipe in ("-", "/dev/stdin"):
        command = [COMMAND, "predict", "formulas", pipe]
        printed = subprocess.check_output(command, input=b"x\n0\n", env=server.environment)
        assert printed.splitlines()[1:] == [b"'=1+1"]


def test_export_import_and_promote(server):
    assert server.cli("export", "xor@1").stdout == "xor-1.svm.zip\n"
    assert "exists" in server.cli("export", "xor@1", status=2).stderr
    for version in (1, 2):
        assert (
            server.cli("import", "xor-1.svm.zip", "--name", "moved").stdout == f"moved@{version}\n"
        )
    server.cli("promote", "moved@1")
    assert server.predict("moved", X=[[0, 1]]) == {"model": "moved@1", "predictions": ["odd"]}
    assert server.cli("models", "moved", "--versions").stdout.count("production=1") == 1


def test_a_key_is_not_made_in_the_wrong_folder(server):
    assert "--data-dir" in server.cli("keys", "create", "a", status=2, SVM_DATA_DIR="").stderr
    assert not (server.folder / "svm-data").exists()


def test_exit_codes(server, table):
    train = "train", table, "--target"
    assert "'nothing'" in server.cli(*train, "nothing", status=2).stderr
    assert "gamma" in server.cli(*train, "label", "--set", "gamma=-1", status=2).stderr
    assert "absent.csv" in server.cli("predict", "xor", "absent.csv", status=2).stderr
    assert "lost" in server.cli("predict", "xor", table, "-o", table, status=2).stderr
    assert table.read_text() == CLEAN
    assert "No answer" in server.cli("models", "--url", f"127.0.0.1:{free_port()}", status=3).stderr

    table.write_text("x,y\n0.5,a\n0.5,b\n1.5,a\n1.5,b\n")
    failed = server.cli(*train, "y", "-C", "inf", "--json", status=1)
    assert (job := json.loads(failed.stdout))["status"] == "failed"
    assert job["error"] in server.cli("jobs", job["id"], status=1).stderr


def test_a_terminal_shows_progress_and_ctrl_c_cancels(server, tmp_path):
    rows = noise("", 100_000)
    (file := tmp_path / "long.libsvm").write_bytes(libsvm_text(np.array(rows["X"]), rows["y"]))
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [COMMAND, "train", file],
        env=server.environment | {"TERM": "xterm"},
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        os.close(terminal)
        shown = b""
        while b"running" not in shown:
            shown += os.read(screen, 4096)
        command.send_signal(signal.SIGINT)
        assert command.wait(60) == 130
    os.close(screen)
    assert b"%" in shown
    assert server.get("/jobs", limit=1)["jobs"][0]["status"] == "cancelled"
