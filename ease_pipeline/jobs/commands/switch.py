"""Rollbacks, promotions and pins are a person's choice among versions. They need Postgres and nothing else."""

from dataclasses import replace
from datetime import datetime
from itertools import dropwhile

from ease_pipeline.core.errors import UsageError
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.outcomes import SwitchOutcome
from ease_pipeline.jobs.session.runner import Cost, Runner
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.switch import choosing, rollback_target, switch
from ease_pipeline.registry.versions import Registry, Version


def _is_live(target: Version, registry: Registry) -> str:
    previous = registry.live_number
    return f"Version {target.version} is live" + (
        "." if previous in (None, target.version) else f", in place of {previous}."
    )


def _target(transaction: Transaction, registry: Registry, version: int | None, asked_at: datetime | None) -> Version:
    """Find the version to go back to.

    A request that had to queue goes back from the version that was live at `asked_at`, so that two clicks do not go
    back twice.
    """
    if asked_at and version is None and registry.live:
        switches = transaction.rows("switches")
        if any(switch["command"] == "rollback" and switch["finished_at"] > asked_at for switch in switches):
            version = registry.live_number
        elif then := next((switch["version"] for switch in switches if switch["finished_at"] <= asked_at), None):
            return rollback_target(registry, None, before=then)
    return rollback_target(registry, version)


def _same_model(target: Version, registry: Registry) -> str:
    """Say that a rollback has left the model as it was, and how to reach an earlier one."""
    earlier = [
        version.version
        for version in dropwhile(lambda version: version is not target, registry.once_live)
        if version.is_kept and version.trained_as != target.trained_as
    ]
    way = f"`ease rollback {earlier[0]}` goes back to an earlier one." if earlier else "No earlier one is kept."
    return f" Both have the same model, that of version {target.trained_as}. {way}"


def _roll_back(job: Job, version: int | None, hold: bool, asked_at: datetime | None, cost: Cost) -> SwitchOutcome:
    with job.lock.transaction() as transaction:
        registry = choosing(transaction, job.database)
        live, target = registry.require_live(), _target(transaction, registry, version, asked_at)
        hold, detail = hold or registry.is_held, _is_live(target, registry)
        if target.version != live.version and target.trained_as == live.trained_as:
            detail += _same_model(target, registry)
        if hold:
            detail += " New versions are withheld until `ease promote`."
        switch(transaction, registry.history.back_to(target.version, target.was_rolled_back), hold=hold)
        job.record(transaction, "published", target.version, detail, cost)
    return SwitchOutcome(target.version, live.version, hold, detail)


def _promote_variant(transaction: Transaction, job: Job, target: Version, name: str, cost: Cost) -> SwitchOutcome:
    transaction.run("mark_live", version=target.version, promoted=True)
    registry = job.reloaded_in(transaction).registry
    if (served := registry.variants_live[name]) != target.version:
        raise UsageError(
            f"The variant {name} follows the live version, and so has version {served or 'none'}.\n"
            "Promote its newest version, or roll the live one back."
        )
    transaction.run("record_variant", name=name, trouble=None)
    detail = f"The variant {name} now has version {target.version}."
    job.record(transaction, "done", target.version, detail, cost)
    return SwitchOutcome(target.version, job.registry.variants_live[name], registry.is_held, detail)


def _promote(job: Job, version: int, cost: Cost) -> SwitchOutcome:
    with job.lock.transaction() as transaction:
        registry = choosing(transaction, job.database)
        if variant := (target := registry.require_kept(version, of_any_variant=True)).variant:
            return _promote_variant(transaction, job, target, variant, cost)
        detail = _is_live(target, registry)
        history = registry.history.forward_to(version)
        if not (registry.is_held and version == registry.live_number):  # That only ends the hold.
            history = replace(history, undone=())
        switch(transaction, history, hold=False, promoted=True)
        job.record(transaction, "published", version, detail, cost)
    return SwitchOutcome(version, registry.live_number, False, detail)


def roll_back(
    job: Job, runner: Runner, version: int | None, hold: bool, asked_at: datetime | None = None
) -> SwitchOutcome:
    return runner.finish(runner.step("rollback", _roll_back, job, version, hold, asked_at, runner.cost))


def promote_version(job: Job, runner: Runner, version: int) -> SwitchOutcome:
    return runner.finish(runner.step("promote", _promote, job, version, runner.cost))


def set_pin(job: Job, runner: Runner, number: int, is_pinned: bool) -> str:
    """Pin or unpin a version, and return a sentence that says so."""
    detail = f"Version {number} " + (
        f"is kept until `ease unpin {number}`." if is_pinned else "is not pinned, and expires as store.keep says."
    )
    with job.lock.transaction() as transaction:
        registry = choosing(transaction, job.database)
        registry.require_kept(number)
        others = set(registry.pinned) - {number}
        transaction.run("record_pins", versions=sorted(others | {number} if is_pinned else others))
        job.record(transaction, "done", number, detail, runner.cost)
    return detail
