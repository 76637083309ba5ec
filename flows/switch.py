"""Choosing the live version from the Prefect UI."""

from typing import Any

from prefect import flow

from ease_pipeline.flows import steps
from ease_pipeline.flows.runtime import running


@flow(name="rollback", persist_result=False)
def rollback(config: str = "ease.toml", version: int | None = None, hold: bool = False) -> Any:
    """Switch readers back to an earlier version.

    Args:
        config: The settings file.
        version: Leave empty for the published version before the live one.
        hold: Withhold new versions until one is promoted.
    """
    with running("rollback", config) as job:
        return steps.rollback(job, version, hold)


@flow(name="promote", persist_result=False)
def promote(version: int, config: str = "ease.toml") -> Any:
    """Publish a kept version on purpose, even a rejected one, and end any hold.

    Args:
        version: Its number.
        config: The settings file.
    """
    with running("promote", config) as job:
        return steps.promote(job, version)
