"""`ease events --off` and `--on` say whether everybody's events move the lists. They need Postgres and nothing else."""

from typing import Any

from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.runner import Runner
from ease_pipeline.jobs.today.standing import Standing
from ease_pipeline.publishing.today_state import changing_today


def switch_events(job: Job, runner: Runner, *, is_on: bool) -> dict[str, Any]:
    """Let everybody's events into the lists or take them out, and give what `--json` prints."""
    if not job.registry.is_installed:
        job.registry.require_live()  # Its error advises a real run, which new events need.
    with job.lock.transaction() as transaction:
        with changing_today(transaction):
            transaction.run("switch_today", is_on=is_on)
        standing = Standing.read(transaction, job.registry.live)
        if not is_on:
            detail = "Everybody's events are out of the lists until `ease events --on`. People's own still count."
        elif standing.why_not:
            detail = f"Everybody's events are switched on, but do not move the lists, because {standing.why_not}."
        else:
            detail = "Everybody's events move the lists again from the next reading on."
        job.run_line(runner).record(transaction, status="done", detail=detail)
    return {"status": "done", "detail": detail, **standing.as_json()}
