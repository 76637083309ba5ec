import numpy as np
import pytest
from scipy import integrate, stats

from ease_pipeline.impact.statistics import ERROR_RATE, detectable_lift, errors_wide, estimates


def users(random, count, lift=0.0):
    """Skewed totals that follow an earlier total, for a control and a smaller arm."""
    arms, habit = (random.random(count) < 0.3).astype(int), random.gamma(1, 1, count)
    earlier, totals = random.poisson(habit * 3), random.poisson(habit) * (1 + lift * arms)
    return totals * random.lognormal(0, 0.3, count), earlier[:, None].astype(float), arms


@pytest.mark.parametrize("count", [50, 1000, 90_000])
def test_the_width_is_where_a_normal_mixture_reaches_one_over_the_error_rate(count):
    rate, width = ERROR_RATE / 2, errors_wide(count, 1000, comparisons=2)
    prior = ((-2 * np.log(rate) + np.log(1 - 2 * np.log(rate))) * count / 1000) ** 0.5
    mixture, _ = integrate.quad(
        lambda mean: np.exp(mean * width - mean**2 / 2) * stats.norm.pdf(mean, 0, prior), -20, 20
    )
    assert mixture == pytest.approx(1 / rate, rel=1e-6)


def test_the_interval_ends_where_a_test_of_that_lift_would_reject():
    totals, known, arms = users(np.random.default_rng(0), 4000, lift=0.3)
    found = estimates(totals, known, arms, 2, width=3)[1]
    values = np.minimum(totals, np.percentile(totals[totals > 0], 99))
    values -= np.cov(values, known[:, 0])[0, 1] / known.var(ddof=1) * (known[:, 0] - known.mean())
    control, own = values[arms == 0], values[arms == 1]
    pooled = (((control - control.mean()) ** 2).sum() + ((own - own.mean()) ** 2).sum()) / (len(values) - 2)
    noise = [max(part.var(ddof=1), pooled) / len(part) for part in (own, control)]
    assert found.lift == pytest.approx(own.mean() / control.mean() - 1)
    for bound, sign in ((found.low, 1), (found.high, -1)):
        errors = (own.mean() - (1 + bound) * control.mean()) / np.sqrt(noise[0] + (1 + bound) ** 2 * noise[1])
        assert errors == pytest.approx(3 * sign)


def test_looking_often_finds_few_false_winners_and_the_forecast_lift_is_found():
    random, false, found = np.random.default_rng(0), 0, 0
    width = errors_wide(3000, 750, 1)
    lift = detectable_lift(*users(random, 3000)[:2], np.array([0.7, 0.3]), width)
    for _ in range(200):
        totals, known, arms = users(random, 3000)
        looks = (estimates(totals[:n], known[:n], arms[:n], 2, errors_wide(n, 750, 1)) for n in range(100, 3001, 200))
        false += any(look[1].verdict != "undecided" for look in looks)
        found += estimates(*users(random, 3000, lift), 2, width)[1].verdict == "better"
    assert (false <= 10, 135 < found < 185) == (True, True), (false, found)
