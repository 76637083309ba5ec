"""This flow brings today's stock and bans to readers."""

from functools import partial
from typing import Any

from prefect import flow

from ease_pipeline.flows.runtime import run_job
from ease_pipeline.jobs.commands.rules import run_rules


@flow(name="rules", persist_result=False)
def rules(config: str = "ease.toml", force: bool = False) -> Any:
    """Apply today's stock, bans and placements, without making a new version.

    Args:
        config: The settings file. Leave it as it is.
        force: Accept a change even if it is too large to be meant.
    """
    return run_job("rules", config, partial(run_rules, force=force))
