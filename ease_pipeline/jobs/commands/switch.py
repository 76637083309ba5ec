"""Rollbacks, promotions and pins are a person's choice among versions. They need Postgres and nothing else."""

from dataclasses import replace
from datetime import datetime
from itertools import dropwhile

from ease_pipeline.core.errors import UsageError
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.outcomes import SwitchOutcome
from ease_pipeline.jobs.session.run_history import RunLine
from ease_pipeline.jobs.session.runner import Runner
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.postgres.lock import RunLock
from ease_pipeline.publishing.switch import choosing, rollback_target, switch
from ease_pipeline.registry.versions import Registry, Version


def _is_live(target: Version, registry: Registry) -> str:
    previous = registry.live_number
    if previous in (None, target.version):
        return f"Version {target.version} is live."
    return f"Version {target.version} is live, in place of {previous}."


def _target(transaction: Transaction, registry: Registry, version: int | None, asked_at: datetime | None) -> Version:
    """Find the version to go back to.

    A request that had to queue goes back from the version that was live at `asked_at`, so that two clicks do not go
    back twice.
    """
    if asked_at is None or version is not None or registry.live is None:
        return rollback_target(registry, version)
    switches = transaction.rows("switches")
    if any(made["is_rollback"] and made["finished_at"] > asked_at for made in switches):
        return rollback_target(registry, registry.live_number)
    live_then = next((made["version"] for made in switches if made["finished_at"] <= asked_at), None)
    return rollback_target(registry, None, before=live_then)


def _same_model(target: Version, registry: Registry) -> str:
    """Say that a rollback has left the model as it was, and how to reach an earlier one."""
    from_target = dropwhile(lambda version: version is not target, registry.once_live)
    earlier = [
        version.version for version in from_target if version.is_kept and version.trained_as != target.trained_as
    ]
    way = f"`ease rollback {earlier[0]}` goes back to an earlier one." if earlier else "No earlier one is kept."
    return f" Both have the same model, that of version {target.trained_as}. {way}"


def _roll_back(
    lock: RunLock, line: RunLine, version: int | None, *, hold: bool, asked_at: datetime | None
) -> SwitchOutcome:
    with lock.transaction() as transaction:
        registry = choosing(transaction, lock.database)
        live = registry.require_live()
        target = _target(transaction, registry, version, asked_at)
        detail = _is_live(target, registry)
        if target.version != live.version and target.trained_as == live.trained_as:
            detail += _same_model(target, registry)
        is_held = hold or registry.is_held
        if is_held:
            detail += " New versions are withheld until `ease promote`."
        history = registry.history.back_to(target.version, was_rolled_back=target.was_rolled_back)
        switch(transaction, history, hold=is_held)
        transaction.run("note_variants_without_lists")
        line.record(transaction, status="published", version=target.version, detail=detail)
    return SwitchOutcome(version=target.version, previous_version=live.version, held=is_held, detail=detail)


def _promote_variant(
    transaction: Transaction, database: Database, line: RunLine, target: Version, previous: int | None
) -> SwitchOutcome:
    """Accept a variant's version. That needs no switch, and works only for one that follows the live version."""
    name = target.variant
    transaction.run("mark_live", version=target.version, promoted=True)
    registry = Registry.read(transaction, database)
    served = registry.variants_live[name]
    if served != target.version:
        raise UsageError(
            f"The variant {name} follows the live version, and so has version {served or 'none'}.\n"
            "Promote its newest version, or roll the live one back."
        )
    transaction.run("record_variant", name=name, trouble=None)
    detail = f"The variant {name} now has version {target.version}."
    line.record(transaction, status="done", version=target.version, detail=detail)
    return SwitchOutcome(version=target.version, previous_version=previous, held=registry.is_held, detail=detail)


def _promote(lock: RunLock, line: RunLine, version: int) -> SwitchOutcome:
    with lock.transaction() as transaction:
        registry = choosing(transaction, lock.database)
        target = registry.require_kept(version, of_any_variant=True)
        if target.variant:
            return _promote_variant(transaction, lock.database, line, target, registry.variants_live[target.variant])
        history = registry.history.forward_to(version)
        only_ends_hold = registry.is_held and version == registry.live_number
        if not only_ends_hold:  # Any other promotion also ends a rollback that stands.
            history = replace(history, undone=())
        switch(transaction, history, hold=False, promoted=True)
        detail = _is_live(target, registry)
        line.record(transaction, status="published", version=version, detail=detail)
    return SwitchOutcome(version=version, previous_version=registry.live_number, held=False, detail=detail)


def roll_back(
    job: Job, runner: Runner, version: int | None, *, hold: bool, asked_at: datetime | None = None
) -> SwitchOutcome:
    """Switch readers back to an earlier version.

    Args:
        version: The version to go back to, or None for the one that was live before the live one.
        hold: Withhold new versions until one is promoted.
        asked_at: When the rollback was asked for, by the database's clock, if it had to queue.
    """
    outcome = runner.step("rollback", _roll_back, job.lock, job.run_line(runner), version, hold=hold, asked_at=asked_at)
    return runner.finish(outcome)


def promote_version(job: Job, runner: Runner, version: int) -> SwitchOutcome:
    """Give readers a kept version, whatever the gate said of it, and end any hold."""
    return runner.finish(runner.step("promote", _promote, job.lock, job.run_line(runner), version))


def set_pin(job: Job, runner: Runner, number: int, *, is_pinned: bool) -> str:
    """Pin or unpin a version, and return a sentence that says so."""
    with job.lock.transaction() as transaction:
        registry = choosing(transaction, job.database)
        registry.require_kept(number)
        pinned = set(registry.pinned)
        if is_pinned:
            pinned.add(number)
            detail = f"Version {number} is kept until `ease unpin {number}`."
        else:
            pinned.discard(number)
            detail = f"Version {number} is not pinned, and expires as store.keep says."
        transaction.run("record_pins", versions=sorted(pinned))
        job.run_line(runner).record(transaction, status="done", version=number, detail=detail)
    return detail
