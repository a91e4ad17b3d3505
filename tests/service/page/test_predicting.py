"""A model's report, and its answers for a typed row and for a file."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.service.learning import lines
from tests.service.page.steps import (
    PHONE,
    choose_kernel,
    churn,
    control,
    expect_plot,
    follow,
    give,
    heading,
    look,
    predict,
    press,
    score_file,
    start_with,
    train,
)

MARKUP = "<img src=x onerror=window.ran=1>"


def test_from_a_file_to_a_verdict_reasons_and_a_download(page, server):
    start_with(page, server.url, "by default.csv", churn())
    train(page, "by-default@1")
    model = server.get("/models/by-default")
    assert model["settings"]["kernel"] == "auto"
    expect(page.locator(".headline")).to_have_text(model["verdict"]["summary"][0])
    expect_plot(page)
    look(page, "report")

    follow(page, "Predict")
    control(page, "tickets").fill("5")
    expect(predict(page)).to_have_text("left")
    expect(page.locator("h3:text('Reasons') + .bars span").first).to_have_text("tickets: 5")
    nearest = page.locator("h3:text('Similar') + div tbody tr").first.get_by_role("cell")
    label, tickets, plan = nearest.all_inner_texts()
    assert f",{float(tickets)},{plan},{label}" in churn()
    look(page, "answer")

    stale = page.get_by_text("The values have changed")
    expect(stale).to_be_hidden()
    control(page, "plan").select_option(label="(something else…)")
    control(page, "Another plan").fill("gold")
    expect(stale).to_be_visible()
    page.reload()
    press(page, "Predict")
    expect(page.locator(".warning:visible")).to_contain_text("gold")

    give(page, "Drop a file to score", "short.csv", "id,plan\n1,pro\n")
    expect(page.get_by_role("alert")).to_contain_text("Add the column to the file")
    new = churn(30, seed=1).replace("00007", "東京")
    rows = score_file(page, "new.csv", new)
    assert [row["id"] for row in rows] == [line.split(",")[0] for line in new.splitlines()[1:]]
    expected = server.predict("by-default", file=new.encode())["predictions"]
    assert [row["prediction"] for row in rows] == expected
    look(page, "scored")


def test_moving_the_threshold_shows_its_effect_and_can_be_kept(page, server):
    start_with(page, server.url, "moved.csv", churn())
    choose_kernel(page, "linear")
    page.get_by_label("Give probabilities").check()
    train(page, "moved@1")
    curve = server.get("/models/moved")["metrics"]["precision_recall"]
    card = page.locator(".card", has=page.get_by_role("slider", name="Threshold"))
    for at in (3, len(curve["threshold"]) - 9):
        card.get_by_role("slider").fill(str(len(curve["threshold"]) - 1 - at))
        shares = [f"{curve[name][at]:.1%}" for name in ("recall", "precision", "flagged")]
        expect(card.locator(".bars b")).to_have_text(shares)
    press(page, "Train again with this threshold")
    train(page, "moved@2")
    assert server.get("/models/moved")["threshold"] == pytest.approx(curve["threshold"][at])


@pytest.mark.parametrize(
    ("offset", "slope", "form"), [(0, 300_000, r"1,\d{3},\d{3}"), (52.5, 0.001, r"52\.50\d{3,4}")]
)
def test_a_quantity_has_the_digits_that_its_error_allows(page, server, offset, slope, form):
    size = np.linspace(0, 10, 60)
    y = offset + slope * (size + np.random.default_rng(0).normal(0, 0.2, 60))
    file = lines("size,y", size, y).encode()
    job = server.train(name="digits", file=file, target="y", kernel="linear")
    page.goto(f"{server.url}/#/models/digits/predict")
    control(page, "size").fill("5.3")
    shown = predict(page).inner_text()
    assert re.fullmatch(form, shown)
    (exact,) = server.predict("digits", X=[[5.3]])["predictions"]
    assert float(shown.replace(",", "")) == pytest.approx(exact, abs=job["metrics"]["rmse"] / 100)
    expect(page.locator(".answer")).to_contain_text("Nine times in ten, between")


def test_a_time_of_day_a_vector_and_sparse_pairs_can_be_typed(page, server):
    hours = np.arange(96)
    moments = np.datetime64("2024-03-01T00:00") + hours.astype("m8[h]")
    vectors = [f"[{at % 2}.5 {at % 5}.5]" for at in hours]
    shifts = np.where((hours % 24 >= 6) & (hours % 24 < 18), "day", "night")
    file = lines("at,scan,shift", moments, vectors, shifts).encode()
    server.train(
        name="typed", file=file, target="shift", kernel="linear", column_types={"scan": "vector"}
    )
    page.goto(f"{server.url}/#/models/typed/predict")
    expect(control(page, "at")).to_have_value("2024-03-02 23:30")
    control(page, "scan").fill("1, 2")
    for moment, shift in [("2024-03-02 12:15", "day"), ("2024-03-02 23:00", "night")]:
        control(page, "at").fill(moment)
        expect(predict(page)).to_have_text(shift)

    server.train(name="typed", file=b"1 1:1 900000:1\n-1 2:1\n", kernel="linear")
    page.goto(f"{server.url}/#/models/typed@2/predict")
    for pairs, label in [("900000:1 ", "1"), ("2:1", "-1")]:
        page.get_by_label("900,000 numbers").fill(pairs)
        expect(predict(page)).to_have_text(label)


def test_markup_in_a_file_stays_text(page, server):
    rows = [
        f"{i}.5,{'<b>u</b>' if i % 3 else 'v'},{MARKUP if i < 20 else '</p>$x$'}" for i in range(40)
    ]
    content = "\n".join([f"{MARKUP},__proto__,[<script>y]", *rows])
    start_with(page, server.url, "marked <i>up.csv", content)
    page.get_by_label("How to read __proto__").select_option("text")
    page.get_by_label("How to read __proto__").select_option("category")
    choose_kernel(page, "linear")
    train(page, "marked-i-up@1")
    expect_plot(page)
    expect(page.locator(".bars").first).to_contain_text("__proto__")
    follow(page, "Predict")
    control(page, MARKUP).fill("2")
    control(page, "__proto__").select_option("<b>u</b>")
    expect(predict(page)).to_have_text(MARKUP)
    assert score_file(page, "rows.csv", content)[0]["prediction"] == MARKUP
    assert page.locator("main :is(img, script, u)").count() == 0
    assert page.evaluate("window.ran") is None

    follow(page, "Use elsewhere")
    with page.expect_download() as download:
        press(page, "Bundle")
    assert download.value.suggested_filename == "marked-i-up-1.svm.zip"
    press(page, "LIBSVM")
    expect(page.get_by_role("alert")).to_contain_text("'__proto__' is category")
    look(page, "export")


def test_a_plot_suits_a_phone_can_be_enlarged_and_never_stands_in_for_another(page, server):
    page.set_viewport_size(PHONE)
    with page.expect_request("**/plot?*") as asked:
        page.goto(f"{server.url}/#/models/xor")
    width = expect_plot(page).bounding_box()["width"]
    assert f"width={width:.0f}" in asked.value.url
    press(page, "Enlarge")
    assert page.locator("dialog img").bounding_box()["width"] > 1000
    page.keyboard.press("Escape")

    page.route("**/plot?*", lambda route: route.abort(), times=1)
    press(page, "Convergence")
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    expect(page.locator(".stage img")).to_have_count(0)
    press(page, "Convergence")
    expect_plot(page)
    expect(heading(page)).to_contain_text("xor@")
