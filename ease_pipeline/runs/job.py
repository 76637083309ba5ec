"""What every step of one command is given: the settings, the databases, the lock and the registry."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Self

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.errors import (
    DiskFullError,
    EaseError,
    OldSchemaError,
    RejectedError,
    StorageError,
    describe_failure,
)
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.source.spellings import Comparisons
from ease_pipeline.data.store.segments import InteractionStore
from ease_pipeline.gate.check import Check
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.lock import RunLock, run_lock
from ease_pipeline.postgres.migrations import is_installed
from ease_pipeline.postgres.privileges import revoke_default_grants
from ease_pipeline.publishing.switch import give_back_room
from ease_pipeline.registry.artifact_store import ArtifactStore
from ease_pipeline.registry.erasures import erasures_by_schema
from ease_pipeline.registry.home import move_out, settle_in
from ease_pipeline.registry.saved_sql import SavedSql
from ease_pipeline.registry.versions import Registry, Version, read_checks
from ease_pipeline.runs.holding import held_settings
from ease_pipeline.runs.runner import Cost, Runner
from ease_pipeline.upgrade.steps import finish_upgrade, upgrade_schema

log = logging.getLogger(__name__)

# These work when the store is out of reach, as they must in an emergency.
NEED_NO_FILES = ("rollback", "promote", "pin", "unpin")


@dataclass(frozen=True)
class Job:
    command: str
    settings: Settings
    addresses: Addresses
    lock: RunLock
    registry: Registry  # as it was last read: a step that changes it returns a new job
    waiting: str = ""  # says what a hold keeps back

    def reloaded(self) -> Self:
        with self.lock.transaction() as transaction:
            return replace(self, registry=Registry.read(transaction, self.database))

    @property
    def database(self) -> Database:
        return self.lock.database

    @property
    def store(self) -> InteractionStore:
        return InteractionStore(self.settings.cache_place(self.registry.identity))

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

    def checks_of(self, version: Version) -> list[Check]:
        with self.database.transaction() as transaction:
            return read_checks(transaction, version.version)

    def record(self, transaction: Transaction, status: str, version: int | None, detail: str, cost: Cost) -> int:
        """Adds a line to the run history, and returns its number."""
        facts = {"command": self.command, "status": status, "version": version, "detail": detail}
        return int(transaction.value("record_run", **facts, rows_read=cost.rows_read, seconds=dict(cost.seconds)))


def _read_registry(lock: RunLock, settings: Settings) -> Registry:
    """This comes before any file is touched, since the schema may be a copy."""
    database = lock.database
    with lock.transaction() as transaction:
        if is_installed(transaction, database.schema):
            revoke_default_grants(transaction, database.schema, is_new_here=settle_in(transaction, database))
            return Registry.read(transaction, database)
        erasures = erasures_by_schema(transaction, settings.source)
        for schema in filter(erasures.get, erasures):
            log.info("The schema %s has the same source, so the users that it erased stay out of this one.", schema)
        return replace(Registry.read(transaction, database), erased=frozenset().union(*erasures.values()))


def claim_folders(job: Job) -> Job:
    """Make sure that no other database writes in our folders. If one does, leave them to it."""
    with job.lock.transaction() as transaction:
        unknown = job.artifacts.unknown(transaction)
        if transaction.rows("home")[0]["may_clear_folders"]:
            for artifact in unknown:
                artifact.remove()
            transaction.run("mark_folders_cleared")
        elif unknown:
            log.warning("%s was not written by this database as it is now.", unknown[0].folder.place)
            move_out(transaction)
    return job.reloaded() if unknown else job


def _with_files(job: Job) -> Job:
    with suppress(StorageError):  # The step that needs the artifacts says so. An erasure must reach the lists first.
        job = claim_folders(job)
    finish_upgrade(job.lock, job.settings, job.addresses, job.registry)
    artifacts = job.artifacts
    if job.registry.inherited and not all(artifacts.owns(artifacts.open(version)) for version in job.registry.kept):
        log.warning(
            "This database may be a copy or a restore, so it only reads the earlier artifacts and keeps its own apart. "
            "If no other database uses them any more, run `ease adopt`."
        )
    return job


def _under_hold(job: Job) -> Job:
    live = job.registry.require_live()
    settings, waiting = held_settings(job.settings, job.saved_sql.settings_of(live), live.version)
    if waiting:
        log.warning("%s", waiting)
    return replace(job, settings=settings, waiting=waiting)


def _record_failure(job: Job, error: BaseException, cost: Cost) -> None:
    with suppress(EaseError):
        with job.database.transaction() as transaction:
            registry = Registry.read(transaction, job.database)
        if not registry.is_installed:
            return
        if isinstance(error, DiskFullError):
            if len(registry.kept) > 1 and job.settings.store.keep > 1:
                error.args = (f"{error} Or lower store.keep: the next run removes old versions before it writes.",)
            give_back_room(job.lock, registry)
        with job.database.transaction() as transaction:
            job.record(transaction, "failed", None, redacted_message(describe_failure(error), registry.erased), cost)


@contextmanager
def open_job(command: str, settings: Settings, patience: float = 0) -> Iterator[tuple[Job, Runner]]:
    """Holds the schema's lock, and leaves a line in the run history if the work fails."""
    addresses, schema = Addresses.from_environment(settings.home), settings.publish.schema_name
    with run_lock(Database(addresses.ours, schema), patience) as lock:
        upgrade_schema(lock, settings)
        job, runner = Job(command, settings, addresses, lock, _read_registry(lock, settings)), Runner()
        try:
            if job.registry.is_installed and command not in NEED_NO_FILES:
                job = _with_files(job)
            if command == "run" and job.registry.is_held:
                job = _under_hold(job)
            with runner.resources:
                yield job, runner
        except BaseException as error:
            if not runner.outcome and not isinstance(error, RejectedError):
                _record_failure(job, error, runner.cost)
            raise


@contextmanager
def inspecting(settings: Settings) -> Iterator[tuple[Transaction, Registry]]:
    """For commands that only look. They take no lock, and so work during a run."""
    database = Database(Addresses.from_environment(settings.home).ours, settings.publish.schema_name)
    with database.transaction() as transaction:
        yield transaction, Registry.read(transaction, database)


def upgrade_if_needed(settings: Settings) -> None:
    """For a command that goes on to look. It takes the lock only if there is something to convert."""
    try:
        with inspecting(settings):
            return
    except OldSchemaError:
        with open_job("upgrade", settings, parse_duration(settings.schedule.max_wait)):
            return
