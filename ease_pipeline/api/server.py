"""This module runs the API in uvicorn, until a signal stops it."""

import logging
import os
import socket
from collections.abc import Callable

import uvicorn

from ease_pipeline.api.app import make_app
from ease_pipeline.api.callers import KEY_VARIABLE, Keys
from ease_pipeline.api.limits import BODY_SECONDS
from ease_pipeline.core.errors import TransientError, UsageError
from ease_pipeline.core.settings import Settings
from ease_pipeline.postgres.address import DATABASE_VARIABLE, REPLICA_VARIABLE, Address, Addresses
from ease_pipeline.postgres.connections import connect
from ease_pipeline.postgres.queries import query

log = logging.getLogger(__name__)

IDLE_SECONDS = 75  # Proxies usually close an idle connection after 60. If we were first, they would answer 502.


def _check_login(address: Address, schema: str) -> None:
    """Let a wrong URL or password fail now. A server that is away may come back, so that does not."""
    try:
        with connect(address, autocommit=True) as connection:
            owns_schema = connection.execute(query("has_rights_of_owner"), [schema]).fetchone() == (True,)
    except TransientError:
        return
    if owns_schema and not address.parameters.get("host", "").startswith("/"):
        log.warning(
            "The role in %s can change all of the schema %s. Before the API faces the internet, give it a role of "
            "its own, as docs/http.md shows.",
            address.variable,
            schema,
        )


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, when_ready: Callable[[], None]) -> None:
        super().__init__(config)
        self._when_ready = when_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self._when_ready()


def serve(settings: Settings, listener: socket.socket, when_ready: Callable[[], None]) -> None:
    """Serve on that socket. After SIGTERM or Ctrl-C, the calls that have begun are finished first."""
    keys = Keys.from_environment()
    api = settings.api
    schema = settings.publish.schema_name
    # On a host of its own, a new embedded Postgres would only hide that the variable was forgotten.
    if not os.environ.get(DATABASE_VARIABLE) and not (settings.home / "postgres").exists():
        raise UsageError(f"{DATABASE_VARIABLE} is not set.\nSet it to the database that the lists are published in.")
    primary = Addresses.from_environment(settings.home).ours
    _check_login(primary, schema)
    replica = primary
    if url := os.environ.get(REPLICA_VARIABLE):
        replica = Address.parse(url, REPLICA_VARIABLE)
        _check_login(replica, schema)
    if not keys.values:
        log.info("%s is not set, so no call may name a user.", KEY_VARIABLE)
    # Each malformed request would get a line.
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    options = uvicorn.Config(
        make_app(api, schema, keys, primary=primary, replica=replica),
        loop="uvloop",
        http="h11",  # httptools is quicker, but takes headers of any size.
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=bool(api.proxies),
        forwarded_allow_ips=api.proxies,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=BODY_SECONDS,
    )
    _Server(options, when_ready).run([listener])
