"""Choosing the live version from the Prefect UI."""

from typing import Any

from prefect import flow

from ease_pipeline.admin.switching import promote_version, roll_back
from ease_pipeline.flows.runtime import running
from ease_pipeline.runs.outcomes import answer


@flow(name="rollback", persist_result=False)
def rollback(config: str = "ease.toml", version: int | None = None, hold: bool = False) -> Any:
    """Switch readers back to an earlier version.

    Args:
        config: The settings file.
        version: Leave empty for the published version before the live one.
        hold: Withhold new versions until one is promoted.
    """
    with running("rollback", config) as (job, runner):
        return answer(roll_back(job, runner, version, hold))


@flow(name="promote", persist_result=False)
def promote(version: int, config: str = "ease.toml") -> Any:
    """Publish a kept version on purpose, even a rejected one, and end any hold.

    Args:
        version: Its number.
        config: The settings file.
    """
    with running("promote", config) as (job, runner):
        return answer(promote_version(job, runner, version))
