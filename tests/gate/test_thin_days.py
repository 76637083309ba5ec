"""A measure that rests on a handful of customers is skipped, and leaves nothing behind for later nights."""

import pytest

from ease_pipeline.gate.check import Measure
from ease_pipeline.gate.days import Reading
from ease_pipeline.gate.judge import Judge
from ease_pipeline.gate.stretches import error_of_taste, stretch
from tests.support.data import settings_of


def judge(accepted=None):
    return Judge(settings_of().gate, lambda ids: {}, accepted=accepted or {})


def fit(*, usual, today, users):
    """The measure of a day that follows four weeks which lie around the usual figure."""
    means = [usual + step for step in (-0.02, 0, 0, 0.02)] * 7
    readings = [Reading(mean, users, deviation=0.35) for mean in (*means, today)]
    found = stretch(readings, len(means), 1, falls=True)
    return Measure("new_item_fit", found.value, "", error=error_of_taste(found, 4), earlier=found.earlier)


@pytest.mark.parametrize("today", [-0.25, 0.25])
@pytest.mark.parametrize("usual", [5e-17, 0.01, 0.2])  # The first is what rounding leaves of 0.
def test_two_customers_a_day_are_no_evidence(usual, today):
    measure = fit(usual=usual, today=today, users=2)
    assert abs(measure.value) <= 2
    assert [check.outcome for check in judge().checks([measure])] == ["skipped"]
    assert judge({"new_item_fit": 0.7}).beyond([measure]) == {"new_item_fit": 0.7}


@pytest.mark.parametrize(("today", "outcome"), [(0.2, "passed"), (0, "failed"), (-0.5, "failed")])
def test_many_customers_are(today, outcome):
    [check] = judge().checks([fit(usual=0.2, today=today, users=200)])
    assert check.outcome == outcome
    assert check.limit < 1


def test_a_value_beyond_even_a_wide_error_still_fails():
    [check] = judge().checks([Measure("past_rows", 5, "", error=1)])
    assert check.outcome == "failed"
