"""Logging, the same in every process."""

import logging

from service.settings import Settings


def configure_logging(settings: Settings) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    for name in ("service", "uvicorn.error"):
        logging.getLogger(name).setLevel(settings.log_level.upper())
    logging.getLogger("dbos").setLevel(logging.WARNING)
