"""Finding models, comparing their versions, and choosing the one that serves."""

import pytest
from playwright.sync_api import expect

from tests.service.page.steps import PHONE, churn, control, follow, give, heading, look, press


def copy(server, model, names):
    bundle = server.http.get(f"/models/{model}/export").content
    for name in names:
        assert server.post("/models/import", file=bundle, name=name).status_code == 201


def version(page, number):
    return page.get_by_role("row").filter(has=page.get_by_text(f"Version {number}", exact=True))


def test_versions_are_compared_promoted_and_rolled_back(page, server):
    fields = {"name": "released", "file": churn().encode(), "target": "outcome", "kernel": "linear"}
    server.train(**fields, ignore=["tickets"])
    copy(server, "released", ["released"] * 21)
    best = server.train(**fields)["metrics"]["auc"]

    page.goto(f"{server.url}/#/models/released")
    expect(page.locator(".heading .badge")).to_have_text("serving")
    expect(page.get_by_role("button", name="Promote")).to_have_count(0)
    follow(page, "Versions")
    expect(page.locator("tbody a")).to_have_count(23)
    expect(version(page, 23)).to_contain_text(f"{best:.3f}")

    control(page, "Compare with").select_option("released@1")
    fresh = churn(200, seed=1).replace("basic", "gold")
    give(page, "known answers", "fresh.csv", fresh)
    tested = server.post("/models/released/evaluate", file=fresh.encode(), against="released@1")
    sides = tested.json(), tested.json()["against"]
    aucs = page.get_by_role("row", name="AUC").first.get_by_role("cell")
    expect(aucs).to_contain_text(["AUC", *(f"{side['metrics']['auc']:.3f}" for side in sides)])
    expect(page.get_by_role("cell", name="plan", exact=True)).to_be_visible()
    look(page, "versions")

    press(page, "Keep serving version 23")
    expect(version(page, 23).locator(".badge")).to_have_text(["serving", "production"])
    version(page, 1).get_by_role("button", name="Promote").click()
    expect(page.get_by_text("version 1 is serving")).to_be_visible()
    assert server.get("/models/released")["version"] == 1
    press(page, "Roll back to version 23")
    expect(version(page, 23)).to_contain_text("serving")
    assert server.get("/models/released")["aliases"] == {"production": 23}

    server.http.put("/models/released/aliases/production", json={"version": 5})
    version(page, 2).get_by_role("button", name="Promote").click()
    expect(page.get_by_role("alert")).to_contain_text("Reload the page")
    assert server.get("/models/released")["version"] == 5


@pytest.mark.slow
def test_many_models_are_searched_and_sorted_on_a_phone(page, server):
    longest = "many" + "W" * 60
    copy(server, "xor", [f"{'Many' if at % 2 else 'many'}-{at:03}" for at in range(204)])
    copy(server, "xor", [longest])
    page.set_viewport_size(PHONE)
    page.goto(f"{server.url}/#/models")
    page.get_by_label("Search").fill("MANY")
    names = page.locator("tbody a")
    expect(names.first).to_have_text("many-000")
    expect(names.nth(1)).to_have_text("Many-001")
    page.get_by_label("Sort").select_option("newest")
    expect(names.first).to_have_text(longest)
    assert page.locator(".scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
    look(page, "many-models")

    press(page, "Show more")
    follow(page, "Many-001")
    expect(heading(page)).to_have_text("Many-001@1")
    page.go_back()
    expect(page.get_by_role("link", name="Many-001")).to_be_in_viewport()
    page.reload()
    expect(page.get_by_role("link", name="Many-001")).to_be_in_viewport()
    expect(page.get_by_label("Search")).to_have_value("MANY")
    follow(page, longest)
    expect(heading(page)).to_contain_text(longest)
    look(page, "long-name")
    for name in names_of(server, "many"):
        server.http.delete(f"/models/{name}?all=true")


def names_of(server, search):
    return [model["name"] for model in server.get("/models", search=search, limit=1000)["models"]]


@pytest.mark.parametrize("address", ["models/none", "jobs/none", "nowhere", "models/%E0"])
def test_a_wrong_address_gets_a_message(page, server, address):
    page.goto(f"{server.url}/#/{address}")
    expect(heading(page)).to_have_text("This could not be shown")
    expect(page.get_by_role("alert")).not_to_contain_text("GET /")
