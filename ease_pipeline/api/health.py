"""This module answers /health, by calls that read and write nothing."""

import asyncio
import math
import time
from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ease_pipeline.api.calls import PRIVATE
from ease_pipeline.api.pools import Functions
from ease_pipeline.api.refusals import RefusalError, warn_seldom

FRESH_SECONDS = 1


async def _state(functions: Functions, probes: dict[str, str]) -> str:
    try:
        await asyncio.gather(*(functions.call(function, argument) for function, argument in probes.items()))
    except RefusalError as error:
        warn_seldom(error.cause, is_urgent=True)
        return "unavailable"
    return "ok"


class HealthCheck:
    """Callers share one recent check, so it needs no rate limit, which would tell a load balancer that we are down."""

    def __init__(self, pages: Functions, logs: Functions) -> None:
        self._pages = pages
        self._logs = logs
        self._turn = asyncio.Lock()
        self._states: dict[str, str] = {}
        self._checked_at = -math.inf

    async def states(self) -> dict[str, str]:
        async with self._turn:
            if time.monotonic() - self._checked_at >= FRESH_SECONDS:
                self._states["pages"], self._states["logs"] = await asyncio.gather(
                    _state(self._pages, {"http_page": '{"placements": []}'}),
                    _state(self._logs, {"http_events": "[]", "http_showings": "[]"}),
                )
                self._checked_at = time.monotonic()
            return dict(self._states)

    async def answer(self, _request: Request) -> Response:
        """A process that can serve pages is healthy, since a load balancer would otherwise take the pages away too."""
        states = await self.states()
        status = HTTPStatus.OK if states["pages"] == "ok" else HTTPStatus.SERVICE_UNAVAILABLE
        return JSONResponse(states, status, PRIVATE)
