"""Only the server's own pages may use it from a browser. Programs send no Origin, and need no token."""

import ipaddress
import socket
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

VARIABLE = "PREFECT_SERVER_CORS_ALLOWED_ORIGINS"


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


class OwnPagesOnly:
    def __init__(self, app: ASGIApp, host: str, listed: Collection[str]) -> None:
        self._app, self._listed = app, listed
        self._names = {"localhost", host.lower(), socket.gethostname().lower()}

    def _allows(self, origin: str, host: str) -> bool:
        """Anybody can point a name of their own at this machine, so an unknown name is not enough."""
        page = urlsplit(origin)
        is_this_machine = page.hostname in self._names or _is_address(page.hostname or "")
        return origin in self._listed or "*" in self._listed or (page.netloc == host and is_this_machine)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def unframed(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["X-Frame-Options"] = "SAMEORIGIN"
            await send(message)

        headers = Headers(raw=scope.get("headers", []))
        if "origin" not in headers or self._allows(headers["origin"], headers.get("host", "")):
            await self._app(scope, receive, unframed)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            refusal = f"This page is not the server's own. If it should be allowed, list its origin in {VARIABLE}."
            await PlainTextResponse(refusal, 403)(scope, receive, send)
