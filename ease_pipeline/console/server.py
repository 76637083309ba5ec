"""This module serves the console. Its pages show personal data, so each request must pass `Guard`."""

import ipaddress
import secrets
import socket
import threading
from dataclasses import dataclass
from pathlib import Path

from ease_pipeline.console.guard import ENTRANCE, USER, Guard
from ease_pipeline.console.routes import make_app
from ease_pipeline.console.site import SiteKeeper
from ease_pipeline.core.listening import listen, root_of, serve_in_thread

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
        return cls(config, listen("The console", host, port), secrets.token_urlsafe(TOKEN_BYTES))

    @property
    def address(self) -> str:
        """Give the address to open. The token is its password, a part that is in no request line and no Referer."""
        return f"http://{USER}:{self.token}@{root_of(self.listener)}{ENTRANCE}"

    def start(self) -> threading.Thread:
        """Serve in a thread, so that signals stay with the command."""
        host, *_ = self.listener.getsockname()
        pages = make_app(SiteKeeper(self.config))
        app = Guard(pages, token=self.token, is_loopback=ipaddress.ip_address(host).is_loopback)
        return serve_in_thread(app, self.listener)
