"""The web page, in headless Chromium."""

import os

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import programs
from tests.service.conftest import shared_server

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The page names models after their files, and other tests use some of those names."""
    with shared_server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    program = programs.find(os.environ.get("CHROMIUM", "chromium"))
    quiet = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program,
            args=quiet,
            ignore_default_args=["--disable-back-forward-cache"],
        )


@pytest.fixture
def context(browser):
    """One user's browser. No script may fail, and nothing may be asked of another site."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 860}), []
    context.set_default_timeout(60_000)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    local = ("http://127.0.0.1:", "blob:", "data:")
    context.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
    yield context
    context.close()
    assert faults == []


@pytest.fixture
def page(context):
    return context.new_page()
