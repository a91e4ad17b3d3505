"""A search that other workers help with, and one that runs out of time, whatever the clock does."""

import uuid
from functools import partial
from types import SimpleNamespace

from service.database.connection import connect
from service.database.tables import jobs
from service.formats.dataset import Dataset
from service.jobs import liveness
from service.jobs.sharing import Sharing
from service.jobs.store import Claim, JobStore
from service.settings import Settings
from service.storage.files import Files
from service.training import tuning
from service.training.plan import make_plan
from service.training.resources import Resources
from service.training.spec import TrainingSpec
from service.training.train import train
from tests.server import wait_until
from tests.service.examples import noise, query

GRID = {"C": [0.1, 0.4, 1.6], "gamma": [0.02, 0.04, 0.08, 0.16]}


def search(**resources):
    rows = noise("searched", 200)
    spec = TrainingSpec(name="searched", tune=GRID, evaluate=False, class_weight={"1": 1.1})
    plan = make_plan(spec, Dataset(rows["X"].astype(float), rows["y"].tolist()))
    return train(plan, Resources(**resources))


def test_an_idle_worker_helps_with_a_search_and_changes_no_score(
    server_on_each_database, monkeypatch
):
    """This process plays the job's worker, which holds still until it has been helped."""
    server, id = server_on_each_database, uuid.uuid4().hex
    url = server.environment.get("SVM_DATABASE_URL")
    settings = Settings(data_dir=server.data_dir, database_url=url)
    store = JobStore(Files(database := connect(settings), settings))
    (heart := liveness.Heart(database, "owner")).beat()
    with database.begin() as connection:
        store.add(connection, id, {"spec": {"name": "searched"}}, {})
        started = {"status": "running", "worker": "owner", "attempt": 1}
        connection.execute(jobs.update().where(jobs.c.id == id).values(started))

    def is_helped():
        heart.beat()
        return f"Scored part of the search of job {id}" in server.log.read_text()

    sharing = Sharing(store, "owner")
    take = sharing._take
    monkeypatch.setattr(sharing, "_take", lambda search: wait_until(is_helped) and take(search))
    spread = partial(sharing.spread, Claim(id, 1, {}), 600)

    monkeypatch.setattr(tuning, "_SECONDS_WORTH_SPREADING", 0)
    try:
        shared = search(spread=spread)[1]["tuning"]
        assert is_helped()
    finally:
        store.cancel(id)
        liveness.declare_dead(database, "owner")
    assert shared == search()[1]["tuning"]
    assert query(server, "SELECT * FROM search_parts") == []


def test_a_search_out_of_time_refits_its_best_point(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    real_score = tuning.SearchData.score

    def score_in_an_hour(data, batch, report):
        report()
        scores, now = real_score(data, batch, lambda: None), clock.monotonic()
        clock.monotonic = lambda: now + 3600
        return scores

    monkeypatch.setattr(tuning, "time", clock)
    monkeypatch.setattr(tuning.SearchData, "score", score_in_an_hour)
    artifact, report = search(seconds=3 * 3600)
    table = report["tuning"]["table"]
    assert not report["tuning"]["complete"]
    assert 1 < len(table) < 12
    assert any("stopped early" in warning for warning in report["warnings"])
    best = max(table, key=lambda point: round(point["score"], 12))
    assert (artifact.notes.settings["C"], artifact.model.kernel.gamma) == (best["C"], best["gamma"])
