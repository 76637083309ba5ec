"""An address says where a database is. The password stays inside it, and nothing prints it."""

import logging
import os
import re
import ssl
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
HOST = r"(?:\[[^\]]*\]|[^@/?:,\[]*)(?::\d*)?"
WELL_FORMED = rf"(?:[^@/?]*@)?{HOST}(?:,{HOST})*(?:/[^@?]*)?"  # This matches a login, hosts and a database.
SERVICE_FOLDERS = (
    "/etc/postgresql-common",
    "/etc/sysconfig/pgsql",
    "/etc/postgresql",
    "/usr/local/etc/postgresql",
    "/etc",
)
PLACE = {"host": "PGHOST", "hostaddr": "PGHOSTADDR", "port": "PGPORT", "dbname": "PGDATABASE", "service": "PGSERVICE"}


def _libpq_spelling(url: str) -> str:
    """Drop a driver's name, and escape a password that was pasted in as it is, wherever it stands."""
    match = re.fullmatch(r"postgres(?:ql)?(?:\+\w+)?://(.*)", url, re.IGNORECASE | re.DOTALL)
    if not match:
        return url
    keywords = "|".join(option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults())
    rest = match[1]
    query = re.fullmatch(f"{WELL_FORMED}(\\?\\w+=.*)", rest, re.DOTALL) or re.search(
        rf"(\?(?:\w+=[^?&]*&)*(?:{keywords})=.*)", rest, re.DOTALL
    )
    login, at, place = (rest[: query.start(1)] if query else rest).rpartition("@")
    login = ":".join(quote(unquote(part), safe="") for part in login.split(":", 1))
    return f"postgresql://{login}{at}{place}{query[1].replace('@', '%40') if query else ''}"


def _use_system_files() -> None:
    """Point the drivers at the system's service file and certificates.

    Each brings its own libpq and OpenSSL, built to look in places where psql's would not.
    """
    if folder := next((path for path in SERVICE_FOLDERS if Path(path, "pg_service.conf").is_file()), None):
        os.environ.setdefault("PGSYSCONFDIR", folder)
    trusted = ssl.get_default_verify_paths()
    for variable, place in ((trusted.openssl_cafile_env, trusted.cafile), (trusted.openssl_capath_env, trusted.capath)):
        if place:
            os.environ.setdefault(variable, place)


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

    @property
    def place(self) -> list[str | None]:
        """Give the database as it is named, whoever logs in."""
        return [self.parameters.get(key) or os.environ.get(variable) for key, variable in PLACE.items()]

    def __str__(self) -> str:
        if "service" in self.parameters:
            return f"the service {self.parameters['service']}"
        user, host, port, name = (self.parameters.get(key, "") for key in ("user", "host", "port", "dbname"))
        return f"{user and user + '@'}{host or 'localhost'}{port and ':' + port}/{name}"


@cache
def _announce(folder: Path) -> None:
    """Say, once in a process, that the embedded Postgres is used."""
    log.info("%s is not set: using the embedded Postgres in %s.", DATABASE_VARIABLE, folder)


@dataclass(frozen=True)
class Addresses:
    ours: Address
    source: Address  # where all of the user's own SQL runs

    @classmethod
    def from_environment(cls, home: Path) -> Self:
        _use_system_files()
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
