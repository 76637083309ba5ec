"""A person's choice of the live version. It needs Postgres and nothing else."""

from typing import Any

from ease_pipeline.publishing.switch import rollback_target, switch
from ease_pipeline.registry.versions import Version
from ease_pipeline.stages.job import Job


def _make_live(job: Job, target: Version, hold: bool, is_rollback: bool) -> dict[str, Any]:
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
        job.record(transaction, "published", target.version, detail)
    job.outcome = {"status": "published", "version": target.version, "previous_version": previous, "held": hold}
    job.outcome["detail"] = detail
    return job.outcome


def rollback(job: Job, version: int | None, hold: bool) -> dict[str, Any]:
    return _make_live(job, rollback_target(job.registry, version), hold or job.registry.is_held, is_rollback=True)


def promote(job: Job, version: int) -> dict[str, Any]:
    return _make_live(job, job.registry.require_kept(version), hold=False, is_rollback=False)
