"""The server answers only under its own names, and in a browser only to its own pages. Its login comes on top."""

import ipaddress
import re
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
    """This middleware refuses a request for a name that is not ours, or from a page that is not.

    Args:
        host: The name or the address on which the server listens.
        listed: Further origins that the operator allows. "*" allows all.
    """

    def __init__(self, app: ASGIApp, host: str, listed: Collection[str]) -> None:
        self._app = app
        self._listed = listed
        self._names = {"localhost", host.lower(), socket.gethostname().lower()}
        self._names |= {urlsplit(origin).hostname or "" for origin in listed}

    def _allows(self, origin: str | None, host: str) -> bool:
        """Anybody can point a name of their own at this machine, so the name must be one that we know."""
        if origin in self._listed or "*" in self._listed:
            return True
        name = re.sub(r":\d+$", "", host.lower()).strip("[]")
        is_same_origin = origin is None or origin.partition("://")[2] == host
        return is_same_origin and (name in self._names or _is_address(name))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def unframed(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["X-Frame-Options"] = "SAMEORIGIN"
            await send(message)

        headers = Headers(raw=scope.get("headers", []))
        if scope["type"] == "lifespan" or self._allows(headers.get("origin"), headers.get("host", "")):
            await self._app(scope, receive, unframed)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            refusal = f"This name or page is not the server's own. To allow it, list its origin in {VARIABLE}."
            await PlainTextResponse(refusal, 403)(scope, receive, send)
