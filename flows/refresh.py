"""New lists from the live model, under today's business rules."""

from typing import Any

from prefect import flow

from ease_pipeline.flows import steps
from ease_pipeline.flows.runtime import running, workers_for
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.stages.concluding import answer
from ease_pipeline.stages.job import Job
from ease_pipeline.stages.releasing import successor


def rebuild_lists(job: Job, rules: Rules, dry_run: bool = False) -> None:
    scorer = steps.load_model(job)
    spool = steps.score(job, scorer, rules, workers_for(job))
    version, checks = successor(job, rules, dry_run)
    steps.publish(job, version, checks, spool)
    steps.tidy(job, vacuum=True)
    steps.report(job, version.status, version)


@flow(name="refresh", persist_result=False)
def refresh(config: str = "ease.toml") -> Any:
    """Rebuild the lists from the live model with today's eligible items and exclusions, without training.

    Args:
        config: The settings file.
    """
    with running("refresh", config) as job:
        live = job.registry.require_live()
        rules = steps.read_rules(job, job.registry.user_type, job.registry.item_type)
        if rules.digest == live.digests.rules:
            steps.report(job, "unchanged", live, [])
        else:
            rebuild_lists(job, rules)
        return answer(job)
