"""Each call passes the entrance, which checks its site, its rate, its caller and its size, in that order."""

import asyncio
from collections.abc import Collection
from http import HTTPStatus

from starlette.requests import ClientDisconnect, Request

from ease_pipeline.api.callers import Caller, Keys
from ease_pipeline.api.limits import BODY_SECONDS
from ease_pipeline.api.rates import RateLimit
from ease_pipeline.api.refusals import RefusalError

LONGEST_ORIGIN_SHOWN = 100


def origin_advice(origin: str) -> str:
    return (
        f"A page of {origin[:LONGEST_ORIGIN_SHOWN]!a} has called. If it is yours, add it to api.origins, and restart."
    )


class Entrance:
    def __init__(self, keys: Keys, origins: Collection[str], calls_per_minute: int) -> None:
        self._keys = keys
        self._origins = frozenset(origins)
        self._rate = RateLimit(calls_per_minute)

    def caller(self, request: Request) -> Caller:
        origin = request.headers.get("origin")
        # CORS alone keeps another site from reading an answer, but not from logging events.
        if origin is not None and origin not in self._origins:
            message = "This site may not call the API. Add it to api.origins."
            raise RefusalError(HTTPStatus.FORBIDDEN, message, cause=origin_advice(origin))
        authorization = request.headers.get("authorization", "")
        if self._keys.are_in(authorization):
            return Caller(has_key=True)
        self._rate.count(request.client.host if request.client else "")
        return self._keys.browser(authorization)


async def body_of(request: Request, caller: Caller) -> bytes:
    """Read a body of any content type, since a browser sends plain text without asking first."""
    most = caller.allowance.body_bytes
    body = bytearray()
    size = int(request.headers.get("content-length", 0))
    try:
        async with asyncio.timeout(BODY_SECONDS):
            pieces = request.stream()
            while size <= most and (piece := await anext(pieces, None)) is not None:
                body += piece
                size = max(size, len(body))
    except (TimeoutError, ClientDisconnect):
        raise RefusalError(
            HTTPStatus.REQUEST_TIMEOUT, f"The body did not arrive within {BODY_SECONDS} seconds."
        ) from None
    if size > most:
        raise RefusalError(
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The body has more than {most:,} bytes. Send less at once."
        )
    return bytes(body)
