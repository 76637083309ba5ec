"""The guard stands before every page of the console.

The token is the password of HTTP's Basic scheme, which a browser keeps for one origin: a scheme, a host and a port.
A cookie would not do, whatever it held, since a browser sends a host's cookies to all of its ports.
"""

import base64
import ipaddress
import secrets
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp

USER = "ease"
ENTRANCE = "/enter"
HEADERS = {
    "Cache-Control": "no-store",
    # Some hosts of pictures want a Referer. The origin alone names no customer and no search.
    "Referrer-Policy": "strict-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    # A host of pictures gets no login of the browser's, and so cannot make it ask for one over our page.
    "Cross-Origin-Embedder-Policy": "credentialless",
}
POLICY = "default-src 'none'; style-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
IMAGES_POLICY = "img-src https: http: data:"
CHALLENGE = {"WWW-Authenticate": 'Basic realm="ease console"'}
HOW_TO_ENTER = (
    "Open the whole address that `ease console` or `ease serve` gave you. Each start makes a new one.\n"
    f'If the browser asks, the user is {USER}, and the password is what stands there between "{USER}:" and "@".'
)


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


def _is_hidden_request(headers: Headers) -> bool:
    """Say whether a page from elsewhere asks unseen, as with a picture or a frame. A link opens a whole page."""
    is_from_elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return is_from_elsewhere and headers.get("sec-fetch-dest") != "document"


class Guard(BaseHTTPMiddleware):
    """The guard lets in only who has the token, and tells the browser what a page may do.

    Args:
        is_loopback: Whether the console listens only on loopback. It then answers under no other address.
    """

    def __init__(self, app: ASGIApp, *, token: str, is_loopback: bool) -> None:
        super().__init__(app)
        self._login = base64.b64encode(f"{USER}:{token}".encode())
        self._is_loopback = is_loopback

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, login = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "basic" and secrets.compare_digest(login.encode(), self._login)

    async def _answer(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        host = request.headers.get("host", "")
        if not _is_ours(host, is_loopback=self._is_loopback):
            refusal = "The console answers only as localhost, or under its own address."
            return PlainTextResponse(refusal, HTTPStatus.FORBIDDEN)
        if _is_hidden_request(request.headers):
            return PlainTextResponse("Another site may only link to the console.", HTTPStatus.FORBIDDEN)
        if not self._has_token(request.headers):
            return PlainTextResponse(HOW_TO_ENTER, HTTPStatus.UNAUTHORIZED, CHALLENGE)
        if request.url.path == ENTRANCE:
            # With a path alone, the browser would keep the token in the address and in every link of the page.
            return RedirectResponse(f"//{host}/", HTTPStatus.SEE_OTHER)
        return await call_next(request)

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = await self._answer(request, call_next)
        # Only a page that shows a shop's pictures may load any.
        has_images = getattr(request.state, "has_images", False)
        policy = f"{POLICY}; {IMAGES_POLICY}" if has_images else POLICY
        response.headers.update(HEADERS | {"Content-Security-Policy": policy})
        return response
