"""This flow makes new lists from the live model, under today's business rules."""

from typing import Any

from prefect import flow

from ease_pipeline.flows.runtime import run_job
from ease_pipeline.jobs.night.order import run_refresh


@flow(name="refresh", persist_result=False)
def refresh(config: str = "ease.toml") -> Any:
    """Rebuild the lists in full from the live model and today's rules, without training.

    Args:
        config: The settings file. Leave it as it is.
    """
    return run_job("refresh", config, run_refresh)
