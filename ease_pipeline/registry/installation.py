"""An installation is one schema with everything that belongs to it, as the holder of its lock sees it."""

from dataclasses import dataclass, replace
from typing import Self

from ease_pipeline.core.settings import Settings
from ease_pipeline.data.source.spellings import Comparisons
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.data.streams.store import Erased, Streams
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.lock import RunLock
from ease_pipeline.registry.artifact_store import ArtifactStore
from ease_pipeline.registry.saved_sql import SavedSql
from ease_pipeline.registry.versions import Registry


@dataclass(frozen=True)
class Installation:
    """This joins a schema's settings, connections and registry, and leads to its files.

    Attributes:
        registry: The registry as it was last read. So a step that changes it returns a reloaded copy.
    """

    settings: Settings
    addresses: Addresses
    lock: RunLock
    registry: Registry

    def reloaded(self) -> Self:
        with self.lock.transaction() as transaction:
            return self.reloaded_in(transaction)

    def reloaded_in(self, transaction: Transaction) -> Self:
        return replace(self, registry=Registry.read(transaction, self.database).of_variant(self.registry.variant))

    @property
    def database(self) -> Database:
        return self.lock.database

    @property
    def store(self) -> InteractionStore:
        return InteractionStore(self.settings.cache_place(self.registry.identity))

    @property
    def streams(self) -> Streams:
        return Streams(self.settings.cache_place(self.registry.identity))

    @property
    def erased(self) -> Erased:
        return Erased(self.registry.erased, self.registry.erased_visitors, self.comparisons.user.erased)

    @property
    def reports_place(self) -> str:
        return self.settings.reports_place(self.registry.identity)

    @property
    def comparisons(self) -> Comparisons:
        return Comparisons.from_templates(self.addresses.source, self.registry.comparisons)

    @property
    def artifacts(self) -> ArtifactStore:
        return ArtifactStore(self.settings, self.registry)

    @property
    def saved_sql(self) -> SavedSql:
        return SavedSql(self.settings, self.registry)
