"""From a file to its preview: the controls for reading it, and for its columns."""

import numpy as np
from playwright.sync_api import expect

from tests.service.learning import lines, workbook
from tests.service.page.steps import (
    choose_kernel,
    churn,
    control,
    follow,
    give,
    heading,
    look,
    predict,
    press,
    start_with,
    train,
    unfold,
)


def column(page, name):
    return page.get_by_role("row").filter(has=page.get_by_role("cell", name=name, exact=True))


def test_the_preview_follows_each_control_and_training_agrees(page, server):
    rows = [
        f"{at + 1},125|{-9 if at == 3 else at % 7}|{'да' if at > 9 else 'нет'}" for at in range(20)
    ]
    start_with(page, server.url, "odd.txt", "\n".join(["вес|рост|ответ", *rows]).encode("cp866"))
    page.locator(".warning").get_by_role("button", name="Encoding").click()
    expect(control(page, "Encoding")).to_be_focused()
    control(page, "Encoding").select_option("cp1251")
    expect(column(page, "вес".encode("cp866").decode("cp1251"))).to_be_visible()
    control(page, "Encoding").select_option("cp866")
    for mark, example in [("1.5", "1125"), ("1,5", "1.125")]:
        control(page, "Decimal mark").select_option(label=mark)
        expect(column(page, "вес")).to_contain_text(example)
    control(page, "Missing values").fill("-9; n/a")
    control(page, "Missing values").press("Enter")
    expect(column(page, "рост").get_by_role("cell").nth(2)).to_have_text("1")
    for label, option, size in [
        ("First row", "data", "21 rows, 3 columns"),
        ("First row", "names", "20 rows, 3 columns"),
        ("Delimiter", "semicolon", "20 rows, 1 column"),
        ("Delimiter", "bar", "20 rows, 3 columns"),
    ]:
        control(page, label).select_option(label=option)
        expect(page.get_by_text(size)).to_be_visible()
    look(page, "reading")

    choose_kernel(page, "linear")
    train(page, "odd@1")
    sent = {"encoding": "cp866", "decimal": ",", "missing": ["-9", "n/a"], "header": True}
    assert server.get("/models/odd")["request"].items() >= (sent | {"delimiter": "|"}).items()


def test_a_file_that_cannot_be_read_at_first_has_the_controls_too(page, server):
    start_with(page, server.url, "wide.csv", "größe,y\n1,a\n2,b\n".encode("utf-16-le"))
    page.get_by_role("alert").get_by_role("button", name="Encoding").click()
    expect(control(page, "Encoding")).to_be_focused()
    look(page, "unread")
    control(page, "Encoding").select_option("utf-16-le")
    expect(column(page, "größe")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)

    give(page, "Use another file", "empty.csv", "\n")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.get_by_role("button", name="Train", exact=True)).to_have_count(0)


def test_a_workbooks_sheet_can_be_chosen(page, server):
    log = [["when", "what"], *([at, "note"] for at in range(40))]
    sales = [["size", "price"], *([at + 0.5, 3.5 * at] for at in range(12))]
    start_with(page, server.url, "book.xlsx", workbook(Log=log, Sales=sales))
    expect(column(page, "what")).to_be_visible()
    control(page, "Sheet").select_option("Sales")
    expect(control(page, "Column to predict")).to_have_value("price")
    expect(control(page, "Delimiter")).to_have_count(0)
    choose_kernel(page, "linear")
    train(page, "book@1")
    assert server.get("/models/book")["features"] == ["size"]


def test_a_second_file_replaces_one_that_is_still_being_sent(page, server):
    held = []
    page.route("**/datasets/preview", lambda route: held.append(route), times=1)
    with page.expect_request("**/datasets/preview"):
        start_with(page, server.url, "first.csv", "a,b\n1,2\n3,5\n")
    with page.expect_event("requestfailed"):
        give(page, "Use another file", "second.csv", churn())
    expect(column(page, "tickets")).to_be_visible()
    expect(heading(page)).to_have_text("second.csv")
    expect(control(page, "Model name")).to_have_value("second")


def test_each_of_400_columns_can_be_changed_and_typed(page, server):
    X = np.random.default_rng(0).integers(0, 3, (400, 12))
    header = ",".join([*(f"c{at}" for at in range(400)), "y"])
    start_with(page, server.url, "broad.csv", lines(header, *X, ["a", "b"] * 6))
    page.get_by_label("How to read c399").select_option("category")
    page.get_by_label("Find a column").fill("c38")
    page.get_by_label("Set all that are found").select_option(label="leave out")
    look(page, "400-columns")
    choose_kernel(page, "linear")
    train(page, "broad@1")
    request = server.get("/models/broad")["request"]
    assert request["column_types"] == {"c399": "category"}
    assert request["ignore"] == ["c38", *(f"c38{at}" for at in range(10))]

    follow(page, "Predict")
    unfold(page, "columns that matter less")
    control(page, "c398").fill("77")
    expect(predict(page)).to_be_visible()
    expect(page.locator(".warning:visible")).to_contain_text("c398")
    press(page, "Change and train again")
    expect(page.get_by_label("How to read c385")).to_have_value("")
