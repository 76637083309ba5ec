"""This module serves the console. Its pages show personal data, so each request must pass `Guard`."""

import ipaddress
import secrets
import socket
import threading
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from ease_pipeline.console.guard import ENTRANCE, USER, Guard
from ease_pipeline.console.routes import make_app
from ease_pipeline.console.site import SiteKeeper
from ease_pipeline.core.errors import UsageError

LOOPBACK = "127.0.0.1"
TOKEN_BYTES = 24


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
        """Give the address to open. The token is its password, a part that is in no request line and no Referer."""
        host, port = self.listener.getsockname()
        if ipaddress.ip_address(host).is_unspecified:
            host = LOOPBACK
        return f"http://{USER}:{self.token}@{host}:{port}{ENTRANCE}"

    def start(self) -> threading.Thread:
        """Serve in a thread, so that signals stay with the command."""
        host, _ = self.listener.getsockname()
        pages = make_app(SiteKeeper(self.config))
        app = Guard(pages, token=self.token, is_loopback=ipaddress.ip_address(host).is_loopback)
        options = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none", server_header=False)
        thread = threading.Thread(target=uvicorn.Server(options).run, args=([self.listener],), daemon=True)
        thread.start()
        return thread
