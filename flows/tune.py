"""This flow tunes λ and the signals."""

from typing import Any

from prefect import flow

from ease_pipeline.flows.runtime import run_job
from ease_pipeline.jobs.night.order import run_tuning


@flow(name="tune", persist_result=False)
def tune(config: str = "ease.toml") -> Any:
    """Tune now, on today's data. The next retraining uses the result.

    Args:
        config: The settings file. Leave it as it is.
    """
    return run_job("tune", config, run_tuning)
