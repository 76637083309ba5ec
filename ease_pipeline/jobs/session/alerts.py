"""This module tells a webhook of a failure, a rejection or a new warning.

The webhook's URL is a secret, so no message holds it.
"""

import html
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from ease_pipeline.core.errors import BusyError, RejectedError, describe_failure

log = logging.getLogger(__name__)

VARIABLE = "EASE_WEBHOOK_URL"
TIMEOUT = 10
# These refuse a body with keys that they do not know. Discord's address that ends in /slack takes ours.
STRICT_SERVICES = re.compile(
    r"https://((\w+\.)?discord(app)?\.com/api/(v\d+/)?webhooks/\d+/[\w-]+/?(\?|$)|chat\.googleapis\.com/)",
    re.IGNORECASE,
)


@contextmanager
def _unlogged(name: str) -> Iterator[None]:
    """Silence a library's logger for a while, because HTTP libraries log the whole URL of each request."""
    logger = logging.getLogger(name)
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def _through_apprise(url: str, text: str) -> bool:
    """Send the text in the chat service's own format, and return whether it was taken."""
    import apprise  # It is slow to import, and seldom needed.

    # Users' text must mention nobody, so a space of no width follows each sign that could.
    text, services = re.sub("[@<]", "\\g<0>\u200b", text), apprise.Apprise()
    url = re.sub(r"//\w+\.discord", "//discord", re.sub(r"/api/v\d+/", "/api/", url)).replace("thread_id=", "thread=")
    with _unlogged("apprise"), _unlogged("urllib3.connectionpool"):
        if services.add(f"{url}{'&' if '?' in url else '?'}overflow=truncate") and services.notify(text):
            return True
    log.warning("%s did not take the message. Check its address.", VARIABLE)
    return False


def send_alert(command: str, status: object, version: object, detail: str) -> bool:
    """Send one message to the webhook, if there is one, and return whether it was taken."""
    if not (url := os.environ.get(VARIABLE)):
        return False
    text = f"ease {command} {status}: {detail}"
    if STRICT_SERVICES.match(url):
        return _through_apprise(url, text)
    # Chat services show `text`, and read these three characters as markup.
    text = html.escape(text, quote=False)
    content = {"text": text, "command": command, "detail": detail, "status": status, "version": version}
    try:
        with _unlogged("httpx"):
            response = httpx.post(url, json=content, timeout=TIMEOUT)
    except (httpx.HTTPError, httpx.InvalidURL) as failure:
        log.warning("%s could not be reached (%s).", VARIABLE, type(failure).__name__)
        return False
    if not response.is_success:
        log.warning("%s answered with status %d.", VARIABLE, response.status_code)
    return response.is_success


def send_warnings(command: str, version: int | None, details: list[str]) -> bool:
    return send_alert(command, "warned", version, "\n".join(details))


@contextmanager
def alerting(command: str, also_if_busy: bool = False) -> Iterator[None]:
    """Tell the webhook if the enclosed work fails or is rejected, and then raise the error again."""
    try:
        yield
    except BaseException as error:
        is_news = also_if_busy or not isinstance(error, BusyError)  # The other run reports for itself.
        if command != "dry-run" and is_news:
            outcome = error.outcome if isinstance(error, RejectedError) else {"status": "failed"}
            send_alert(command, outcome["status"], outcome.get("version"), describe_failure(error))
        raise
