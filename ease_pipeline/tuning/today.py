"""This module learns how much everybody's latest events count, by replaying the data's last days."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from ease_pipeline.compute.overlap import in_two_threads
from ease_pipeline.core.arrays import Array
from ease_pipeline.core.durations import DAY
from ease_pipeline.core.errors import PrecisionError, TooLargeError
from ease_pipeline.core.settings import ModelSettings, Settings
from ease_pipeline.data.catalog import Catalog
from ease_pipeline.data.cleaning import without_strays
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.events import Events
from ease_pipeline.data.signs import Signs
from ease_pipeline.data.visitor_keys import numbered
from ease_pipeline.evaluation.metrics import CLEAR, CUTOFF, standard_error
from ease_pipeline.scoring.choices import Choices, TodayGain, TodayValues
from ease_pipeline.scoring.live import LiveScorer
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.signal import two_digits
from ease_pipeline.scoring.similar import ItemScorer
from ease_pipeline.scoring.today.values import TERMS, UNTUNED
from ease_pipeline.tuning.folds import past_until
from ease_pipeline.tuning.today_activity import Past, usual_strangers
from ease_pipeline.tuning.today_gains import Trial
from ease_pipeline.tuning.today_moments import Day, Moments
from ease_pipeline.tuning.trials import fit_model

# Tuning tries these, in seconds. All but the last may be the fast one, and the last three the slow one.
HALF_LIVES = np.array([300.0, 900, 2700, 3 * 3600, 12 * 3600, 2 * DAY, 7 * DAY])
SLOW_ONES = 3
DAYS_BACK = 14  # The replayed days are among so many of the last.
MOST_DAYS = 8
FEWEST_IN_DAY = 20  # A day with fewer moments is not worth a model.
FEWEST_MOMENTS = 300
ENOUGH_MOMENTS = 3000


@dataclass(frozen=True)
class Learned:
    """This is what the replay has found.

    Attributes:
        values: How the terms count best. They are a guess if too few moments could be judged.
        gain: What they add on moments that they were not learned from, or None for a guess.
    """

    values: TodayValues
    gain: TodayGain | None

    def values_under(self, settings: ModelSettings) -> TodayValues | None:
        """Give the values to publish. Terms that add nothing clear are off, or mild if the settings insist on them."""
        if self.gain is None or self.gain.is_clear:
            return self.values
        return _mild(self.values) if settings.today is True else None


def _mild(values: TodayValues) -> TodayValues:
    """Give the untuned values, with what is known of the usual traffic."""
    return UNTUNED.model_copy(update=values.model_dump(include={"strangers", "daily_events"}))


def _days(past: Past, newest: float, share: float) -> tuple[list[Day], TodayValues]:
    """Pick the days to replay, newest first, and return them with mild values that suit their traffic."""
    activities = {}
    moments = 0.0
    of_goal = past.seconds[: past.goal_rows]
    for days_back in range(1, DAYS_BACK + 1):
        night_clock = newest - days_back * DAY
        count = share * np.count_nonzero((of_goal > night_clock) & (of_goal <= night_clock + DAY))
        if count >= FEWEST_IN_DAY and past.seconds.min() < night_clock:
            activities[night_clock] = past.activity(night_clock)
            moments += min(count, ENOUGH_MOMENTS / 3)
        if moments >= ENOUGH_MOMENTS or len(activities) == MOST_DAYS:
            break
    strangers = two_digits(usual_strangers(activities or {newest - DAY: past.activity(newest - DAY)}))
    days = [Day(activity, night_clock, strangers, share) for night_clock, activity in activities.items()]
    daily_events = two_digits(float(np.median([day.event_count for day in days] or [0])))
    usual = UNTUNED.model_copy(update={"strangers": strangers, "daily_events": daily_events})
    return [day for day in days if len(day.moments) >= FEWEST_IN_DAY], usual


def _replayed(
    day: Day,
    *,
    events: Events,
    signs: Signs | None,
    settings: Settings,
    choices: Choices,
    now: float,
    catalog: Catalog | None,
) -> Moments | None:
    """Make the night before a day, and replay the day. Return None if that night cannot be made."""
    data = past_until(day.night_clock, events, settings, now, catalog, signs)
    if data is None:
        return None
    with suppress(PrecisionError, TooLargeError):  # Training says so, if the whole model has that trouble too.
        scorer = Scorer.fit(fit_model(data, settings.model, choices), data, choices)
        fewest_people = settings.publish.min_shared_users
        live = LiveScorer(scorer, ItemScorer.of(scorer, fewest_people), ListRules.unseen(data, CUTOFF))
        return day.replayed(live, HALF_LIVES, fewest_people)
    return None


def _best_half_lives(moments: Moments) -> tuple[int, int]:
    """Choose the fast half-life, and then the slow one. Return their places in HALF_LIVES."""

    def loss(fast: int, slow: int) -> float:
        least, _ = Trial.of(moments, fast, slow).fitted()
        return least

    last = len(HALF_LIVES) - 1
    fast = min(range(last), key=lambda place: loss(place, last))
    slow_ones = range(last, max(last - SLOW_ONES, fast), -1)
    return fast, min(slow_ones, key=lambda place: loss(fast, place))


def _gain(trial: Trial, people: Array) -> TodayGain:
    """Judge each half of the people by the gains that the other half has taught."""
    is_odd = people % 2 == 1
    without = trial.ndcg(np.zeros(len(TERMS)))
    with_terms = np.zeros(len(without))
    for half in (is_odd, ~is_odd):
        _, gains = trial.subset(~half).fitted()
        with_terms[half] = trial.subset(half).ndcg(gains)

    # One person's moments are alike, so the error is that of the people's sums.
    leads = with_terms - without
    person, distinct = numbered(people)
    sums = np.bincount(person, leads - leads.mean()).astype(float)
    return TodayGain(
        moments=len(without),
        without=round(float(without.mean()), 4),
        ndcg=round(float(with_terms.mean()), 4),
        margin=round(CLEAR * standard_error(sums) * len(distinct) / len(leads), 4),
    )


def learn_today(
    data: Dataset, events: Events, settings: Settings, choices: Choices, now: float, catalog: Catalog | None
) -> Learned:
    """Replay the last days, each after a night that knew only what came before it.

    Args:
        data: The dataset to tune for. It must have times.
        events: Its rows, or a sample of their users. The nights are made from those.
        settings: These name the model, and the people that a pair needs.
        choices: All other choices.
        now: The time of the run, in seconds since 1970.
        catalog: The items' words, or None.
    """
    assert data.newest is not None
    signs = (
        data.signs.of_kinds([kind for kind in data.signs.kinds if not choices.ignores(kind)]) if data.signs else None
    )
    everybodys = events if events.share == 1 else without_strays(data.events())
    days, usual = _days(Past.of(everybodys, signs), data.newest, events.share)
    guess = Learned(values=usual, gain=None)
    if sum(len(day.moments) for day in days) < FEWEST_MOMENTS:
        return guess

    signs = signs.of_sample(events.share) if signs else None
    replay = partial(
        _replayed, events=events, signs=signs, settings=settings, choices=choices, now=now, catalog=catalog
    )
    parts = [part for part in in_two_threads(replay, days) if part]
    if sum(map(len, parts)) < FEWEST_MOMENTS:
        return guess
    moments = Moments.joined(parts)
    fast, slow = _best_half_lives(moments)
    trial = Trial.of(moments, fast, slow)
    _, gains = trial.fitted()
    values = TodayValues(
        fast_half_life=HALF_LIVES[fast] / DAY,
        slow_half_life=HALF_LIVES[slow] / DAY,
        gains=dict(zip(TERMS, map(two_digits, gains), strict=True)),
        strangers=usual.strangers,
        daily_events=usual.daily_events,
    )
    return Learned(values=values, gain=_gain(trial, moments.person))
