"""This Prefect server ends when its standard input does, and so cannot outlive whoever started it."""

import os
import signal
import socket
import sys
import threading
import time

from ease_pipeline.core.imports import quick_imports
from ease_pipeline.flows.server.origins import VARIABLE, OwnPagesOnly

GRACE_SECONDS = 4


def _exit_with_parent() -> None:
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)  # An orderly stop saves the last task runs.
    time.sleep(GRACE_SECONDS)
    os._exit(0)


def main(descriptor: int, host: str, *, with_ui: bool) -> None:
    """Serve on a socket that the parent has opened, and whose file descriptor it has passed on."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    origins = os.environ.setdefault(VARIABLE, "")  # Without the variable, Prefect would allow every origin.
    listed = [origin.strip() for origin in origins.split(",") if origin.strip()]
    with quick_imports():
        import uvicorn
        from prefect.server.api.server import create_app

        from ease_pipeline.flows.server.database import configure_database

        configure_database(is_short_lived=not with_ui)
        app = OwnPagesOnly(create_app(ephemeral=not with_ui, final=True), host, listed)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    server.run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    descriptor, kind, host = sys.argv[1:]
    main(int(descriptor), host, with_ui=kind == "ui")
