"""Where a database is. The password stays in here: nothing prints it."""

import logging
import os
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from ease_pipeline.core.errors import UsageError
from ease_pipeline.postgres.embedded.server import EmbeddedServer

log = logging.getLogger(__name__)

DATABASE_VARIABLE = "EASE_DATABASE_URL"
SOURCE_VARIABLE = "EASE_SOURCE_URL"
# Keepalives notice a peer that vanished, which would otherwise hang a run for hours.
DEFAULTS = {
    "connect_timeout": "15",
    "application_name": "ease-pipeline",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "6",
}


def _libpq_spelling(url: str) -> str:
    """Drop a driver's name, and escape a password that was pasted in as it is."""
    match = re.fullmatch(r"postgres(?:ql)?(?:\+\w+)?://(.*)", url, re.IGNORECASE | re.DOTALL)
    if not match:
        return url
    query = re.search(r"\?(?:host|port|user|password|dbname|options|application_name|ssl\w+)=.*", match[1])
    before_query = match[1][: query.start()] if query else match[1]
    login, at, place = before_query.rpartition("@")
    login = ":".join(quote(unquote(part), safe="") for part in login.split(":", 1))
    return f"postgresql://{login}{at}{place}{query[0] if query else ''}"


@dataclass(frozen=True)
class Address:
    variable: str
    parameters: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, url: str, variable: str) -> Self:
        try:
            parameters = {key: str(value) for key, value in conninfo_to_dict(_libpq_spelling(url.strip())).items()}
        except (psycopg.Error, UnicodeError):
            parameters = None  # libpq's message quotes the URL, password and all
        if parameters is None or not re.fullmatch(r"[\d,]*", parameters.get("port", "")):
            raise UsageError(
                f"{variable} is not a Postgres URL.\nWrite it as postgresql://user:password@host:5432/database."
            )
        return cls(variable, parameters)

    @property
    def conninfo(self) -> str:
        return make_conninfo("", **(DEFAULTS | self.parameters | {"client_encoding": "UTF8"}))

    def __str__(self) -> str:
        user, host, port, name = (self.parameters.get(key, "") for key in ("user", "host", "port", "dbname"))
        return f"{user and user + '@'}{host or 'localhost'}{port and ':' + port}/{name}"


@cache
def _announce(folder: Path) -> None:
    """Once in a process."""
    log.info("%s is not set: using the embedded Postgres in %s.", DATABASE_VARIABLE, folder)


@dataclass(frozen=True)
class Addresses:
    ours: Address
    source: Address  # where all of the user's own SQL runs

    @classmethod
    def from_environment(cls, home: Path) -> Self:
        url, source_url = os.environ.get(DATABASE_VARIABLE), os.environ.get(SOURCE_VARIABLE)
        if source_url and not url:
            raise UsageError(
                f"{SOURCE_VARIABLE} is set, but {DATABASE_VARIABLE} is not.\n"
                f"Set {DATABASE_VARIABLE} to the database that the lists are published in."
            )
        if not url:
            server = EmbeddedServer(home / "postgres")
            url = server.start()
            _announce(server.folder)
        ours = Address.parse(url, DATABASE_VARIABLE)
        return cls(ours, Address.parse(source_url, SOURCE_VARIABLE) if source_url else ours)
