"""This module serves the console. Its pages show personal data, so each request must pass `Guard`."""

import ipaddress
import secrets
import socket
import threading
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlencode

import uvicorn
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp

from ease_pipeline.console.routes import make_app
from ease_pipeline.console.site import SiteKeeper
from ease_pipeline.core.errors import UsageError

LOOPBACK = "127.0.0.1"
TOKEN_BYTES = 24
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}
POLICY = "default-src 'none'; style-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
IMAGES_POLICY = "img-src https: http: data:"


def _without_port(host: str) -> str:
    """Give the name or the address in a Host header. An IPv6 address stands in brackets, and has colons of its own."""
    _, _, after_brackets = host.rpartition("]")
    if ":" in after_brackets:
        host, _, _ = host.rpartition(":")
    return host


def _is_ours(host: str, *, is_loopback: bool) -> bool:
    """Anybody can point a name of their own at this machine, so only an address or `localhost` will do."""
    name = _without_port(host)
    try:
        address = ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return name.lower() == "localhost"
    return address.is_loopback or not is_loopback


class Guard(BaseHTTPMiddleware):
    """The guard lets in only who has the token, and tells the browser what a page may do.

    Args:
        port: It goes into the cookie's name, since a browser sends a host's cookies to all of its ports.
        is_loopback: Whether the console listens only on loopback. It then answers under no other address.
    """

    def __init__(self, app: ASGIApp, *, token: str, port: int, is_loopback: bool) -> None:
        super().__init__(app)
        self._token = token
        self._cookie = f"ease-console-{port}"
        self._is_loopback = is_loopback

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), self._token.encode())

    def _with_token_in_cookie(self, request: Request) -> Response:
        """Send the browser to the same page, so that the token stays out of the address bar and of shared links."""
        # A browser would take a path that starts with two slashes for another host.
        path = "/" + request.url.path.lstrip("/\\")
        query = urlencode([(key, value) for key, value in request.query_params.multi_items() if key != "token"])
        response = RedirectResponse(f"{path}?{query}" if query else path, HTTPStatus.SEE_OTHER)
        response.set_cookie(self._cookie, self._token, httponly=True, samesite="lax")
        return response

    async def _answer(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        if not _is_ours(request.headers.get("host", ""), is_loopback=self._is_loopback):
            refusal = "The console answers only as localhost, or under its own address."
            return PlainTextResponse(refusal, HTTPStatus.FORBIDDEN)
        if self._is_token(request.query_params.get("token")):
            return self._with_token_in_cookie(request)
        if not self._is_token(request.cookies.get(self._cookie)):
            refusal = "Open the whole address that `ease console` or `ease serve` gave you."
            return PlainTextResponse(refusal, HTTPStatus.UNAUTHORIZED)
        return await call_next(request)

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = await self._answer(request, call_next)
        # Only a page that shows a shop's pictures may load any.
        has_images = getattr(request.state, "has_images", False)
        policy = f"{POLICY}; {IMAGES_POLICY}" if has_images else POLICY
        response.headers.update(HEADERS | {"Content-Security-Policy": policy})
        return response


@dataclass(frozen=True)
class Console:
    """A console has its port and its token before it starts to serve.

    Attributes:
        config: The settings file. An edit of it shows on the next page.
    """

    config: Path
    listener: socket.socket
    token: str

    @classmethod
    def listening(cls, config: Path, host: str, port: int) -> "Console":
        """Take a port, or any free one if `port` is 0."""
        try:
            listener = socket.create_server((host, port))
        except OSError as error:
            raise UsageError(
                f"The console cannot listen on {host}:{port}: {error.strerror}.\nChoose another port."
            ) from None
        return cls(config, listener, secrets.token_urlsafe(TOKEN_BYTES))

    @property
    def address(self) -> str:
        """Give the address to open, which holds the token."""
        host, port = self.listener.getsockname()
        if ipaddress.ip_address(host).is_unspecified:
            host = LOOPBACK
        return f"http://{host}:{port}/?token={self.token}"

    def start(self) -> threading.Thread:
        """Serve in a thread, so that signals stay with the command."""
        host, port = self.listener.getsockname()
        pages = make_app(SiteKeeper(self.config))
        app = Guard(pages, token=self.token, port=port, is_loopback=ipaddress.ip_address(host).is_loopback)
        options = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none", server_header=False)
        thread = threading.Thread(target=uvicorn.Server(options).run, args=([self.listener],), daemon=True)
        thread.start()
        return thread
