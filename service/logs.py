"""Logging, the same in every process: JSON lines, or text for a person at a terminal."""

import logging
import sys
import traceback
from contextvars import ContextVar

from pythonjsonlogger.orjson import OrjsonFormatter

from service.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def configure_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_add_request_id)
    if settings.log_format == "json" or (settings.log_format == "auto" and not sys.stderr.isatty()):
        names = {"levelname": "level", "name": "logger"}
        handler.setFormatter(
            OrjsonFormatter(
                ["levelname", "name", "process", "message"], rename_fields=names, timestamp=True
            )
        )
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING, handlers=[handler]
    )
    logging.captureWarnings(True)
    for name in ("service", "uvicorn.error"):
        logging.getLogger(name).setLevel(settings.log_level.upper())
    # DBOS adds a handler with its own format unless its logger has one.
    logging.getLogger("dbos").handlers = [handler]
    logging.getLogger("dbos").propagate = False
    logging.getLogger("dbos").setLevel(logging.WARNING)


def log_failure(log: logging.Logger, what: str, error: Exception) -> None:
    """Where it was raised, without its message, which might quote a user's rows."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s, with %s. Traceback:\n%s", what, type(error).__name__, frames)


def _add_request_id(record: logging.LogRecord) -> bool:
    record.__dict__.pop("color_message", None)  # uvicorn's copy of the message, for terminals
    if id := request_id.get():
        record.request_id = id
    return True
