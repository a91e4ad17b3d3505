"""What a user does on the page, and small files to do it with."""

import csv
import io
import os
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

from tests.service.learning import lines

PHONE = {"width": 360, "height": 740}


def look(page, name):
    """Nothing may be wider than the screen. SVM_SCREENSHOTS names a folder for pictures."""
    assert page.locator("html").evaluate("html => html.scrollWidth <= innerWidth")
    if folder := os.environ.get("SVM_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def unfold(page, summary):
    page.locator("summary", has_text=summary).click()


def control(page, label):
    return page.get_by_role("textbox", name=label, exact=True).or_(
        page.get_by_role("combobox", name=label, exact=True)
    )


def heading(page):
    return page.get_by_role("heading", level=1)


def give(page, label, name, content):
    content = content.encode() if isinstance(content, str) else content
    page.get_by_label(label).set_input_files({"name": name, "mimeType": "", "buffer": content})


def start_with(page, url, name, content):
    page.goto(url)
    give(page, "Drop a file", name, content)
    expect(heading(page)).to_have_text(name)


def choose_kernel(page, kernel):
    """A named kernel trains in a fraction of the automatic one's time."""
    unfold(page, "Kernel, C and gamma")
    control(page, "Kernel").select_option(kernel)


def train(page, becomes):
    press(page, "Train")
    expect(heading(page)).to_have_text(becomes)


def predict(page):
    press(page, "Predict")
    return page.locator(".answer strong")


def score_file(page, name, content):
    """The rows of what was downloaded."""
    with page.expect_download() as download:
        give(page, "Drop a file to score", name, content)
    assert download.value.suggested_filename == f"{Path(name).stem}-predictions.csv"
    return list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))


def expect_plot(page):
    """That the picture is there, and that the browser could read it."""
    picture = page.locator(".stage img")
    expect(picture).to_have_js_property("complete", True)
    assert picture.evaluate("picture => picture.naturalWidth") > 0
    return picture


def churn(n_rows=120, seed=0):
    """An id, a number that decides, a category that does not, and a rare class."""
    random = np.random.default_rng(seed)
    tickets = random.normal(3, 1, n_rows).round(2)
    outcome = np.where(tickets + random.normal(0, 0.4, n_rows) > 3.8, "left", "stayed")
    ids = [f"{at:05}" for at in range(n_rows)]
    plans = random.choice(["basic", "pro"], n_rows)
    return lines("id,tickets,plan,outcome", ids, tickets, plans, outcome)
