"""The one rule that turns a measure's history into a limit, and the settings that bear on it."""

import pytest

from ease_pipeline.core.removed_settings import CHECK_OF_REMOVED_KEY
from ease_pipeline.gate.check import Measure
from ease_pipeline.gate.checks import CHECKS
from ease_pipeline.gate.excuses import NONE, Excuses
from ease_pipeline.gate.judge import Judge, settings_fault
from ease_pipeline.gate.lists import TABLES, measure_tables
from ease_pipeline.gate.screening import Screening
from ease_pipeline.publishing.reading import Published
from tests.support.data import settings_of


def judge(nights=(), accepted=None, **gate):
    return Judge(settings_of(gate=gate).gate, lambda ids: {"7": "Red mug"}, nights, accepted or {})


def churn(value, **more):
    return Measure("list_churn", value, "Lists{items} changed.", **more)


@pytest.mark.parametrize(
    ("earlier", "error", "limit"),
    [
        ([], 0, 0.5),
        ([0.4], 0, 0.5),  # once is not usual
        ([0.4, 0.4], 0, 0.7),
        ([0.4, 0, 0, 0, 0, 0, 0] * 4, 0, 0.7),  # once a week is
        ([0.9] + [0] * 27, 0, 0.5),
        ([], 0.2, 0.7),
    ],
)
def test_the_limit(earlier, error, limit):
    remembered = judge([{"list_churn": value} for value in earlier])
    assert remembered.limit(churn(0, error=error)) == judge().limit(churn(0, error=error, earlier=earlier))
    assert remembered.limit(churn(0, error=error)) == pytest.approx(limit)


def limits(**gate):
    return {name: judge(**gate).limit(Measure(name, 0, "")) for name in CHECKS}


def test_one_setting_moves_every_limit_and_each_other_moves_one():
    assert limits(tolerance=2) == pytest.approx({name: 2 * limit - limit**2 for name, limit in limits().items()})
    for name in CHECKS:
        assert limits(limits={name: 0.99}) == limits() | {name: 0.99}


def test_each_removed_key_points_to_a_check():
    assert set(CHECK_OF_REMOVED_KEY.values()) <= CHECKS.keys()


@pytest.mark.parametrize("gate", [{"limits": {"list_chrun": 1}}, {"warn_only": ["list_chrun"]}])
def test_a_misspelled_check_is_refused(gate):
    assert "Did you mean list_churn" in settings_fault(settings_of(gate=gate))


def test_a_promoted_value_is_usual_for_as_long_as_it_lasts():
    beyond = judge().beyond([churn(0.8)])
    assert judge().checks([churn(0.8)])[0].outcome == "failed"
    assert judge(accepted=beyond).checks([churn(0.8)])[0].outcome == "passed"
    assert judge(accepted=beyond).beyond([churn(0.7)]) == {"list_churn": 0.7}
    assert judge(accepted=beyond).beyond([churn(0.1)]) == {}


def test_the_worst_measure_speaks_with_names_and_a_query_is_shown_once():
    measures = [churn(0.6, subject="a"), churn(0.9, items=["7", "8"], look="SELECT 1")]
    measures.append(Measure("past_rows", 1, "Gone.", look="SELECT 1"))
    past, lists = judge(warn_only=["past_rows"]).checks(measures)
    assert past.outcome == "warned"
    assert lists.outcome == "failed"
    assert lists.finding == "Lists (such as Red mug, 8) changed."
    assert "SELECT 1" in past.detail
    assert "SELECT 1" not in lists.detail


def test_a_check_that_passed_claims_no_fault():
    assert judge().checks([churn(0.1)])[0].detail == "It measured 10%, where the limit is 50%."


@pytest.mark.parametrize("is_retuned", [False, True])
def test_only_a_tuning_may_thin_the_weights_out(is_retuned):
    def published(length):
        lists = {str(item): list(range(length)) for item in range(200)}
        return Published(dict.fromkeys(TABLES, lists), dict.fromkeys(range(200), 1.0), {})

    excuses = Excuses(reorders=NONE, shortens=NONE, changes_model=False)
    screening = Screening(profile=None, judge=judge(), measures=[])
    measures = measure_tables(published(15), published(8), excuses, screening, is_retuned=is_retuned)
    too_short = {found.subject for found in measures if found.value > judge().limit(found)}
    assert too_short == TABLES.keys() - ({"weights"} if is_retuned else set())
