"""Opening a command's job takes the lock, upgrades the schema, and finds out which files and settings apply."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.errors import (
    DiskFullError,
    EaseError,
    OldSchemaError,
    RejectedError,
    StorageError,
    UsageError,
    describe_failure,
)
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.core.settings import Settings
from ease_pipeline.data.source.lineage import source_marks
from ease_pipeline.jobs.session.forget_files import finish_erasure_for_another
from ease_pipeline.jobs.session.hold import held_settings
from ease_pipeline.jobs.session.runner import Cost, Runner
from ease_pipeline.postgres.address import Address, Addresses
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.lock import RunLock, run_lock
from ease_pipeline.postgres.migrations import is_installed
from ease_pipeline.postgres.privileges import revoke_default_grants
from ease_pipeline.publishing.switch import give_back_room
from ease_pipeline.registry.erasures import erasures_by_schema
from ease_pipeline.registry.home import move_out, settle_in
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.versions import Registry, Version
from ease_pipeline.upgrade.steps import finish_upgrade, upgrade_schema

log = logging.getLogger(__name__)

# These work during a run, and when the store is out of reach, as they must in an emergency.
NEED_ONLY_POSTGRES = ("rollback", "promote", "pin", "unpin", "rules")


@dataclass(frozen=True)
class Job(Installation):
    """A job is one command's work on an installation."""

    command: str
    written_settings: Settings  # as they stand in the file, whatever a hold keeps back
    waiting: str = ""  # This says what a hold keeps back.
    main: Version | None = None  # While a variant is worked on, this is the live version that it follows.

    @property
    def shared_model(self) -> Version | None:
        """Give the version whose W a variant must use, if the variant changes only how lists are scored."""
        return self.main if self.main and self.written_settings.variants[self.registry.variant].only_scores else None

    def record(self, transaction: Transaction, status: str, version: int | None, detail: str, cost: Cost) -> int:
        """Add a line to the run history, and return its number."""
        facts = {"command": self.command, "status": status, "version": version, "detail": detail}
        return int(transaction.value("record_run", **facts, rows_read=cost.rows_read, seconds=dict(cost.seconds)))


def _read_registry(lock: RunLock, settings: Settings, source: Address) -> Registry:
    """Read the registry, and notice whether the schema is a copy. This must come before any file is touched."""
    database = lock.database
    with lock.transaction() as transaction:
        if is_installed(transaction, database.schema):
            revoke_default_grants(transaction, database.schema, is_new_here=settle_in(transaction, database))
            return Registry.read(transaction, database)
        marks: list[str] = []
        with suppress(EaseError):  # The step that reads the source says what is wrong with it.
            marks = source_marks(source, settings.source)
        erasures = erasures_by_schema(transaction, settings.source, marks)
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
    """Get the store ready for a command that reads or writes artifacts."""
    with suppress(StorageError):  # The step that needs the artifacts says so. An erasure must reach the lists first.
        job = claim_folders(job)
    artifacts = job.artifacts
    if job.registry.inherited and not all(artifacts.owns(artifacts.open(version)) for version in job.registry.kept):
        log.warning(
            "This database may be a copy or a restore, so it only reads the earlier artifacts and keeps its own apart. "
            "If no other database uses them any more, run `ease adopt`."
        )
    job = finish_upgrade(job)
    if job.command != "forget":  # That command finishes it by itself, and says what is left.
        finish_erasure_for_another(job)
    return job.reloaded()  # Whoever was erased up to here is no longer marked as unfinished, so the job must know them.


def _under_hold(job: Job) -> Job:
    live = job.registry.require_live()
    settings, waiting = held_settings(job.settings, job.saved_sql.settings_of(live), live.version)
    if waiting:
        log.warning("%s", waiting)
    return replace(job, settings=settings, waiting=waiting)


def _record_failure(job: Job, error: BaseException, cost: Cost) -> None:
    """Add a failure to the run history if Postgres still lets us, and free some room if the disk is full."""
    with suppress(EaseError):
        with job.database.transaction() as transaction:
            registry = Registry.read(transaction, job.database)
        if not registry.is_installed:
            return
        if isinstance(error, DiskFullError) and job.lock.is_held:
            if len(registry.kept) > 1 and job.settings.store.keep > 1:
                error.args = (f"{error} Or lower store.keep: the next run removes old versions before it writes.",)
            give_back_room(job.lock, registry)
        with job.database.transaction() as transaction:
            job.record(transaction, "failed", None, redacted_message(describe_failure(error), registry.erased), cost)


@contextmanager
def _working(job: Job) -> Iterator[tuple[Job, Runner]]:
    """Leave a line in the run history if the work fails."""
    runner = Runner()
    try:
        if job.registry.is_installed and job.lock.is_held:
            job = _with_files(job)
        if job.command == "run" and job.registry.is_held:
            job = _under_hold(job)
        with runner.resources:
            yield job, runner
    except BaseException as error:
        if not runner.outcome and not isinstance(error, RejectedError):
            _record_failure(job, error, runner.cost)
        raise


def job_beside_runs(command: str, settings: Settings) -> Job:
    """Make a job that does without the run lock, and so must touch no file."""
    addresses = Addresses.from_environment(settings.home)
    lock = RunLock(Database(addresses.ours, settings.publish.schema_name))
    with lock.transaction() as transaction:
        return Job(settings, addresses, lock, Registry.read(transaction, lock.database), command, settings)


def _require_use_of_faulty(settings: Settings, registry: Registry) -> None:
    """Settings with a fault serve only to look after a schema that exists."""
    if settings.fault and not registry.is_installed:
        raise UsageError(settings.fault)


@contextmanager
def open_job(command: str, settings: Settings, patience: float = 0) -> Iterator[tuple[Job, Runner]]:
    """Open a command's job. It holds the schema's lock, unless it needs nothing but Postgres."""
    addresses, schema = Addresses.from_environment(settings.home), settings.publish.schema_name
    if settings.fault and command != "rules":  # That command reports it with its outcome.
        log.warning("%s\nThis command does without that part.", settings.fault)
    if command in NEED_ONLY_POSTGRES:
        try:
            job = job_beside_runs(command, settings)
        except OldSchemaError:
            with run_lock(Database(addresses.ours, schema), patience) as lock:
                upgrade_schema(lock, settings)
            job = job_beside_runs(command, settings)
        _require_use_of_faulty(settings, job.registry)
        with _working(job) as opened:
            yield opened
        return
    with run_lock(Database(addresses.ours, schema), patience) as lock:
        upgrade_schema(lock, settings)
        job = Job(settings, addresses, lock, _read_registry(lock, settings, addresses.source), command, settings)
        try:
            with _working(job) as opened:
                yield opened
        finally:
            finish_erasure_for_another(job)


@contextmanager
def inspecting(settings: Settings) -> Iterator[tuple[Transaction, Registry]]:
    """Open a transaction for a command that only looks. It takes no lock, and so works during a run."""
    database = Database(Addresses.from_environment(settings.home).ours, settings.publish.schema_name)
    with database.transaction() as transaction:
        registry = Registry.read(transaction, database)
        _require_use_of_faulty(settings, registry)
        yield transaction, registry


def upgrade_if_needed(settings: Settings) -> None:
    """Upgrade an older schema for a command that goes on to look.

    The lock is taken only if there is something to convert.
    """
    try:
        with inspecting(settings):
            return
    except OldSchemaError:
        with open_job("upgrade", settings, parse_duration(settings.schedule.max_wait)):
            return
