"""Data folders written by earlier releases open whole.

Each format-N.zip in stored/ was taken after kill -9, with one job still queued. Its expected.json
holds requests and the replies that they got then, and any keys, which were made for it alone.
"""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from tests.server import Server
from tests.slow import slow_case

STORED = Path(__file__).with_name("stored")
ARCHIVES = sorted(STORED.glob("format-*.zip"))


@pytest.mark.parametrize(
    "archive", [*map(slow_case, ARCHIVES[:-1]), ARCHIVES[-1]], ids=lambda path: path.stem
)
def test_a_stored_folder_predicts_as_it_did_and_finishes_its_job(tmp_path, archive):
    shutil.unpack_archive(archive, tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_text())
    with Server(tmp_path) as server:
        if keys := expected.get("keys"):
            for name, status in {"revoked": 401, "predict": 403, "admin": 200}.items():
                server.use_key(keys[name])
                assert server.http.get("/jobs").status_code == status
        for request, then in expected["predictions"]:
            now = server.predict(**request)
            assert now["model"] == then["model"]
            assert now["predictions"] == pytest.approx(then["predictions"])
            assert now["scores"][0] == pytest.approx(then["scores"][0])
            assert server.get(f"/models/{now['model']}/support-vectors")["total"] > 0
            assert server.get(f"/models/{now['model']}")["n_support"] > 0
            bundle = server.http.get(f"/models/{now['model']}/export").content
            assert server.post("/models/import", name="copy", file=bundle).status_code == 201
            assert server.predict(**request | {"model": "copy"})["scores"] == now["scores"]
            for kind in server.get(f"/models/{now['model']}")["plots"]:
                assert server.http.get(f"/models/{now['model']}/plot?kind={kind}").is_success
        assert server.get(expected["queued"], wait=60)["status"] == "succeeded"
        assert {job["status"] for job in server.get("/jobs")["jobs"]} == {"succeeded"}
        server.train(name="again", dataset=expected["dataset"], target="label")


def test_bundles_of_format_2_give_the_scores_that_they_gave(server):
    """Their tables had cells that this format respelt: codes, letter case, times and durations."""
    archive = zipfile.ZipFile(STORED / "bundles-2.zip")
    for then in json.loads(archive.read("expected.json")):
        bundle = archive.read(f"{then['model']}.svm.zip")
        assert server.post("/models/import", name="upgraded", file=bundle).status_code == 201
        rows = (
            {"file": archive.read(then["file"])} if "file" in then else {"records": then["records"]}
        )
        now = server.predict("upgraded", outputs=["scores"], **rows)
        assert now["scores"] == pytest.approx(then["scores"], abs=1e-9)
