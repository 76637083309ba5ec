"""This module puts the calls, the script and the description together as an ASGI application."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from http import HTTPStatus
from pathlib import Path

from rjsmin import jsmin
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from ease_pipeline.api import openapi
from ease_pipeline.api.callers import Keys
from ease_pipeline.api.calls import Calls
from ease_pipeline.api.entrance import Entrance, origin_advice
from ease_pipeline.api.health import HealthCheck
from ease_pipeline.api.pools import Functions
from ease_pipeline.api.refusals import RefusalError, warn_seldom
from ease_pipeline.core.api_settings import ApiSettings
from ease_pipeline.postgres.address import Address

SCRIPT = Path(__file__).with_name("ease.js")
PUBLIC = {"Cache-Control": "public, max-age=3600", "X-Content-Type-Options": "nosniff"}
PREFLIGHT_SECONDS = 7200  # Chromium keeps the answer no longer.


class _Cors(CORSMiddleware):
    def preflight_response(self, request_headers: Headers) -> Response:
        if not self.is_allowed_origin(request_headers["origin"]):
            warn_seldom(origin_advice(request_headers["origin"]))
        return super().preflight_response(request_headers)


def _fixed(content: str, media_type: str) -> Callable[[Request], Awaitable[Response]]:
    async def answer(_request: Request) -> Response:
        return Response(content, headers=PUBLIC, media_type=media_type)

    return answer


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        headers = error.headers or {}
        message = f"Use {headers['Allow']} here." if "Allow" in headers else "There is no such path. See /openapi.json."
        response = RefusalError(HTTPStatus(error.status_code), message).as_response()
        response.headers.update(headers)
        return response
    assert isinstance(error, RefusalError)
    error.tell_operator(request.url.path)
    return error.as_response()


def make_app(settings: ApiSettings, schema: str, keys: Keys, *, primary: Address, replica: Address) -> ASGIApp:
    """Make the application. It connects when it starts, and starts even if Postgres is away.

    Args:
        primary: The logs are written there.
        replica: Pages are read there. It may be the primary.
    """
    calls = Calls(
        entrance=Entrance(keys, settings.origins, settings.calls_per_minute),
        pages=Functions(replica, schema, settings.connections),
        logs=Functions(primary, schema, settings.connections),
    )

    health = HealthCheck(calls.pages, calls.logs)

    @asynccontextmanager
    async def lifespan(_app: Starlette) -> AsyncIterator[None]:
        async with calls.pages.opened(), calls.logs.opened():
            await health.states()  # A missing grant is logged now, and not at the first call.
            yield

    routes = [
        Route("/v1/page", calls.page, methods=["POST"]),
        Route("/v1/events", calls.events, methods=["POST"]),
        Route("/v1/showings", calls.showings, methods=["POST"]),
        Route("/health", health.answer),
        Route("/openapi.json", _fixed(json.dumps(openapi.description()), "application/json")),
        Route("/ease.js", _fixed(jsmin(SCRIPT.read_text(encoding="utf-8")), "text/javascript")),
    ]
    app = Starlette(
        routes=routes, exception_handlers={RefusalError: _refuse, HTTPException: _refuse}, lifespan=lifespan
    )
    app.router.redirect_slashes = False  # Behind a proxy, the new address would be wrong.
    return _Cors(
        app,
        allow_origins=settings.origins,
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization"],
        expose_headers=["Retry-After"],
        max_age=PREFLIGHT_SECONDS,
    )
