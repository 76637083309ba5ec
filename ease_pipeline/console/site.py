"""This module holds what outlasts a page: the settings, and the connections that they lead to."""

import threading
from dataclasses import dataclass, replace
from pathlib import Path

from ease_pipeline.client import Client
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings import Settings
from ease_pipeline.core.settings_file import load_settings, read_text
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.connections import Connections
from ease_pipeline.publishing.names import NameSource

STATEMENT_SECONDS = 20  # No statement may hold a page up for longer.
SOURCE_CONNECTIONS = 2


@dataclass(frozen=True, kw_only=True)
class Site:
    """A site is all that the pages need under one text of the settings.

    Attributes:
        client: It reads our schema.
        names: It reads the items' names and pictures from the source, over `source_connections`.
        fault: The message on a mistake that the file has by now. The settings are then its last good ones.
    """

    settings: Settings
    addresses: Addresses
    client: Client
    source_connections: Connections
    names: NameSource
    fault: str = ""

    @classmethod
    def open(cls, settings: Settings, addresses: Addresses) -> "Site":
        source_connections = Connections(addresses.source, lasting=SOURCE_CONNECTIONS)
        return cls(
            settings=settings,
            addresses=addresses,
            client=Client(addresses.ours, settings.publish.schema_name, statement_seconds=STATEMENT_SECONDS),
            source_connections=source_connections,
            names=NameSource(addresses.source, settings, source_connections),
        )

    def close(self) -> None:
        self.client.close()
        self.source_connections.close()


class SiteKeeper:
    """This keeps one site for as long as the settings file stays as it is. Threads may share it."""

    def __init__(self, config: Path) -> None:
        self._config = config
        self._lock = threading.Lock()
        self._site: Site | None = None
        self._text = ""  # The site's settings were read from this.

    def current(self) -> Site:
        """Give the site for the settings as they are now, so that an edit shows on the next page."""
        with self._lock:
            site = self._site
            try:
                # The text is compared, since a file's time can stay the same over an edit.
                text = read_text(self._config)
                if site and text == self._text:
                    return site
                settings = load_settings(self._config)
            except UsageError as error:
                if site is None:
                    raise
                return replace(site, fault=str(error))
            # Finding the addresses starts the embedded Postgres, which somebody may have stopped on purpose.
            is_same_store = site is not None and site.settings.home == settings.home
            addresses = site.addresses if site and is_same_store else Addresses.from_environment(settings.home)
            self.close()
            self._site = Site.open(settings, addresses)
            self._text = text
            return self._site

    def close(self) -> None:
        if self._site:
            self._site.close()
