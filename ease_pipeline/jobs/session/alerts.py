"""This module tells a webhook of a failure, a rejection or a new warning.

The webhook's URL is a secret, so no message holds it.
"""

import html
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from ease_pipeline.core.errors import BusyError, RejectedError, describe_failure
from ease_pipeline.core.redaction import without_passwords
from ease_pipeline.jobs.session.command_table import COMMANDS

log = logging.getLogger(__name__)

VARIABLE = "EASE_WEBHOOK_URL"
TIMEOUT_SECONDS = 10
ZERO_WIDTH_SPACE = "\u200b"
# These chat services refuse a body with keys that they do not know. Discord's address that ends in /slack takes ours.
STRICT_SERVICES = re.compile(
    r"https://((\w+\.)?discord(app)?\.com/api/(v\d+/)?webhooks/\d+/[\w-]+/?(\?|$)|chat\.googleapis\.com/)",
    re.IGNORECASE,
)


@contextmanager
def _unlogged(name: str) -> Iterator[None]:
    """Silence a library's logger for a while, because HTTP libraries log the whole URL of each request."""
    logger = logging.getLogger(name)
    was_disabled = logger.disabled
    logger.disabled = True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def _for_apprise(url: str) -> str:
    """Spell a webhook's address in the one way that Apprise knows, and have it cut a text that is too long."""
    url = re.sub(r"/api/v\d+/", "/api/", url)
    url = re.sub(r"//\w+\.discord", "//discord", url)
    url = url.replace("thread_id=", "thread=")
    separator = "&" if "?" in url else "?"
    return f"{url}{separator}overflow=truncate"


def _through_apprise(url: str, text: str) -> bool:
    """Send the text in the chat service's own format, and return whether it was taken."""
    import apprise  # It is slow to import, and seldom needed.

    # Users' text must mention nobody, so a space of no width follows each sign that could.
    text = re.sub("[@<]", rf"\g<0>{ZERO_WIDTH_SPACE}", text)
    services = apprise.Apprise()
    with _unlogged("apprise"), _unlogged("urllib3.connectionpool"):
        if services.add(_for_apprise(url)) and services.notify(text):
            return True
    log.warning("%s did not take the message. Check its address.", VARIABLE)
    return False


def has_webhook() -> bool:
    return bool(os.environ.get(VARIABLE))


def send_alert(command: str, status: object, version: object, detail: str) -> bool:
    """Send one message to the webhook, if there is one, and return whether it was taken."""
    url = os.environ.get(VARIABLE)
    if not url:
        return False
    detail = without_passwords(detail)
    text = f"ease {command} {status}: {detail}"
    if STRICT_SERVICES.match(url):
        return _through_apprise(url, text)
    import httpx  # It is slow to import, and seldom needed.

    # Chat services show `text`, and read &, < and > as markup.
    text = html.escape(text, quote=False)
    content = {"text": text, "command": command, "detail": detail, "status": status, "version": version}
    try:
        with _unlogged("httpx"):
            response = httpx.post(url, json=content, timeout=TIMEOUT_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL) as failure:
        log.warning("%s could not be reached (%s).", VARIABLE, type(failure).__name__)
        return False
    if not response.is_success:
        log.warning("%s answered with status %d.", VARIABLE, response.status_code)
    return response.is_success


def send_warnings(command: str, version: int | None, details: list[str]) -> bool:
    return send_alert(command, "warned", version, "\n".join(details))


@contextmanager
def alerting(command: str, *, also_if_busy: bool = False) -> Iterator[None]:
    """Tell the webhook if the enclosed work fails or is rejected, and then raise the error again.

    Args:
        command: The command's key in `COMMANDS`. A dry run sends nothing.
        also_if_busy: Tell of it even if another run held the lock, although that one reports for itself.
    """
    try:
        yield
    except BaseException as error:
        is_news = also_if_busy or not isinstance(error, BusyError)
        if is_news and not COMMANDS[command].is_dry_run:
            outcome = error.outcome if isinstance(error, RejectedError) else {"status": "failed"}
            send_alert(command, outcome["status"], outcome.get("version"), describe_failure(error))
        raise
