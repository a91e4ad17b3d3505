"""Assembling the API."""

import gc
import threading
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from service import health, metrics
from service.access.guard import Guard
from service.access.keys import KeyStore
from service.database.connection import open_database
from service.datasets import routes as dataset_routes
from service.datasets.store import DatasetStore
from service.evaluation import routes as evaluation_routes
from service.exchange import routes as exchange_routes
from service.heavy.pool import Pool
from service.jobs import routes as job_routes
from service.jobs.polling import JobPoller
from service.jobs.queue import JobQueue
from service.jobs.store import JobStore
from service.logs import configure_logging
from service.models import routes as model_routes
from service.models.cache import ModelCache
from service.models.registry import Registry
from service.page import routes as page_routes
from service.plots import routes as plot_routes
from service.predictions import open_inference
from service.predictions import routes as prediction_routes
from service.settings import MEGABYTE, Settings
from service.storage.files import Files
from service.web import docs
from service.web.errors import FlatErrors, error_response
from service.web.express import Express
from service.web.gate import Gate
from service.web.openapi import ERROR_RESPONSES, declare_key
from service.web.recorder import Recorder
from service.web.stopping import watch_for_stop

_ROUTES = [
    job_routes,
    prediction_routes,
    model_routes,
    evaluation_routes,
    plot_routes,
    exchange_routes,
    dataset_routes,
    open_inference,
    health,
    metrics,
    page_routes,
    docs,
]
_OWN_HEADERS = [
    *("Content-Disposition", "Inference-Header-Content-Length", "Location", "Retry-After"),
    *("X-Model", "X-Request-Id", "X-Warnings"),
]


class Application(Recorder):
    """An ASGI application, and the way past it that our HTTP protocol takes where it can."""

    def __init__(self, app: ASGIApp, express: Express) -> None:
        super().__init__(app)
        self.express = express


def create_app() -> Application:
    """Settings come from the environment, so that every API process has the same."""
    settings = Settings()
    configure_logging(settings)
    app = FastAPI(
        title="svm-service",
        summary="Train and serve exact support vector machines.",
        version=version("svm-service"),
        root_path=settings.root_path,
        docs_url=None,
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
        responses=ERROR_RESPONSES,
    )
    state, database = app.state, open_database(settings)
    state.files = files = Files(database, settings)
    state.readiness = health.Readiness(database, awaits_worker=settings.workers > 0)
    state.registry, state.datasets = Registry(files), DatasetStore(files)
    state.models = ModelCache(state.registry, settings.model_cache_mb * MEGABYTE)
    state.pool = Pool(settings, state.models.version_and_size, "service.preload")
    threading.Thread(target=state.pool.keep_one_ready, daemon=True).start()
    state.queue = JobQueue(JobStore(files))
    state.poller = JobPoller(state.queue.store, state.models, watch_for_stop())
    guard = Guard(KeyStore(database, settings), settings)
    guard.follow_changes()

    for routes in _ROUTES:
        app.include_router(routes.router)
    declare_key(app)
    # FastAPI would answer these two itself, in shapes of its own.
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _flat_error)
    app.add_middleware(FlatErrors)
    gc.freeze()  # or every large request would make the collector walk all that is imported
    shortcuts = {
        prediction_routes.post_predict: prediction_routes.answer_at_once,
        open_inference.infer: open_inference.answer_at_once,
    }
    gate = Gate(app, guard, settings.cors_origins)
    return Application(_open_to(settings.cors_origins, gate), Express(app, guard, shortcuts))


def _open_to(origins: list[str], app: ASGIApp) -> ASGIApp:
    if not origins:
        return app
    return CORSMiddleware(
        app, origins, allow_methods=["*"], allow_headers=["*"], expose_headers=_OWN_HEADERS
    )


async def _flat_error(_: Request, error: Exception) -> Response:
    return error_response(error)
