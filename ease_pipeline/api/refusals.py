"""A refusal is an answer that says why a call was not carried out. The log tells the operator too."""

import logging
import math
import time
from http import HTTPStatus

from pydantic import BaseModel, Field
from starlette.responses import Response

log = logging.getLogger(__name__)

QUIET_SECONDS = 60
MOST_TOPICS = 30


class Problem(BaseModel):
    """This is the body of every answer from 400 on."""

    error: str = Field(description="What is wrong, and what to do.")
    field: str | None = Field(None, description="The field at fault, such as `events.0.item_id`.")


class RefusalError(Exception):
    """The call gets this status, and nothing else is done.

    Args:
        message: The caller sees it. Unless they have the key, it must hold no setting and no word of Postgres.
        cause: What the log says in its place. Neither may hold a key, a token or a person's id.
        retry_after: The seconds after which the same call may succeed.
    """

    def __init__(
        self,
        status: HTTPStatus,
        message: str,
        field: str | None = None,
        *,
        cause: str | None = None,
        retry_after: int | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.problem = Problem(error=message, field=field)
        self.cause = cause or message
        self.retry_after = retry_after

    def tell_operator(self, path: str) -> None:
        """Log the refusal, since nobody reads what a browser is told."""
        field = f", for the field {self.problem.field!a}" if self.problem.field else ""
        message = f"Answered {self.status.value} to {path}{field}. {self.cause}"
        warn_seldom(message, topic=self.cause, is_urgent=self.status == HTTPStatus.SERVICE_UNAVAILABLE)

    def as_response(self) -> Response:
        headers = {}
        if self.retry_after is not None:
            headers["Retry-After"] = str(self.retry_after)
        if self.status == HTTPStatus.UNAUTHORIZED:
            headers["WWW-Authenticate"] = "Bearer"
        return Response(self.problem.model_dump_json(exclude_none=True), self.status, headers, "application/json")


class _Warnings:
    """This logs each topic once a minute, and only so many topics, so that callers cannot flood the log."""

    def __init__(self) -> None:
        self._topics: set[str] = set()
        self._ends = -math.inf

    def __call__(self, message: str, *, topic: str | None = None, is_urgent: bool = False) -> None:
        """Log a warning, which is its own topic by default. An urgent one is no caller's doing, and always has room."""
        now = time.monotonic()
        if now >= self._ends:
            self._topics.clear()
            self._ends = now + QUIET_SECONDS
        topic = topic or message
        if topic not in self._topics and (is_urgent or len(self._topics) < MOST_TOPICS):
            self._topics.add(topic)
            log.warning("%s", " ".join(message.split()))


warn_seldom = _Warnings()
