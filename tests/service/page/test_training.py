"""Settings, jobs, and coming back to change them."""

import pytest
from playwright.sync_api import expect

from tests.server import wait_until
from tests.service.examples import noise
from tests.service.learning import lines
from tests.service.page.steps import (
    choose_kernel,
    churn,
    control,
    expect_plot,
    follow,
    give,
    heading,
    look,
    press,
    start_with,
    train,
    unfold,
)


def test_every_choice_is_sent_and_outlives_reload_and_back(page, server):
    start_with(page, server.url, "churn.csv", churn())
    expect(control(page, "Column to predict")).to_have_value("outcome")
    expect(control(page, "C")).to_be_hidden()
    for summary in ("Task and testing", "Rare classes", "Kernel, C and gamma", "Limits and tags"):
        unfold(page, summary)
    control(page, "C").press_sequentially("2.5")
    expect(control(page, "Kernel")).to_have_value("rbf")
    typed = {"Model name": "chosen", "gamma": "0.3", "Seed": "7", "Tags": "team=risk, a=b=c"}
    picked = {
        "Task": "classification",
        "Test on the latest rows by": "false",
        "Class of interest": "stayed",
        "Threshold": "precision",
        "Class weights": "each",
        "Scaling": "minmax",
        "How to read plan": "",
    }
    for label, text in typed.items():
        control(page, label).fill(text)
    for label, option in picked.items():
        control(page, label).select_option(option)
    page.get_by_label("from 0 to 1").fill("0.95")
    page.get_by_label("Weight of left").fill("3")
    page.get_by_label("Give probabilities").check()
    look(page, "settings")

    def expect_all_kept():
        expect(heading(page)).to_have_text("churn.csv")
        for label, value in (typed | picked | {"C": "2.5"}).items():
            expect(control(page, label)).to_have_value(value)
        expect(page.get_by_label("Weight of left")).to_have_value("3")

    page.reload()
    expect_all_kept()
    train(page, "chosen@1")
    model = server.get("/models/chosen")
    assert model["tags"] == {"team": "risk", "a": "b=c"}
    assert model["data"]["name"] == "churn.csv"
    sent = {
        "C": 2.5,
        "kernel": {"type": "rbf", "gamma": 0.3},
        "seed": 7,
        "task": "classification",
        "time": False,
        "positive": "stayed",
        "threshold": {"precision": 0.95},
        "class_weight": {"left": 3, "stayed": 1},
        "scale": "minmax",
        "probability": True,
        "ignore": ["plan"],
    }
    assert {name: model["request"].get(name) for name in sent} == sent

    page.go_back()
    expect_all_kept()
    control(page, "C").fill("9")
    page.go_forward()
    press(page, "Change and train again")
    expect_all_kept()  # as that version had them
    control(page, "Kernel").select_option("")
    expect(control(page, "C")).to_have_value("")
    control(page, "Kernel").select_option("linear")
    control(page, "Task").select_option("novelty")
    control(page, "Class of interest").select_option("left")
    train(page, "chosen@2")
    assert not server.get("/models/chosen")["request"].keys() & {"C", "threshold", "class_weight"}


def test_an_error_leads_to_its_control_and_a_lost_reply_makes_no_second_version(page, server):
    start_with(page, server.url, "lost.csv", churn())
    choose_kernel(page, "linear")
    control(page, "C").fill("-1")
    unfold(page, "Kernel, C and gamma")
    press(page, "Train")
    page.get_by_role("alert").get_by_role("button", name="C", exact=True).click()
    expect(control(page, "C")).to_be_focused()
    control(page, "C").fill("1")

    # The request arrives, and then the connection breaks.
    page.evaluate("""() => {
        const send = fetch;
        window.fetch = async (path, options) => {
            const reply = await send(path, options);
            if (path === "train") throw new TypeError("Failed to fetch");
            return reply;
        };
    }""")
    for _ in range(2):
        press(page, "Train")
        expect(page.get_by_role("alert")).to_contain_text("did not answer")
    page.reload()
    train(page, "lost@1")
    assert [job["name"] for job in server.get("/jobs")["jobs"]].count("lost") == 1
    page.go_back()
    expect(page.get_by_text("This adds a version to lost")).to_be_visible()
    train(page, "lost@2")


def test_a_job_is_found_and_cancelled_after_its_tab_was_closed(context, server):
    rows = noise("", 150_000)
    content = lines("a,b,c,d,e,f,g,h,y", *rows["X"].T, rows["y"])
    assert len(content) > 4 * 2**20
    page = context.new_page()
    start_with(page, server.url, "endless.csv", content)
    choose_kernel(page, "rbf")
    train(page, "Training endless")
    look(page, "progress")
    page.close()

    page = context.new_page()
    page.goto(f"{server.url}/#/jobs")
    row = page.get_by_role("row", name="endless")
    row.get_by_role("button", name="Cancel").click()
    expect(row).to_contain_text("Cancelled")
    look(page, "jobs")
    follow(page, "endless")
    expect(heading(page)).to_have_text("endless was cancelled")

    # A file of this size is checked by the worker, so the fault fails the job.
    press(page, "Change and train again")
    expect(control(page, "Kernel")).to_have_value("rbf")
    control(page, "epsilon").fill("0.5")
    train(page, "endless could not be trained")
    page.reload()
    look(page, "failed")
    page.get_by_role("alert").get_by_role("button", name="epsilon").click()
    expect(control(page, "epsilon")).to_be_focused()
    expect(page.get_by_text("150,000 rows")).to_be_visible()

    follow(page, "Train")
    press(page, "Forget them")
    expect(page.get_by_role("link", name="endless.csv")).to_have_count(0)
    page.go_back()
    expect(heading(page)).to_have_text("Train a model")


def test_the_page_comes_back_from_the_browsers_cache_up_to_date(page, server):
    job = server.submit(**noise("cached", 150_000))
    page.goto(f"{server.url}/#{job}")
    wait_until(lambda: page.get_by_label("Progress").evaluate("bar => bar.value") > 0)
    page.evaluate("window.isSameDocument = true")
    page.goto(f"{server.url}/healthz")
    server.http.post(f"{job}/cancel")
    # Playwright cannot follow a page into that cache and out again, but the browser's protocol can.
    browser = page.context.new_cdp_session(page)
    browser.send("Runtime.evaluate", {"expression": "history.back()"})
    probe = {"expression": "window.isSameDocument && document.querySelector('h1').textContent"}
    seen = lambda: browser.send("Runtime.evaluate", probe)["result"].get("value")  # noqa: E731
    wait_until(lambda: seen() == "cached was cancelled", 60)


def test_a_model_from_the_api_is_trained_again_with_its_settings(page, server):
    settings = {"target": "outcome", "kernel": "poly", "degree": 2, "tol": 0.01, "ignore": ["plan"]}
    server.train(name="scripted", file=churn().encode(), **settings)
    page.goto(f"{server.url}/#/models/scripted")
    press(page, "Change and train again")
    give(page, "Drop a file", "newer.csv", churn(seed=1))
    expect(page.get_by_text("Also as before: tol 0.01")).to_be_visible()
    train(page, "scripted@2")
    first, second = (server.get(f"/models/scripted@{at}")["request"] for at in (1, 2))
    assert second.items() >= first.items()


@pytest.mark.slow
def test_the_boundary_moves_as_the_solver_converges(page, server):
    page.goto(server.url)
    look(page, "start")
    page.get_by_role("button", name="Two moons").click()
    control(page, "Model name").fill("two-moons")
    choose_kernel(page, "rbf")
    unfold(page, "Task and testing")
    page.get_by_label("Search harder").check()
    page.get_by_label("Compare with other methods").check()
    train(page, "two-moons@1")
    expect(page.get_by_role("cell", name="random forest")).to_be_visible()
    slider, pictures = page.get_by_label("Solver step"), set()
    for step in (0, 5, slider.get_attribute("max")):
        slider.fill(str(step))
        pictures.add(page.locator("canvas").evaluate("canvas => canvas.toDataURL()"))
    assert len(pictures) == 3
    look(page, "solver")
    for name in ("Fit", "Confusion", "Precision and recall", "Search", "Convergence"):
        press(page, name)
        expect(expect_plot(page)).to_have_attribute("alt", f"{name} plot of two-moons")
