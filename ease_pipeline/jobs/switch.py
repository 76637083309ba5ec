"""Rollbacks, promotions and pins are a person's choice among versions. They need Postgres and nothing else."""

from dataclasses import replace
from datetime import datetime

from ease_pipeline.jobs.job import Job
from ease_pipeline.jobs.outcomes import SwitchOutcome
from ease_pipeline.jobs.runner import Cost, Runner
from ease_pipeline.publishing.switch import rollback_target, switch
from ease_pipeline.registry.versions import Version


def _make_live(job: Job, target: Version, hold: bool, is_rollback: bool, cost: Cost) -> SwitchOutcome:
    previous = job.registry.live_number
    detail = f"Version {target.version} is live" + (
        f", in place of {previous}." if previous not in (None, target.version) else "."
    )
    if hold:
        detail += " New versions are withheld until `ease promote`."
    with job.lock.transaction() as transaction:
        switch(transaction, job.registry, target.version, hold, promoted=not is_rollback)
        if is_rollback:
            transaction.run("mark_rolled_back", target=target.version)
        job.record(transaction, "published", target.version, detail, cost)
    return SwitchOutcome(target.version, previous, hold, detail)


def roll_back(
    job: Job, runner: Runner, version: int | None, hold: bool, asked_at: datetime | None = None
) -> SwitchOutcome:
    """Make an earlier version live.

    A request that had to queue goes back from the version that was live at `asked_at`, so that two clicks do not go
    back twice.
    """
    registry, hold = job.registry, hold or job.registry.is_held
    if asked_at and version is None and registry.live:
        with job.database.transaction() as transaction:
            switches = transaction.rows("switches")
        if any(switch["command"] == "rollback" and switch["finished_at"] > asked_at for switch in switches):
            version = registry.live_number
        elif then := next((switch["version"] for switch in switches if switch["finished_at"] <= asked_at), None):
            registry = replace(registry, live_number=then) if switches[0]["finished_at"] > asked_at else registry
    target = rollback_target(registry, version)
    return runner.finish(runner.step("rollback", _make_live, job, target, hold, is_rollback=True, cost=runner.cost))


def promote_version(job: Job, runner: Runner, version: int) -> SwitchOutcome:
    target = job.registry.require_kept(version)
    return runner.finish(
        runner.step("promote", _make_live, job, target, hold=False, is_rollback=False, cost=runner.cost)
    )


def set_pin(job: Job, runner: Runner, number: int, is_pinned: bool) -> str:
    """Pin or unpin a version, and return a sentence that says so."""
    job.registry.require_kept(number)
    others = set(job.registry.pinned) - {number}
    detail = f"Version {number} " + (
        f"is kept until `ease unpin {number}`." if is_pinned else "is not pinned, and expires as store.keep says."
    )
    with job.lock.transaction() as transaction:
        transaction.run("record_pins", versions=sorted(others | {number} if is_pinned else others))
        job.record(transaction, "done", number, detail, runner.cost)
    return detail
