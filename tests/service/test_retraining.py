"""Retraining and releasing, as a monthly job would."""

import json
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from service import Client
from tests import outside_data
from tests.service.test_evaluation import customers


@pytest.mark.slow
def test_a_year_of_monthly_retraining_with_the_command_line(server):
    """Bike rentals by the hour. Demand grew by over half from 2011 to 2012."""
    hours = pd.read_csv(outside_data.path("published/pc_bike.csv")).iloc[::5]
    month = 12 * hours.yr + hours.mnth  # from 1 to 24
    hours = hours.drop(columns=["instant", "yr", "mnth", "season"])

    def saved(name, rows):
        rows.to_csv(path := server.folder / name, index=False)
        return path

    def train(rows, now):
        file, tag = saved("history.csv", rows), f"month={now}"
        printed = server.cli("train", file, "--name=bikes", "--target=cnt", "--tag", tag, "--json")
        return json.loads(printed.stdout)["model"]

    def answers():
        return server.cli("predict", "bikes", saved("usual.csv", hours[::50])).stdout

    server.cli("promote", serving := train(hours[month <= 11], 11))
    released = [(serving, answers())]
    for now in range(12, 24):
        history, latest = hours[month.between(now - 11, now)], hours[month == now + 1]
        if is_damaged := now == 17:  # an export that has lost the hour
            history = history.assign(hr=0)
        candidate, file = train(history, now), saved("latest.csv", latest)
        assert answers() == released[-1][1]

        evaluation = server.cli("evaluate", candidate, file, "--against", "bikes", "--json")
        compared = json.loads(evaluation.stdout)["against"]
        assert compared["model"] == released[-1][0]
        is_better = compared["better"] is True
        report = server.cli("promote", candidate, "--if-better", file, status=int(not is_better))
        if is_damaged:
            assert f"{candidate} is worse than" in report.stdout
        if is_better:
            assert compared["difference"] > 0
            released.append((candidate, answers()))
    assert len(released) > 3

    unlabelled = hours[month > 12].drop(columns="cnt").sample(600, random_state=0)
    report = server.cli("evaluate", "bikes", saved("now.csv", unlabelled)).stdout
    assert "'windspeed'" not in report.partition("Warning")[0]
    in_other_units = saved("now.csv", unlabelled.assign(windspeed=67 * unlabelled.windspeed))
    assert "'windspeed'" in server.cli("evaluate", "bikes", in_other_units).stdout.splitlines()[2]

    assert released[-1][1] != released[-2][1]
    for version, earlier in reversed(released[-3:-1]):
        assert f"is now {version}" in server.cli("rollback", "bikes").stderr
        assert answers() == earlier
    moves = json.loads(server.cli("history", "bikes", "--json").stdout)
    assert [move["action"] for move in moves[:3]] == ["rollback", "rollback", "promote"]
    assert len(moves) == len(released) + 2


@pytest.fixture
def client(server_on_each_database):
    with Client(server_on_each_database.url) as connected:
        yield connected


def train(client, name, *ignored):
    for columns in ignored:
        client.train(name, customers(400, 0), target="label", kernel="rbf", ignore=columns)


def test_the_best_of_versions_that_are_promoted_at_once_serves(client):
    train(client, "contested", ["age", "plan", "note"], ["note"], ["age", "note"])
    fresh = customers(1500, 1)
    with ThreadPoolExecutor(2) as threads:
        for _ in range(3):
            client.promote("contested", 1)
            list(threads.map(lambda v: client.promote_if_better("contested", v, fresh), (2, 3)))
            assert client.model("contested")["version"] == 2


def test_a_worse_version_stops_serving_where_no_alias_was_set(client):
    train(client, "unpinned", ["note"], ["age", "note"])
    outcome = client.promote_if_better("unpinned", 2, customers(600, 1))
    assert (outcome["promoted"], outcome["version"]) == (False, 1)
    assert client.model("unpinned")["version"] == 1
    assert [model["name"] for model in client.models(search="PINN")] == ["unpinned"]
