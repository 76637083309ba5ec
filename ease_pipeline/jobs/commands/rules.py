"""`ease rules` applies today's stock, bans and placements at once."""

from dataclasses import replace
from functools import partial

from ease_pipeline.core.errors import UsageError
from ease_pipeline.jobs.daytime.rules import Mode, apply_rules
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.outcomes import RulesOutcome
from ease_pipeline.jobs.session.runner import Runner


def run_rules(job: Job, runner: Runner, *, force: bool = False) -> RulesOutcome:
    """Apply the rules. Only a change or a refusal gets a line in the run history.

    With `force`, a change is accepted although it was refused as too large to be meant.
    """
    job.registry.require_installed()
    outcome = runner.judge(partial(apply_rules, job.as_written, Mode(force=force)), lambda found: found.checks, "rules")
    if (outcome.placements.troubles or outcome.fault) and outcome.status != "rejected":
        raise UsageError(outcome.detail)
    if outcome.status != "unchanged":
        detail = replace(outcome, fault=None).detail  # The message on a fault may quote a value.
        with job.lock.transaction() as transaction:
            job.run_line(runner).record(transaction, status=outcome.status, detail=detail)
    return runner.finish(outcome)
