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
REPLICA_VARIABLE = "EASE_REPLICA_URL"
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
# These parameters say which database is meant. libpq takes each from its variable, if the URL lacks it.
PLACE = {"host": "PGHOST", "hostaddr": "PGHOSTADDR", "port": "PGPORT", "dbname": "PGDATABASE", "service": "PGSERVICE"}


def _start_of_query(text: str) -> int:
    """Find where the parameters start in a URL without its scheme, or give its length if it has none.

    A pasted password may hold a question mark too. So unless all before it is well formed, only one that leads to a
    keyword of libpq counts.
    """
    keywords = "|".join(option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults())
    found = re.fullmatch(rf"{WELL_FORMED}(\?\w+=.*)", text, re.DOTALL)
    if not found:
        found = re.search(rf"(\?(?:\w+=[^?&]*&)*(?:{keywords})=.*)", text, re.DOTALL)
    return found.start(1) if found else len(text)


def _libpq_spelling(url: str) -> str:
    """Drop a driver's name, and escape a password that was pasted in as it is, wherever it stands."""
    match = re.fullmatch(r"postgres(?:ql)?(?:\+\w+)?://(.*)", url, re.IGNORECASE | re.DOTALL)
    if not match:
        return url
    rest = match[1]
    start = _start_of_query(rest)
    login, at, place = rest[:start].rpartition("@")
    login = ":".join(quote(unquote(part), safe="") for part in login.split(":", 1))
    query = rest[start:].replace("@", "%40")
    return f"postgresql://{login}{at}{place}{query}"


def _use_system_files() -> None:
    """Point the drivers at the system's service file and certificates.

    Each brings its own libpq and OpenSSL, built to look in places where psql's would not.
    """
    for folder in SERVICE_FOLDERS:
        if Path(folder, "pg_service.conf").is_file():
            os.environ.setdefault("PGSYSCONFDIR", folder)
            break
    trusted = ssl.get_default_verify_paths()
    if trusted.cafile:
        os.environ.setdefault(trusted.openssl_cafile_env, trusted.cafile)
    if trusted.capath:
        os.environ.setdefault(trusted.openssl_capath_env, trusted.capath)


@dataclass(frozen=True)
class Address:
    """An address names a database and a login.

    Attributes:
        variable: The environment variable that it came from, which messages tell people to correct.
        parameters: libpq's keywords with their values.
    """

    variable: str
    parameters: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, url: str, variable: str) -> Self:
        """Read a URL, or a string of libpq's keywords, that came from the environment variable of that name."""
        try:
            parameters = {key: str(value) for key, value in conninfo_to_dict(_libpq_spelling(url.strip())).items()}
        except (psycopg.Error, UnicodeError):
            parameters = None  # libpq's own message would show the URL with its password.
        if parameters is None or not re.fullmatch(r"[\d,]*", parameters.get("port", "")):
            raise UsageError(
                f"{variable} is not a Postgres URL.\nWrite it as postgresql://user:password@host:5432/database."
            )
        return cls(variable, parameters)

    @property
    def conninfo(self) -> str:
        """Give the string that a driver connects with. It holds the password."""
        return make_conninfo("", **(DEFAULTS | self.parameters | {"client_encoding": "UTF8"}))

    @property
    def place(self) -> list[str | None]:
        """Give the database as it is named, whoever logs in."""
        return [self.parameters.get(key) or os.environ.get(variable) for key, variable in PLACE.items()]

    def __str__(self) -> str:
        if "service" in self.parameters:
            return f"the service {self.parameters['service']}"
        text = self.parameters.get("host") or "localhost"
        if user := self.parameters.get("user"):
            text = f"{user}@{text}"
        if port := self.parameters.get("port"):
            text = f"{text}:{port}"
        return f"{text}/{self.parameters.get('dbname', '')}"


@cache
def _announce(folder: Path) -> None:
    """Say, once in a process, that the embedded Postgres is used."""
    log.info("%s is not set: using the embedded Postgres in %s.", DATABASE_VARIABLE, folder)


@dataclass(frozen=True)
class Addresses:
    """These are the two databases, which are often the same.

    Attributes:
        ours: It holds our schema.
        source: All of the user's own SQL runs there.
    """

    ours: Address
    source: Address

    @classmethod
    def from_environment(cls, home: Path) -> Self:
        """Read the addresses. If none is set, start the embedded Postgres in the folder `home`."""
        _use_system_files()
        url = os.environ.get(DATABASE_VARIABLE)
        source_url = os.environ.get(SOURCE_VARIABLE)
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
        source = Address.parse(source_url, SOURCE_VARIABLE) if source_url else ours
        return cls(ours, source)
