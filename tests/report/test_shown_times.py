"""Times for people, in the zone that a page asks for."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from ease_pipeline.core.durations import format_moment, with_shown_times
from ease_pipeline.core.zones import times_shown_in
from ease_pipeline.report.charts import Reading, Series, chart
from ease_pipeline.report.readers import when

WINTER = datetime(2026, 12, 31, 23, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("zone", "moment", "text"),
    [
        ("Europe/Berlin", WINTER, "1 January 2027, 00:30 CET"),
        ("Europe/Berlin", WINTER.replace(month=7), "1 August 2026, 01:30 CEST"),
        ("America/Sao_Paulo", WINTER, "31 December 2026, 20:30 UTC-03"),
        ("Asia/Tokyo", WINTER.replace(year=9999), "31 December 9999, 23:30 UTC"),
    ],
)
def test_a_time_is_written_as_the_zones_clocks_show_it(zone, moment, text):
    with times_shown_in(zone):
        assert when(moment) == text


def test_other_threads_and_what_comes_afterwards_keep_utc():
    with times_shown_in("Asia/Tokyo"), ThreadPoolExecutor() as threads:
        assert threads.submit(when, WINTER).result() == "31 December 2026, 23:30 UTC"
    assert when(WINTER) == "31 December 2026, 23:30 UTC"


def test_a_stored_sentence_moves_to_the_zone_once():
    stored = f"It was read up to {format_moment(WINTER.timestamp())}, and not to 2026-13-45 10:00 UTC."
    with times_shown_in("America/Sao_Paulo"):
        moved = with_shown_times(with_shown_times(stored))
    assert moved == "It was read up to 2026-12-31 20:30:00 UTC-03, and not to 2026-13-45 10:00 UTC."


@pytest.mark.parametrize(("by_day", "date"), [(False, "30 Dec, 19:00"), (True, "31 Dec 2026")])
def test_a_chart_moves_its_times_and_keeps_its_days(by_day, date):
    readings = [Reading(datetime(2026, 12, 31, tzinfo=UTC), 1)]
    with times_shown_in("America/New_York"):
        [(_, shown, _)] = chart("Rows", [Series("", "own", readings)], ".0f", by_day=by_day).dates
    assert shown == date
