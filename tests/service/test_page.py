"""The web page, in headless Chromium."""

import os
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests import programs
from tests.server import Server, wait_until
from tests.service.examples import XOR, noise

MARKUP = "<img src=x onerror=document.title='ran'>"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    program = programs.find(os.environ.get("CHROMIUM", "chromium"))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(viewport={"width": 1280, "height": 860}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    local = ("http://127.0.0.1:", "blob:")
    page.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
    yield page
    assert page.title() == "svm-service"
    page.close()
    assert faults == []


def look(page, name):
    """Nothing may be wider than the screen. SVM_SCREENSHOTS names a folder for pictures."""
    assert page.locator("html").evaluate("html => html.scrollWidth <= innerWidth")
    if folder := os.environ.get("SVM_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def test_from_a_file_with_markup_to_a_prediction(page, server, tmp_path):
    rows = [
        f"{i}.5,{'<b>u</b>' if i % 3 else 'v'},{MARKUP if i < 20 else '</p>$x$'}" for i in range(40)
    ]
    file = tmp_path / "marked <i>up.csv"
    file.write_text("\n".join([f"{MARKUP},__proto__,[<script>y]", *rows]))
    page.goto(server.url)
    page.get_by_label("Drop a file").set_input_files(
        {"name": "e.csv", "mimeType": "", "buffer": b"\n"}
    )
    expect(page.get_by_role("alert")).to_contain_text("no rows")
    page.get_by_label("Drop a file").set_input_files(file)
    expect(page.get_by_role("cell", name=MARKUP, exact=True).first).to_be_visible()
    page.get_by_label("Kernel").select_option("linear")
    page.get_by_label("Model name").fill("1 bad name")
    press(page, "Train")
    expect(page.get_by_role("alert")).to_contain_text("should be a letter")
    page.get_by_label("Model name").fill("marked")
    press(page, "Train")

    expect(page.get_by_role("heading", name="marked@1")).to_be_visible()
    page.get_by_label(MARKUP).fill("2")
    page.get_by_label("__proto__").select_option("<b>u</b>")
    press(page, "Predict")
    expect(page.locator(".answer strong")).to_have_text(MARKUP)
    expect(page.locator(".bars").first).to_contain_text("__proto__")
    expect(page.locator("img.plot")).to_have_js_property("naturalWidth", 1080)
    assert page.locator("main img:not(.plot), main script").count() == 0
    press(page, "Promote")
    expect(page.locator(".heading .badge")).to_have_text("production")
    assert server.get("/models/marked")["aliases"] == {"production": 1}
    with page.expect_download() as download:
        press(page, "Bundle")
    assert download.value.suggested_filename == "marked-1.svm.zip"
    press(page, "LIBSVM")
    expect(page.get_by_role("alert")).to_contain_text("'__proto__' is category")
    look(page, "markup")
    wait_until(lambda: all(d["n_rows"] != 40 for d in server.get("/datasets")["datasets"]))


def test_the_boundary_moves_as_the_solver_converges(page, server):
    page.goto(server.url)
    look(page, "start")
    press(page, "Two moons")
    page.get_by_label("Model name").fill("two-moons")
    page.get_by_label("Kernel").select_option("rbf")
    page.get_by_label("Search harder").check()
    page.get_by_label("Give probabilities").check()
    press(page, "Train")
    expect(page.get_by_role("heading", name="two-moons@1")).to_be_visible()
    slider, pictures = page.get_by_label("Solver step"), set()
    for step in (0, 5, slider.get_attribute("max")):
        slider.fill(str(step))
        pictures.add(page.locator("canvas").evaluate("canvas => canvas.toDataURL()"))
    assert len(pictures) == 3
    press(page, "Predict")
    expect(page.get_by_role("heading", name="Probabilities")).to_be_visible()
    look(page, "solver")
    for name in ("Fit", "Confusion", "Precision and recall", "Search", "Convergence"):
        press(page, name)
        expect(page.get_by_alt_text(f"{name} plot")).to_have_js_property("naturalWidth", 1080)


def visits(folder):
    """In date order, with a repeating id and a vector, whose first number tells the rare class."""
    lines = [f"patient_id,day,{MARKUP},outcome"]
    for row, scan in enumerate(np.random.default_rng(0).normal(size=(120, 2)).round(2)):
        day, outcome = np.datetime64("2024-01-01") + row, "ill" if scan[0] > 1 else "well"
        lines.append(f"{100 + row % 30},{day},{scan},{outcome}")
    (file := folder / "visits.csv").write_text("\n".join(lines))
    return file


def train(page):
    """Returns the request's fields."""
    with page.expect_request("**/train") as sent:
        press(page, "Train")
    return sent.value.post_data_json


def test_a_table_gets_the_default_model_and_its_report(page, server, tmp_path):
    page.goto(server.url)
    page.get_by_label("Drop a file").set_input_files(visits(tmp_path))
    expect(page.get_by_label("How to read patient_id")).to_have_value("group")
    expect(page.get_by_label(f"How to read {MARKUP}")).to_have_value("vector")
    expect(page.get_by_label("Threshold")).to_be_hidden()
    page.get_by_label("Model name").fill("by-default")
    page.get_by_label("Kernel").select_option("rbf")
    page.get_by_label("Give probabilities").check()
    page.get_by_label("Kernel").select_option("auto")
    assert not train(page).keys() & {"kernel", "probability", "tune", "group", "time", "threshold"}

    expect(page.get_by_text("chosen automatically")).to_be_visible()
    expect(page.get_by_text("by time (day), by group (patient_id)")).to_be_visible()
    expect(page.locator(".bars span").first).to_have_text(MARKUP)
    metrics = server.get("/models/by-default")["metrics"]
    losses = page.get_by_role("row", name="Log loss").get_by_role("cell").all_inner_texts()[1:]
    expected = [
        part["log_loss"] for part in (metrics, metrics["random_folds"], metrics["baseline"])
    ]
    assert list(map(float, losses)) == pytest.approx(expected, rel=1e-3)
    for typed, answer in [("2, 0", "ill"), ("[-1 0]", "well")]:
        page.get_by_label(MARKUP).fill(typed)
        press(page, "Predict")
        expect(page.locator(".answer strong")).to_have_text(answer)
    assert page.locator("main img:not(.plot)").count() == 0
    look(page, "default-model")


def test_groups_time_and_a_threshold_can_be_chosen(page, server, tmp_path):
    page.goto(server.url)
    page.get_by_label("Drop a file").set_input_files(visits(tmp_path))
    page.get_by_label("Model name").fill("by-choice")
    page.get_by_label("Kernel").select_option("linear")
    page.get_by_text("Groups, time and rare classes").click()
    page.get_by_label("Keep rows together").select_option(label="patient_id")
    page.get_by_label("Test on the latest").select_option(label="no column")
    page.get_by_label("Class of interest").fill("well")
    page.get_by_label("Threshold").select_option("precision")
    page.get_by_label("from 0 to 1").fill("0.95")
    look(page, "options")
    chosen = {"group": "patient_id", "time": False, "positive": "well"}
    assert train(page).items() >= (chosen | {"threshold": {"precision": 0.95}}).items()
    expect(page.get_by_text("The threshold for “well” is")).to_be_visible()


def test_a_models_warnings_stay_on_its_page(page, server):
    job = server.train(**noise("warned", 200))
    assert job["warnings"]
    page.goto(f"{server.url}/#/models/warned")
    expect(page.locator(".warning")).to_have_text(job["warnings"])


def test_a_long_job_shows_its_progress_and_can_be_cancelled(page, server):
    job = server.submit(**noise("watched", 150_000), trace=True)
    page.goto(f"{server.url}/#{job}")
    wait_until(lambda: page.get_by_label("Progress").evaluate("bar => bar.value") > 0)
    look(page, "progress")
    press(page, "Cancel")
    expect(page.get_by_role("status")).to_have_text("The job was cancelled")


@pytest.mark.slow
def test_with_a_key_by_keyboard_on_a_narrow_screen(page, tmp_path):
    def tab_to_and_enter(name):
        control = page.get_by_role("button", name=name).last
        expect(control).to_be_visible()
        wait_until(
            lambda: page.keyboard.press("Tab") or control.evaluate("c => c.matches(':focus')")
        )
        page.keyboard.press("Enter")

    page.set_viewport_size({"width": 360, "height": 740})
    with Server(tmp_path, api_key="sesame") as server:
        page.goto(server.url)
        look(page, "narrow-start")
        tab_to_and_enter("Customers")
        for key, complaint in [("wrong", ""), ("sesame", "That key is not valid.")]:
            expect(page.locator("#key-problem")).to_have_text(complaint)
            expect(page.get_by_label("API key")).to_be_focused()
            look(page, "narrow-key")
            page.keyboard.type(f"{key}\n")
        expect(page.get_by_label("How to read customer_id")).to_have_value("")
        look(page, "narrow-columns")
        tab_to_and_enter("Train")
        tab_to_and_enter("Predict")
        expect(page.locator(".answer strong")).to_have_text("stayed")
        expect(page.locator("img.plot")).to_be_visible()
        look(page, "narrow-model")

        server.use_key("sesame")
        server.train(**XOR)
        page.get_by_role("link", name="Models").press("Enter")
        expect(page.get_by_role("link", name="xor")).to_be_visible()
        look(page, "narrow-models")
        page.get_by_role("link", name="xor").press("Enter")
        page.get_by_label("feature 1").fill("1")
        tab_to_and_enter("Predict")
        expect(page.locator(".answer strong")).to_have_text("odd")
