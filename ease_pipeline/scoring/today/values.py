"""This module says how much today's terms count. The table version_scoring has a column for each gain and unit."""

from ease_pipeline.scoring.choices import TodayValues
from ease_pipeline.scoring.live import LiveScorer
from ease_pipeline.scoring.signals.interest import Units
from ease_pipeline.scoring.visits import popular_unit, visit_unit

# A user who has a history has a gain of their own for the trend, since the night knows much more of them.
TERMS = ("trend", "known_trend", "fast_pair", "slow_pair")
# These serve where tuning has too little to learn from.
UNTUNED = TodayValues(
    fast_half_life=0.125,
    slow_half_life=7.0,
    gains=dict.fromkeys(TERMS, 10.0) | {"known_trend": 5.0},
    strangers=1.0,
    daily_events=0,
    is_guess=True,
)


def today_scoring(live: LiveScorer) -> dict[str, float]:
    """Give the gains and their units by the names of their columns, or nothing if the terms do not count.

    A gain is a multiple of the asker's best score from the night, so that it suits any asker and any night.
    """
    values = live.scorer.choices.today
    if values is None:
        return {}
    gains = {f"{term}_gain": values.gains[term] for term in TERMS}
    return gains | {
        "popular_unit": popular_unit(live),
        "visit_unit": visit_unit(live),
        "usual_unit": Units.of(live.scorer).score,
    }
