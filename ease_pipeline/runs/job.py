"""What every step of one command is given: the settings, the databases, the lock and the registry."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from ease_pipeline.core.errors import EaseError, RejectedError, describe_failure
from ease_pipeline.core.redaction import redacted_message, redacted_settings
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.source.spellings import Comparisons
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.gate.check import Check
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.lock import RunLock, run_lock
from ease_pipeline.postgres.migrations import is_installed, migrate
from ease_pipeline.publishing.grants import close_functions
from ease_pipeline.registry.artifact_store import ArtifactStore
from ease_pipeline.registry.erasures import erased_elsewhere
from ease_pipeline.registry.home import settle_in
from ease_pipeline.registry.versions import Registry, Version, read_checks
from ease_pipeline.runs.holding import held_settings
from ease_pipeline.runs.runner import Cost, Runner

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    command: str
    settings: Settings
    addresses: Addresses
    lock: RunLock
    registry: Registry  # as it was last read: a step that changes it returns a new job
    waiting: str = ""  # says which edits of the settings a hold keeps back

    def reloaded(self) -> Self:
        with self.lock.transaction() as transaction:
            return replace(self, registry=Registry.read(transaction, self.database.schema))

    @property
    def database(self) -> Database:
        return self.lock.database

    @property
    def store(self) -> InteractionStore:
        return InteractionStore(self.settings.cache_place + self.registry.folder_suffix)

    @property
    def reports_place(self) -> str:
        return self.settings.reports_place + self.registry.folder_suffix

    @property
    def comparisons(self) -> Comparisons:
        return Comparisons.from_templates(self.addresses.source, self.registry.comparisons)

    @property
    def recorded_settings(self) -> dict[str, Any]:
        return redacted_settings(self.settings.as_json(), self.registry.erased)

    @property
    def artifacts(self) -> ArtifactStore:
        return ArtifactStore(self.settings, self.registry)

    def checks_of(self, version: Version) -> list[Check]:
        with self.database.transaction() as transaction:
            return read_checks(transaction, version.version)

    def record(self, transaction: Transaction, status: str, version: int | None, detail: str, cost: Cost) -> int:
        """Adds a line to the run history, and returns its number."""
        facts = {"command": self.command, "status": status, "version": version, "detail": detail}
        return int(transaction.value("record_run", **facts, rows_read=cost.rows_read, seconds=dict(cost.seconds)))


def _first_look(lock: RunLock, settings: Settings) -> Registry:
    """Before any file is touched, since the schema may be a copy."""
    schema = lock.database.schema
    with lock.transaction() as transaction:
        if not is_installed(transaction, schema):
            return Registry(schema, erased=erased_elsewhere(transaction, settings.source))
        is_new_copy = settle_in(transaction, lock.database.address)
        close_functions(transaction, schema, is_new_copy)
        registry = Registry.read(transaction, schema)
    if registry.inherited and not all(map(ArtifactStore(settings, registry).owns, registry.kept)):
        log.warning(
            "This database is a copy or a restore. It reads the original's artifacts, and keeps its own apart. "
            "If the original is gone for good, run `ease adopt`."
        )
    return registry


@contextmanager
def open_job(command: str, settings: Settings, patience: float = 0) -> Iterator[tuple[Job, Runner]]:
    """Holds the schema's lock, and leaves a line in the run history if the work fails."""
    addresses, schema = Addresses.from_environment(settings.home), settings.publish.schema_name
    with run_lock(Database(addresses.ours, schema), patience) as lock:
        migrate(lock)
        job, runner = Job(command, settings, addresses, lock, _first_look(lock, settings)), Runner()
        if command == "run" and job.registry.is_held:
            held, waiting = held_settings(settings, job.registry.require_live())
            job = replace(job, settings=held, waiting=waiting)
            if waiting:
                log.warning("%s", waiting)
        try:
            with runner.resources:
                yield job, runner
        except BaseException as error:
            if not runner.outcome and not isinstance(error, RejectedError):
                with suppress(EaseError), job.database.transaction() as transaction:
                    if is_installed(transaction, schema):
                        detail = redacted_message(describe_failure(error), Registry.read(transaction, schema).erased)
                        job.record(transaction, "failed", None, detail, runner.cost)
            raise


@contextmanager
def inspecting(settings: Settings) -> Iterator[tuple[Transaction, Registry]]:
    """For commands that only look. They work during a run, and read an older release's schema as it is."""
    address = Addresses.from_environment(settings.home).ours
    with Database(address, settings.publish.schema_name).transaction() as transaction:
        yield transaction, Registry.read(transaction, settings.publish.schema_name)
