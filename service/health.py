"""Routes for orchestrators and load balancers. They need no key."""

import threading
import time
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, Query

from service.errors import UnavailableError
from service.jobs.liveness import count_alive
from service.jobs.problems import MESSAGES, find_problems
from service.storage.files import Files
from service.web.dependencies import provided
from svm_engine.warm_up import warm_up_scoring

router = APIRouter(tags=["health"])


class Readiness:
    def __init__(self, database: sa.Engine, *, awaits_worker: bool) -> None:
        self._database, self._awaits_worker = database, awaits_worker
        self._started = time.monotonic()
        self._warming = threading.Thread(target=warm_up_scoring, daemon=True)
        self._warming.start()

    def check(self) -> None:
        # A worker that dies later is replaced, and predictions do not need it meanwhile.
        if count_alive(self._database, time.monotonic() - self._started):
            self._awaits_worker = False
        if self._warming.is_alive() or self._awaits_worker:
            message = "The service is starting. The first start compiles the engine."
            raise UnavailableError(message, code="starting")


ReadinessDep = Annotated[Readiness, provided("readiness")]


@router.get("/healthz")
async def is_alive() -> dict[str, str]:
    """200 while the process serves requests. A restart would mend nothing else."""
    return {"status": "ok"}


@router.get("/readyz")
def is_ready(
    readiness: ReadinessDep,
    files: Annotated[Files, provided("files")],
    strict: Annotated[bool, Query(description="Answer 503 instead of `degraded`.")] = False,
) -> dict[str, Any]:
    """200 once the engine is loaded, while the database answers.

    The status is `degraded` if the service predicts but cannot train or store.
    """
    readiness.check()
    found = [code for code, is_so in find_problems(files).items() if is_so]
    problems = [{"code": code, "message": MESSAGES[code]} for code in found]
    if problems and strict:
        raise UnavailableError(
            " ".join(MESSAGES[code] for code in found), *problems, code="degraded"
        )
    return {"status": "degraded", "problems": problems} if problems else {"status": "ready"}


@router.get("/v2/health/live")
async def is_live_for_inference_clients() -> dict[str, bool]:
    return {"live": True}


@router.get("/v2/health/ready")
def is_ready_for_inference_clients(readiness: ReadinessDep) -> dict[str, bool]:
    readiness.check()
    return {"ready": True}
