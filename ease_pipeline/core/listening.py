"""This module takes the port of a web server before that starts, so that a taken one is a plain error."""

import socket
import threading

import uvicorn
from starlette.types import ASGIApp

from ease_pipeline.core.errors import UsageError

LOOPBACK = "127.0.0.1"
ANY_FREE_PORT = 0
BACKLOG = 2048  # This many connections may wait to be accepted, as with uvicorn's own sockets.


def listen(server: str, host: str, port: int) -> socket.socket:
    """Open a listening socket. `server` is what the error calls it, such as "The console"."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise UsageError(f"{server} cannot listen on {host}:{port}: {error.strerror}.\nChoose another port.") from None


def root_of(listener: socket.socket) -> str:
    """Give the host and the port under which this machine reaches a socket."""
    host, port, *_ = listener.getsockname()
    if listener.family == socket.AF_INET6:
        return f"[{'::1' if host == '::' else host}]:{port}"
    return f"{LOOPBACK if host == '0.0.0.0' else host}:{port}"


def serve_in_thread(app: ASGIApp, listener: socket.socket) -> threading.Thread:
    """Serve pages until the process ends. Signals stay with the command."""
    options = uvicorn.Config(
        app, http="h11", ws="none", lifespan="off", log_config=None, access_log=False, server_header=False
    )
    thread = threading.Thread(target=uvicorn.Server(options).run, args=([listener],), daemon=True)
    thread.start()
    return thread
