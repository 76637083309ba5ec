"""An experiment that has no interval gives the true reason."""

from datetime import date

import numpy as np
import pytest

from ease_pipeline.impact.experiments import NO_END, Experiment
from ease_pipeline.impact.trial import Trial
from ease_pipeline.impact.verdicts import figures

EXPERIMENT = Experiment(
    name="home",
    placements=["home"],
    arms=["popular", "live"],
    shares=[0.5, 0.5],
    first_day=date(2027, 1, 1),
    last_day=None,
    starts_at=NO_END,
    ends_at=NO_END,
    is_backdated=False,
    digests={},
    unit="visitor",
)


@pytest.mark.parametrize(
    ("visitors", "buyers", "words"),
    [
        (50, 40, "needs 30 visitors in each of the two arms"),
        (4000, 20, "30 in all who have any rows"),
        (4000, 90, "the figure of popular is too uncertain"),
        (4000, 900, "very likely between"),
    ],
)
def test_the_reason_for_having_no_interval(visitors, buyers, words):
    rows = np.zeros(visitors)
    rows[:buyers] = np.resize([1, 1] * 8 + [15, 15], buyers)  # A few baskets are large.
    trial = Trial(
        shares=np.array(EXPERIMENT.shares),
        arm=np.arange(visitors) % 2,
        starts=np.zeros(visitors),
        earlier=np.zeros((visitors, 4)),
        totals={"rows": rows},
        usual_users=100,
    )
    _, live = figures(EXPERIMENT, trial, None, is_aligned=False)
    assert words in live["summary"]
