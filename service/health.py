"""Routes for orchestrators and load balancers. They need no key."""

import threading
import time
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter

from service.errors import UnavailableError
from service.jobs.liveness import count_beating_since
from service.web.dependencies import provided
from svm_engine.warm_up import warm_up_scoring

router = APIRouter(tags=["health"])


class Readiness:
    def __init__(self, database: sa.Engine, *, awaits_worker: bool) -> None:
        self._database, self._awaits_worker, self._since = database, awaits_worker, time.time()
        self._warming = threading.Thread(target=warm_up_scoring, daemon=True)
        self._warming.start()

    def check(self) -> None:
        # A worker that dies later is replaced, and predictions do not need it meanwhile.
        if count_beating_since(self._database, self._since):
            self._awaits_worker = False
        if self._warming.is_alive() or self._awaits_worker:
            message = "The service is starting. The first start compiles the engine."
            raise UnavailableError(message, code="starting")


ReadinessDep = Annotated[Readiness, provided("readiness")]


@router.get("/healthz")
async def is_alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz")
def is_ready(readiness: ReadinessDep) -> dict[str, str]:
    """200 once the engine is loaded, while the database answers."""
    readiness.check()
    return {"status": "ready"}


@router.get("/v2/health/live")
async def is_live_for_inference_clients() -> dict[str, bool]:
    return {"live": True}


@router.get("/v2/health/ready")
def is_ready_for_inference_clients(readiness: ReadinessDep) -> dict[str, bool]:
    readiness.check()
    return {"ready": True}
