"""Assembling the API."""

import gc
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from service import health
from service.auth import Access, find_key
from service.database.connection import open_database
from service.datasets import routes as dataset_routes
from service.datasets.store import DatasetStore
from service.jobs import routes as job_routes
from service.jobs.queue import JobQueue
from service.jobs.store import JobStore
from service.logs import configure_logging
from service.models import routes as model_routes
from service.models.cache import ModelCache
from service.models.registry import Registry
from service.predictions import routes as prediction_routes
from service.settings import MEGABYTE, Settings
from service.storage import Folder
from service.web.errors import ErrorBody, FlatErrors, error_response
from service.web.gate import Gate
from service.web.openapi import declare_key


def create_app() -> ASGIApp:
    """Settings come from the environment, so that every API process has the same."""
    settings = Settings()
    configure_logging(settings)
    app = FastAPI(
        title="svm-service",
        summary="Train and serve exact support vector machines.",
        version=version("svm-service"),
        redoc_url=None,
        responses={"4XX": {"model": ErrorBody}, 503: {"model": ErrorBody}},
    )
    state, database = app.state, open_database(settings)
    state.settings = settings
    state.readiness = health.Readiness(database, awaits_worker=settings.workers > 0)
    state.registry = Registry(database, Folder(settings.data_dir / "models"))
    state.models = ModelCache(state.registry, settings.model_cache_mb * MEGABYTE)
    state.datasets = DatasetStore(
        database, Folder(settings.data_dir / "datasets"), settings.max_upload_bytes
    )
    state.queue = JobQueue(JobStore(database), Folder(settings.data_dir / "uploads"), settings)

    for routes in (job_routes, prediction_routes, model_routes, dataset_routes, health):
        app.include_router(routes.router)
    app.add_route("/", lambda _: RedirectResponse("/docs"), include_in_schema=False)
    declare_key(app)
    # FastAPI would answer these two itself, in shapes of its own.
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _flat_error)
    app.add_middleware(FlatErrors)
    gc.freeze()  # or every large request would make the collector walk all that is imported
    return Gate(
        app, settings, Access(find_key(settings)), {"/predict": prediction_routes.post_predict}
    )


async def _flat_error(_: Request, error: Exception) -> Response:
    return error_response(error)
