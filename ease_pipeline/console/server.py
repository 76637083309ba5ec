"""This module serves the console. Its pages show personal data, so each request must pass `Guard`."""

import ipaddress
import secrets
import socket
import threading
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import uvicorn
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp

from ease_pipeline.console.routes import make_app
from ease_pipeline.core.errors import UsageError

LOOPBACK = "127.0.0.1"
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}
POLICY = "default-src 'none'; style-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"


def _is_ours(host: str, is_loopback: bool) -> bool:
    """Anybody can point a name of their own at this machine, so only an address or `localhost` will do."""
    name = host.rpartition(":")[0] if ":" in host.rpartition("]")[2] else host
    try:
        return ipaddress.ip_address(name.strip("[]")).is_loopback or not is_loopback
    except ValueError:
        return name.lower() == "localhost"


class Guard(BaseHTTPMiddleware):
    def __init__(self, app: ASGIApp, token: str, port: int, is_loopback: bool) -> None:
        super().__init__(app)
        self._token, self._cookie, self._is_loopback = token, f"ease-console-{port}", is_loopback

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), self._token.encode())

    async def _answer(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        if not _is_ours(request.headers.get("host", ""), self._is_loopback):
            return PlainTextResponse("The console answers only as localhost, or under its own address.", 403)
        if self._is_token(request.query_params.get("token")):
            # The token moves into a cookie, so that it stays out of the address bar and of shared links.
            query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
            response = RedirectResponse("/" + request.url.path.lstrip("/\\") + (query and f"?{query}"), 303)
            response.set_cookie(self._cookie, self._token, httponly=True, samesite="lax")
            return response
        if not self._is_token(request.cookies.get(self._cookie)):
            return PlainTextResponse("Open the whole address that `ease console` or `ease serve` gave you.", 401)
        return await call_next(request)

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = await self._answer(request, call_next)
        # Only a page that shows a shop's pictures may load any.
        images = "; img-src https: http: data:" if getattr(request.state, "has_images", False) else ""
        response.headers.update(HEADERS | {"Content-Security-Policy": POLICY + images})
        return response


@dataclass(frozen=True)
class Console:
    config: Path
    listener: socket.socket
    token: str

    @classmethod
    def listening(cls, config: Path, host: str, port: int) -> "Console":
        try:
            return cls(config, socket.create_server((host, port)), secrets.token_urlsafe(24))
        except OSError as error:
            raise UsageError(
                f"The console cannot listen on {host}:{port}: {error.strerror}.\nChoose another port."
            ) from None

    @property
    def address(self) -> str:
        host, port = self.listener.getsockname()
        return f"http://{LOOPBACK if ipaddress.ip_address(host).is_unspecified else host}:{port}/?token={self.token}"

    def start(self) -> threading.Thread:
        """Serve in a thread, so that signals stay with the command."""
        host, port = self.listener.getsockname()
        app = Guard(make_app(self.config), self.token, port, ipaddress.ip_address(host).is_loopback)
        options = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none", server_header=False)
        thread = threading.Thread(target=uvicorn.Server(options).run, args=([self.listener],), daemon=True)
        thread.start()
        return thread
