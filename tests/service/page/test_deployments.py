"""The page on servers that are set up as in production, and the API's reference."""

import pytest
from playwright.sync_api import expect

from tests.programs import s3_bucket
from tests.server import Server, wait_until
from tests.service.page.steps import (
    PHONE,
    choose_kernel,
    churn,
    control,
    expect_plot,
    follow,
    heading,
    look,
    predict,
    press,
    score_file,
    start_with,
    train,
)


@pytest.mark.slow
def test_on_postgresql_and_s3_with_two_api_processes_under_a_prefix(page, postgres, tmp_path):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    with s3_bucket() as (settings, list_folders, *_):
        settings |= {"database_url": postgres.new_database(), "root_path": "/svm"}
        with Server(tmp_path, "--api-workers", "2", **settings) as server:
            start_with(page, f"{server.url}/svm", "churn.csv", churn())
            choose_kernel(page, "linear")
            train(page, "churn@1")
            expect_plot(page)
            follow(page, "Versions")
            press(page, "Keep serving version 1")
            expect(page.get_by_text("until another is promoted")).to_be_visible()
            press(page, "Change and train again")
            control(page, "C").fill("10")
            train(page, "churn@2")
            press(page, "Promote")
            expect(page.locator(".heading .badge")).to_have_text(["serving", "production"])
            follow(page, "Predict")
            control(page, "tickets").fill("5")
            expect(predict(page)).to_have_text("left")
            assert len(score_file(page, "new.csv", churn(30))) == 30
            follow(page, "Use elsewhere")
            expect(page.locator("pre")).to_contain_text(f"{server.url}/svm/predict")
            follow(page, "API")
            expect(page.get_by_text("/predict", exact=True)).to_be_visible()
            wait_until(lambda: list_folders().count("prefix/models") == 2)
            server.check_log()
    inside = (f"{server.url}/svm", "data:", "blob:")
    assert [url for url in asked if not url.startswith(inside)] == []


def test_the_reference_runs_an_example_without_a_network(page, server):
    page.goto(f"{server.url}/docs")
    route = page.locator(".opblock", has=page.get_by_text("/predict", exact=True))
    route.get_by_role("button").first.click()
    route.get_by_role("button", name="Try it out").click()
    route.get_by_role("button", name="Execute").click()
    expect(route.locator(".live-responses-table")).to_contain_text('"odd"')


@pytest.mark.slow
def test_with_keys_of_each_scope_by_keyboard_on_a_phone(page, tmp_path):
    def tab_to_and_enter(name, role="button"):
        target = page.get_by_role(role, name=name).last
        expect(target).to_be_visible()
        wait_until(
            lambda: page.keyboard.press("Tab") or target.evaluate("t => t.matches(':focus')")
        )
        page.keyboard.press("Enter")

    def enter_key(key):
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type(f"{key}\n")

    page.set_viewport_size(PHONE)
    with Server(tmp_path, api_key="sesame") as server:
        keys = {
            scope: server.cli("keys", "create", scope, "--scope", scope).stdout.strip()
            for scope in ("train", "predict")
        }
        wait_until(lambda: server.use_key(keys["predict"]) or server.http.get("/scope").is_success)
        page.goto(server.url)
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.press("Escape")
        expect(heading(page)).to_have_text("This server needs a key")
        tab_to_and_enter("Enter a key")
        enter_key("wrong")
        expect(page.get_by_role("alert")).to_have_text("That key is not valid.")
        look(page, "phone-key")
        enter_key(keys["train"])
        tab_to_and_enter("Customers")
        expect(page.get_by_label("How to read customer_id")).to_have_value("")
        look(page, "phone-columns")
        tab_to_and_enter("Train")
        expect(heading(page)).to_have_text("customers@1")
        expect(heading(page)).to_be_focused()
        expect_plot(page)
        look(page, "phone-report")
        tab_to_and_enter("Versions", "link")
        expect(page.get_by_role("link", name="Version 1")).to_be_visible()
        expect(page.get_by_role("button", name="Keep serving")).to_have_count(0)
        look(page, "phone-versions")

        refusals = []
        page.on("response", lambda reply: reply.ok or refusals.append(reply.url))
        tab_to_and_enter("Key")
        enter_key(keys["predict"])
        expect(page.get_by_role("link", name="Jobs")).to_have_count(0)
        for tab in ("Report", "Use elsewhere", "Predict"):
            tab_to_and_enter(tab, "link")
            expect(page.locator(".tabs [aria-current]")).to_have_text(tab)
            expect(page.locator(".tabs [aria-current]")).to_be_focused()
        for name, text in {"plan": "pro", "months": "50", "spend": "90", "tickets": "0"}.items():
            control(page, name).fill(text)
        page.keyboard.press("Enter")
        expect(page.locator(".answer strong")).to_have_text("stayed")
        look(page, "phone-answer")
        page.goto(server.url)
        expect(heading(page)).to_have_text("Models")
        assert refusals == []
