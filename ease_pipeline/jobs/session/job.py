"""Opening a command's job takes the lock, upgrades the schema, and finds out which files and settings apply."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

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
from ease_pipeline.jobs.session.command_table import COMMANDS, Command
from ease_pipeline.jobs.session.folders import claim_folders, warn_of_inherited_artifacts
from ease_pipeline.jobs.session.forget_files import finish_erasure_for_another
from ease_pipeline.jobs.session.hold import held_settings
from ease_pipeline.jobs.session.our_schema import hide_erased_ids, our_database
from ease_pipeline.jobs.session.run_history import Cost, RunLine
from ease_pipeline.jobs.session.runner import Runner
from ease_pipeline.jobs.session.variant import Variant
from ease_pipeline.postgres.address import Address, Addresses
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import RunLock, run_lock
from ease_pipeline.postgres.privileges import revoke_default_grants
from ease_pipeline.postgres.revisions import is_installed
from ease_pipeline.publishing.switch import give_back_room
from ease_pipeline.registry.home import settle_in
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.versions import Registry
from ease_pipeline.upgrade.other_schemas import erased_visitors_of, erasures_by_schema
from ease_pipeline.upgrade.steps import finish_upgrade, upgrade_schema

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job(Installation):
    """A job is one command's work on an installation.

    Only a command's entry point and the order of a night's steps see it. They hand each step the parts that it needs.

    Attributes:
        command: What the command needs, and how its work is to be treated.
        written_settings: The settings as they stand in the file. `settings` differ under a hold, and for a variant.
        waiting: A sentence on the edits that a hold keeps back, if there are any.
        variant: The variant that is being worked on, or None for the main settings.
    """

    command: Command
    written_settings: Settings
    waiting: str = ""
    variant: Variant | None = None

    @property
    def as_written(self) -> Installation:
        """Give the installation under the file's own settings. Today's rules go by those, even under a hold."""
        return Installation(
            settings=self.written_settings, addresses=self.addresses, lock=self.lock, registry=self.registry
        )

    def with_registry(self, registry: Registry) -> Self:
        """Go on with the registry as a step has left it."""
        return replace(self, registry=registry)

    def run_line(self, runner: Runner) -> RunLine:
        """Begin the command's line in the run history, with what its steps have cost so far."""
        return RunLine(self.command, runner.cost)


def _read_registry(lock: RunLock, settings: Settings, source: Address) -> Registry:
    """Read the registry, and notice whether the schema is a copy. This must come before any file is touched."""
    database = lock.database
    with lock.transaction() as transaction:
        if is_installed(transaction, database.schema):
            is_copy = settle_in(transaction, database)
            revoke_default_grants(transaction, database.schema, is_new_here=is_copy)
            return Registry.read(transaction, database)
        marks: list[str] = []
        with suppress(EaseError):  # The step that reads the source says what is wrong with it.
            marks = source_marks(source, settings.source)
        erasures = erasures_by_schema(transaction, settings.source, marks)
        visitors = {schema: erased_visitors_of(transaction, schema) for schema in erasures}
        for schema, digests in erasures.items():
            if digests or visitors[schema]:
                who = "users" if digests else "visitors"
                log.info(
                    "The schema %s has the same source, so the %s that it erased stay out of this one.", schema, who
                )
        erased_visitors = frozenset[int]().union(*visitors.values())
        erased = frozenset[str]().union(*erasures.values())
        return replace(Registry.read(transaction, database), erased=erased, erased_visitors=erased_visitors)


def _with_files(job: Job) -> Job:
    """Get the store ready for a command that reads or writes artifacts."""
    with suppress(StorageError):  # The step that needs the artifacts says so. An erasure must reach the lists first.
        job = claim_folders(job)
    warn_of_inherited_artifacts(job)
    job = finish_upgrade(job)
    if not job.command.finishes_erasures:
        finish_erasure_for_another(job)
    # Somebody may have erased a user since the registry was read. Now that the erasure is finished, nothing would
    # remind the job of it later, so the job must read the erased users again.
    return job.reloaded()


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
        detail = redacted_message(describe_failure(error), registry.erased)
        with job.database.transaction() as transaction:
            RunLine(job.command, cost).record(transaction, status="failed", detail=detail)


@contextmanager
def _working(job: Job) -> Iterator[tuple[Job, Runner]]:
    """Get the job's files and settings ready, and leave a line in the run history if that or its work fails."""
    runner = Runner()
    try:
        if job.registry.is_installed and job.lock.is_held:
            job = _with_files(job)
        if job.command.obeys_hold and job.registry.is_held:
            job = _under_hold(job)
        with runner.resources:
            yield job, runner
    except BaseException as error:
        if not runner.outcome and not isinstance(error, RejectedError):
            _record_failure(job, error, runner.cost)
        if isinstance(error, Exception) and not isinstance(error, RejectedError):
            hide_erased_ids(error, job.settings, job.registry.erased)
        raise


def _new_job(command: Command, settings: Settings, lock: RunLock, registry: Registry) -> Job:
    return Job(
        settings=settings,
        addresses=Addresses.from_environment(settings.home),
        lock=lock,
        registry=registry,
        command=command,
        written_settings=settings,
    )


def job_beside_runs(name: str, settings: Settings) -> Job:
    """Make a job that does without the run lock, and so must touch no file. `name` is a key of `COMMANDS`."""
    unheld_lock = RunLock(our_database(settings))
    with unheld_lock.transaction() as transaction:
        registry = Registry.read(transaction, unheld_lock.database)
    return _new_job(COMMANDS[name], settings, unheld_lock, registry)


def _require_use_of_faulty(settings: Settings, registry: Registry) -> None:
    """Refuse settings with a fault unless the schema exists, since they serve only to look after one."""
    if settings.fault and not registry.is_installed:
        raise UsageError(settings.fault)


@contextmanager
def _without_run_lock(command: Command, settings: Settings, patience: float) -> Iterator[Job]:
    """Make a job that works beside a run. Only an older release's schema makes it take the lock, for the upgrade."""
    try:
        job = job_beside_runs(command.name, settings)
    except OldSchemaError:
        with run_lock(our_database(settings), patience) as lock:
            upgrade_schema(lock, settings)
        job = job_beside_runs(command.name, settings)
    _require_use_of_faulty(settings, job.registry)
    yield job


@contextmanager
def _with_run_lock(command: Command, settings: Settings, patience: float) -> Iterator[Job]:
    """Make a job that holds the lock. Before it lets go, it finishes any erasure that was begun meanwhile."""
    source = Addresses.from_environment(settings.home).source
    with run_lock(our_database(settings), patience) as lock:
        upgrade_schema(lock, settings)
        job = _new_job(command, settings, lock, _read_registry(lock, settings, source))
        try:
            yield job
        finally:
            finish_erasure_for_another(job)


@contextmanager
def open_job(name: str, settings: Settings, patience: float = 0) -> Iterator[tuple[Job, Runner]]:
    """Open a command's job, with all that the command declares that it needs.

    Args:
        name: The command's key in `COMMANDS`.
        settings: The settings as they stand in the file.
        patience: How many seconds to wait for another run's lock, before a `BusyError` is raised.
    """
    command = COMMANDS[name]
    if settings.fault and not command.reports_faulty_settings:
        log.warning("%s\nThis command does without that part.", settings.fault)
    opening = _with_run_lock if command.needs_run_lock else _without_run_lock
    with opening(command, settings, patience) as job, _working(job) as opened:
        yield opened


@contextmanager
def open_command(name: str, config: Path) -> Iterator[tuple[Job, Runner]]:
    """Read the settings file as strictly as the command of that name needs, and open its job."""
    with open_job(name, COMMANDS[name].read_settings(config)) as opened:
        yield opened


@contextmanager
def inspecting(settings: Settings) -> Iterator[tuple[Transaction, Registry]]:
    """Open a transaction for a command that only looks. It takes no lock, and so works during a run."""
    database = our_database(settings)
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
