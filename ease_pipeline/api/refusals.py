"""A refusal is an answer that says why a call was not carried out. Some also go to the log, for the operator."""

import logging
import math
import time
from http import HTTPStatus

from pydantic import BaseModel, Field
from starlette.responses import Response

log = logging.getLogger(__name__)

QUIET_SECONDS = 60

_last_told: dict[str, float] = {}


class Problem(BaseModel):
    """This is the body of every answer from 400 on."""

    error: str = Field(description="What is wrong, and what to do.")
    field: str | None = Field(None, description="The field at fault, such as `events.0.item_id`.")


class RefusalError(Exception):
    """The call gets this status, and nothing else is done.

    Args:
        message: The caller sees it. Unless they have the key, it must hold no setting and no word of Postgres.
        retry_after: The seconds after which the same call may succeed.
    """

    def __init__(
        self, status: HTTPStatus, message: str, field: str | None = None, *, retry_after: int | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.problem = Problem(error=message, field=field)
        self.retry_after = retry_after

    def as_response(self) -> Response:
        headers = {}
        if self.retry_after is not None:
            headers["Retry-After"] = str(self.retry_after)
        if self.status == HTTPStatus.UNAUTHORIZED:
            headers["WWW-Authenticate"] = "Bearer"
        return Response(self.problem.model_dump_json(exclude_none=True), self.status, headers, "application/json")


def warn_seldom(topic: str, message: str) -> None:
    """Log a warning, but only once a minute for each topic, so that callers cannot flood the log.

    Args:
        topic: It must be one of a few, and no text of a caller's.
    """
    now = time.monotonic()
    if now - _last_told.get(topic, -math.inf) >= QUIET_SECONDS:
        _last_told[topic] = now
        log.warning("%s", " ".join(message.split()))
