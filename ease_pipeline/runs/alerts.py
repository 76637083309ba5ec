"""Telling a webhook of a failure or a rejection. Its URL is a secret, so no message holds it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from ease_pipeline.core.errors import BusyError, RejectedError, describe_failure

log = logging.getLogger(__name__)

VARIABLE = "EASE_WEBHOOK_URL"
TIMEOUT = 10


@contextmanager
def _unlogged() -> Iterator[None]:
    """httpx logs the whole URL of each request, wherever logging is set to INFO."""
    logger = logging.getLogger("httpx")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def _send(url: str, command: str, error: BaseException) -> None:
    outcome = error.outcome if isinstance(error, RejectedError) else {"status": "failed"}
    detail = describe_failure(error)
    # Chat services show `text`, and read these three characters as markup.
    text = (
        f"ease {command} {outcome['status']}: {detail}".replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    )
    content = {"text": text, "command": command, "detail": detail} | {
        key: outcome.get(key) for key in ("status", "version")
    }
    try:
        with _unlogged():
            response = httpx.post(url, json=content, timeout=TIMEOUT)
    except (httpx.HTTPError, httpx.InvalidURL) as failure:
        log.warning("%s could not be reached (%s).", VARIABLE, type(failure).__name__)
    else:
        if not response.is_success:
            log.warning("%s answered with status %d.", VARIABLE, response.status_code)


@contextmanager
def alerting(command: str) -> Iterator[None]:
    try:
        yield
    except BusyError:
        raise  # the other run will speak for itself
    except BaseException as error:
        if (url := os.environ.get(VARIABLE)) and command != "dry-run":
            _send(url, command, error)
        raise
