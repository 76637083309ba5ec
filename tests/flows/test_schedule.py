from datetime import UTC, datetime
from functools import partial

import pytest

from ease_pipeline.core.errors import BusyError, UsageError
from ease_pipeline.core.settings import ScheduleSettings
from ease_pipeline.jobs.commands.status import is_stale
from ease_pipeline.jobs.session.job import open_job

SATURDAY = datetime(2025, 1, 11, 12, tzinfo=UTC)


@pytest.fixture
def schedules(prefect):
    from ease_pipeline.flows import schedule

    return schedule


@pytest.mark.parametrize(
    ("cron", "day"), [("0 3 */2 * 1-5", 13), ("0 3 */3 * 2", 13), ("0 3 * * L5", 31), ("@daily", 12)]
)
def test_the_next_tick_is_prefects(schedules, cron, day):
    assert schedules.next_tick(ScheduleSettings(cron=cron), SATURDAY).date() == SATURDAY.date().replace(day=day)


@pytest.mark.parametrize("cron", ["0 3 * * 5L", "0 3 LW * *"])
def test_another_dialect_is_refused_with_prefects_spelling(schedules, cron):
    with pytest.raises(UsageError, match="last Friday of a month is L5"):
        schedules.next_tick(ScheduleSettings(cron=cron))


def test_lists_are_stale_three_hours_after_a_missed_tick(schedules):
    ticks = partial(schedules.next_tick, ScheduleSettings(cron="0 3 * * *", timezone="Europe/Berlin"))
    # The tick is at 2:00 in UTC.
    assert not is_stale(SATURDAY, datetime(2025, 1, 12, 4, tzinfo=UTC), max_age=None, next_tick=ticks)
    assert is_stale(SATURDAY, datetime(2025, 1, 12, 6, tzinfo=UTC), max_age=None, next_tick=ticks)


def test_a_schedule_that_never_fires_is_refused(shop):
    shop.configure(schedule={"cron": "0 3 31 2 *"})
    for command in ("run", "status", "serve"):
        assert "five cron fields" in shop.ease(command, status=2).stderr


def test_a_scheduled_run_waits_only_so_long(shop):
    from prefect import tags

    shop.configure(schedule={"max_wait": "1s"})
    with open_job("evaluate", shop.settings), tags("auto-scheduled"), pytest.raises(BusyError, match="not end within"):
        shop.run()
