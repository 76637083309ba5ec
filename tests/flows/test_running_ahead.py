"""Steps that run while Prefect starts are done once, change nothing for readers, and still reach its log."""

import logging
from datetime import datetime
from functools import partial

import httpx
import pytest

from ease_pipeline.core.errors import DataError
from ease_pipeline.runs.job import open_job
from ease_pipeline.runs.runner import Runner
from ease_pipeline.stages.night import run_night


def test_a_night_stops_before_publishing_and_the_flow_takes_over(shop, prefect, caplog):
    from ease_pipeline.cli.flow_runs import _call
    from ease_pipeline.flows.retrain import retrain

    caplog.set_level(logging.DEBUG, "ease_pipeline")
    with open_job("run", shop.settings) as (job, runner):
        runner.ahead(partial(run_night, job, runner), lambda: False)
        assert (shop.live, runner.cost.seconds["score"] > 0) == (None, True)
        assert _call(retrain, job, runner, {"config": str(shop.config)})["status"] == "published"
    stages = [record.stage for record in caplog.records if hasattr(record, "stage")]
    assert (shop.live, len(stages)) == (1, len(set(stages)))
    logs = httpx.post(f"{prefect}/logs/filter", json={"sort": "TIMESTAMP_DESC", "limit": 50}).json()
    [built] = [each for each in caplog.records if each.getMessage().startswith("R has 600 users")]
    times = [datetime.fromisoformat(each["timestamp"]) for each in logs if each["message"] == built.getMessage()]
    assert times[0].timestamp() == pytest.approx(built.created, abs=0.001)


def test_it_ends_when_the_server_is_up_and_leaves_an_error_to_the_flow():
    calls = []

    def broken():
        calls.append("build")
        raise DataError("Nothing to learn.")

    def steps(runner):
        runner.step("extract", calls.append, "extract")
        runner.step("build", broken)

    for is_over, expected in (
        (lambda: bool(calls), ["extract", "build"]),
        (lambda: False, ["extract", *["build"] * 2]),
    ):
        calls.clear()
        (runner := Runner()).ahead(partial(steps, runner), is_over)
        with pytest.raises(DataError):
            steps(runner)
        assert calls == expected
