"""Choosing λ, recency, trend and blend."""

from typing import Any

from prefect import flow

from ease_pipeline.flows import steps
from ease_pipeline.flows.runtime import running
from ease_pipeline.interactions.matrix import Interactions
from ease_pipeline.stages import tuning
from ease_pipeline.stages.job import Job
from ease_pipeline.validation.tuning import Tuning


def tune_within_run(job: Job, data: Interactions) -> Tuning:
    """As a subflow. Its result counts only if the version that is trained with it passes the gate."""

    @flow(name="tune", persist_result=False)
    def search() -> Tuning:
        return steps.search(job, data)

    return search()


@flow(name="tune", persist_result=False)
def tune(config: str = "ease.toml") -> Any:
    """Tune now, on today's data. The next retraining uses the result.

    Args:
        config: The settings file.
    """
    with running("tune", config) as job:
        steps.extract(job)
        data = steps.build(job)
        steps.prepare(job, data)
        tuning.refuse_bad_data(job, data, steps.screen(job, data).checks)
        return tuning.keep(job, data, steps.search(job, data))
