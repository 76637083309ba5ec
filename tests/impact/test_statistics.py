"""The statistics equal a library's least squares, give few false verdicts, and keep what the forecast promises."""

import numpy as np
import pytest
from scipy import integrate, stats

from ease_pipeline.core.durations import DAY
from ease_pipeline.impact.forecast import Noise, customers_before, paces, replay, wait_for_lift
from ease_pipeline.impact.statistics import ERROR_RATE, errors_wide, estimates
from ease_pipeline.impact.trial import FOUR_WEEKS, counted_from, predictors
from tests.support import regression, trials
from tests.support.project import matrix

# Each makes what is known of the users from their earlier totals and their arms.
KNOWN = {
    "one column": lambda earlier, arms: [earlier],
    "a constant that does not add up exactly": lambda earlier, arms: [earlier, np.full(len(arms), 1728000.123456789)],
    "a multiple of another": lambda earlier, arms: [earlier, earlier * 1728000.123456789],
    "the arm itself": lambda earlier, arms: [earlier, 1728000.1 - 3600 * arms],
    "nearly the arm": lambda earlier, arms: [earlier, 5 * arms + np.cos(np.arange(len(arms)))],
    "nothing but zeros": lambda earlier, arms: [earlier * 0],
}


def users(random, count, lift=0.0):
    """Skewed totals that follow an earlier total, for a control and a smaller arm."""
    arms = (random.random(count) < 0.3).astype(int)
    habit = random.gamma(1, 1, count)
    earlier = random.poisson(habit * 3)
    totals = random.poisson(habit) * (1 + lift * arms)
    return totals * random.lognormal(0, 0.3, count), earlier.astype(float), arms


@pytest.mark.parametrize("count", [50, 1000, 90_000])
def test_the_width_is_where_a_normal_mixture_reaches_one_over_the_error_rate(count):
    rate = ERROR_RATE / 2
    width = errors_wide(count, 1000, comparisons=2)
    prior = ((-2 * np.log(rate) + np.log(1 - 2 * np.log(rate))) * count / 1000) ** 0.5
    mixture, _ = integrate.quad(
        lambda mean: np.exp(mean * width - mean**2 / 2) * stats.norm.pdf(mean, 0, prior), -20, 20
    )
    assert mixture == pytest.approx(1 / rate, rel=1e-6)


@pytest.mark.parametrize("columns", KNOWN)
def test_the_figures_are_those_of_least_squares(columns):
    totals, earlier, arms = users(np.random.default_rng(0), 4000, lift=0.3)
    known = np.column_stack(KNOWN[columns](earlier, arms))
    found = estimates(totals, known, arms, 2, width=3)[1]
    mean, lift, low, high = regression.compared(totals, known, arms, width=3)
    assert found.mean == pytest.approx(mean)
    assert found.lift == pytest.approx(lift)
    assert found.low == pytest.approx(low)
    assert found.high == pytest.approx(high)


@pytest.mark.parametrize("apart", [0, 1, 3600])
def test_a_mailing_keeps_its_lift_however_its_arms_were_sent(apart):
    totals, earlier, arms = users(np.random.default_rng(0), 4000, lift=1.37)
    known = predictors(earlier[:, None], counted_from(1.8e9 + 0.123456 + apart * arms, arms))
    control, found = estimates(totals, known, arms, 2, width=3)
    assert found.verdict == "better"
    assert found.low < 1.37 < found.high
    assert control.mean == pytest.approx(totals[arms == 0].mean(), rel=0.05)


def test_users_count_from_their_own_showing_unless_the_arms_came_apart():
    random = np.random.default_rng(0)
    shown = random.uniform(0, DAY, 2000)
    arms = random.integers(2, size=2000)
    assert np.array_equal(counted_from(shown, arms), shown)
    aligned = counted_from(shown + 3 * DAY * arms, arms)
    assert np.array_equal(aligned[arms == 0], shown[arms == 0])
    assert aligned[arms == 1] == pytest.approx(shown[arms == 1], abs=DAY / 10)


@pytest.mark.parametrize(("large", "verdict"), [(0, "better"), (50, "better"), (3000, "undecided")])
def test_the_cap_gives_no_verdict_that_plain_revenue_contradicts(large, verdict):
    arms = np.arange(2000) % 2
    totals = np.random.default_rng(0).uniform(30, 50, 2000) * (1 + 0.3 * arms)
    totals[:30:2] += large
    control, found = estimates(totals, np.zeros((2000, 1)), arms, 2, width=3)
    assert found.verdict == verdict
    assert found.cap_disagrees == (verdict == "undecided")
    assert found.low < found.plain_mean / control.plain_mean - 1 < found.high


@pytest.mark.parametrize("total", [10.0, 0.1])
def test_equal_totals_are_undecided(total):
    arms = np.arange(600) % 2
    found = estimates(np.full(600, total), np.random.default_rng(0).random((600, 3)), arms, 2, width=3)[1]
    assert found.verdict == "undecided"
    assert found.mean == pytest.approx(total)
    assert found.lift == pytest.approx(0, abs=1e-9)
    assert -0.05 < found.low < 0 < found.high < 0.05


SITUATIONS = [(entry, spread) for entry in trials.ENTRIES for spread in (0.5, 2.0)]


@pytest.mark.parametrize(
    ("entry", "spread"),
    matrix(SITUATIONS, cut=[("visits", 0.5), ("one mailing", 2.0), ("mailed three days apart", 0.5)]),
)
def test_looking_often_gives_few_false_verdicts(entry, spread):
    takings = trials.generated_takings(customers=1500, monthly_orders=0.8, spread=spread)
    simulation = trials.Simulation(takings, trials.START, shares=(0.7, 0.3))
    random = np.random.default_rng(0)
    days = [1, 2, 4, 5, 7, 10, 14, 21, 28]
    false = [trials.has_false_verdict(simulation.looks(random, entry, days)) for _ in range(100)]
    assert np.mean(false) <= ERROR_RATE


@pytest.mark.parametrize("shares", matrix([[0.5, 0.5], [0.8, 0.2]], cut=[[0.5, 0.5]]))
def test_the_promised_lift_is_found_in_four_of_five_experiments(shares):
    """Each shop has 6,000 customers, of whom about 1,000 buy in a month."""
    found = []
    start = trials.START - FOUR_WEEKS
    for takings in map(trials.generated_takings, range(8)):
        known = customers_before(takings, start)
        earlier_weeks = replay(takings, known, np.full(len(known), start), trials.START, np.array(shares))
        lift = Noise.of(earlier_weeks, "revenue").detectable_lift()
        simulation = trials.Simulation(takings, trials.START, shares)
        found.append(trials.share_found(simulation, trials.both, lift, days=28, trials=150))
    assert 0.75 <= np.mean(found) <= 0.85


def test_the_further_days_are_enough_in_four_of_five_experiments():
    found = []
    for takings in map(trials.generated_takings, range(8)):
        simulation = trials.Simulation(takings, trials.START)
        [trial] = simulation.looks(np.random.default_rng(0), "one mailing", [21])
        noise = Noise.of(trial, "revenue")
        pace = paces(takings, trials.START)["revenue"]
        wait = wait_for_lift(noise, pace, 21 * DAY, lift=0.25)
        found.append(trials.share_found(simulation, trials.both, 0.25, days=21 + wait.days, trials=150))
        assert not wait_for_lift(noise, pace, 21 * DAY, lift=0.05).is_enough
    assert 0.75 <= np.mean(found) <= 0.85
