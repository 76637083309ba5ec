"""A plain model of what the results should be. Unlike the ledger, it is told which row is which."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from ease_pipeline.impact.statistics import errors_wide
from tests.support import reference, regression

DAY = timedelta(days=1)


@dataclass(frozen=True)
class Row:
    user: int | None
    item: int | None
    at: datetime
    revenue: float
    refunds: int | None = None  # For a refund, this is the key of its purchase.


class Showing(NamedTuple):
    placement: str
    user: int | None
    items: list
    at: datetime


class Member(NamedTuple):
    """What a user of an experiment has taken since they were first shown a list."""

    first_shown: datetime
    revenue: float
    rows: int


@dataclass
class Trial:
    """An experiment with two arms.

    Attributes:
        arms: Each user's arm, which is 0 or 1.
        earlier: Each member's revenue and rows in the 4 and in the 16 weeks before the start.
        usual_users: About a week's buyers before the start. It is None until the experiment has a member.
        final_members: The members, once nothing but an erasure can change them.
    """

    placement: str
    start: datetime
    stop: datetime
    arms: dict
    earlier: dict = field(default_factory=dict)
    usual_users: float | None = None
    final_members: dict | None = None


@dataclass
class Books:
    """What has been counted so far.

    Attributes:
        window: How long after a showing a purchase is credited to it.
        corrections: How long a row can still be changed or refunded.
        trials: The experiments, by their names.
        counted: The rows that count, by their keys.
        closed_before: Rows from before this time stay as they were counted.
        final_days: Final figures by day and placement, and then by user, so that an erasure can take a user out.
    """

    window: timedelta
    corrections: timedelta
    trials: dict
    showings: list = field(default_factory=list)
    counted: dict = field(default_factory=dict)
    closed_before: datetime | None = None
    final_days: dict = field(default_factory=dict)

    def take_in(self, source, purged, today):
        """Counts an accepted night. `source` has the rows by their keys, and `purged` the keys dropped as old."""
        for key in source.keys() | self.counted.keys():
            old = self.counted.get(key)
            new = source.get(key)
            if key in purged or (self.closed_before and (old or new).at < self.closed_before):
                continue
            if not new:
                del self.counted[key]
            elif old:
                self.counted[key] = replace(old, revenue=new.revenue)
            else:
                self.counted[key] = new
        self.closed_before = today - self.corrections
        final_before = (today - self.window - self.corrections).date()
        for (day, placement), parts in self._parts_of_days().items():
            if day < final_before:
                self.final_days.setdefault((day, placement), parts)
        for trial in self.trials.values():
            self._note_earlier(trial, source)
            if trial.stop <= today - self.corrections and trial.final_members is None:
                trial.final_members = self.members(trial)

    def erase(self, users):
        self.showings = [showing for showing in self.showings if showing.user not in users]
        self.counted = {key: row for key, row in self.counted.items() if row.user not in users}
        final_members = [trial.final_members for trial in self.trials.values() if trial.final_members]
        for parts in (*self.final_days.values(), *final_members):
            for user in users:
                parts.pop(user, None)

    def purchases(self):
        """Each user's purchases, less their refunds."""
        net = {key: row.revenue for key, row in self.counted.items() if row.revenue >= 0}
        for row in self.counted.values():
            if row.refunds in net and row.at - self.counted[row.refunds].at <= self.corrections:
                net[row.refunds] += row.revenue
        by_user = {}
        for key, revenue in net.items():
            row = self.counted[key]
            by_user.setdefault(row.user, []).append((row.user, row.item, row.at, revenue))
        return by_user

    def _parts_of_days(self):
        days = {}
        purchases = self.purchases()
        for user in {showing.user for showing in self.showings}:
            own = [showing for showing in self.showings if showing.user == user]
            bought = purchases.get(user, []) if user else []
            for day, part in reference.credit(own, bought, self.window).items():
                days.setdefault(day, {})[user] = part
        return days

    def days(self):
        """Lists, users, items taken and revenue by (day, placement)."""
        days = self._parts_of_days() | self.final_days
        return {day: tuple(np.round(np.sum(list(parts.values()), axis=0), 2)) for day, parts in days.items() if parts}

    def members(self, trial):
        """The experiment's members, by user."""
        if trial.final_members is not None:
            return trial.final_members
        first = {}
        purchases = self.purchases()
        for placement, user, _, at in self.showings:
            if placement == trial.placement and user and trial.start <= at < trial.stop:
                first[user] = min(at, first.get(user, at))
        members = {}
        for user, shown_at in first.items():
            own = [revenue for _, _, at, revenue in purchases.get(user, []) if shown_at <= at < trial.stop]
            members[user] = Member(first_shown=shown_at, revenue=sum(own), rows=len(own))
        return members

    def _note_earlier(self, trial, source):
        def before(weeks):
            start = trial.start - timedelta(weeks=weeks)
            return [row for row in source.values() if start <= row.at < trial.start and row.user and row.item]

        four_weeks = before(4)
        sixteen_weeks = before(16)
        if trial.usual_users is None and self.members(trial):
            buyers = {row.user for row in four_weeks if row.revenue >= 0}
            trial.usual_users = max(len(buyers) / 4, 100)
        for user in self.members(trial).keys() - trial.earlier.keys():
            trial.earlier[user] = []
            for rows in (four_weeks, sixteen_weeks):
                amounts = [row.revenue for row in rows if row.user == user]
                purchases = sum(amount >= 0 for amount in amounts)
                trial.earlier[user] += [max(sum(amounts), 0), purchases]

    def figures(self, trial, metric):
        """The second arm's users, plain mean, mean, lift, low and high. The metric is "revenue" or "rows"."""
        members = self.members(trial)
        arms = np.array([trial.arms[user] for user in members])
        totals = np.array([getattr(member, metric) for member in members.values()], float)
        days = np.array([[(trial.start - member.first_shown) / DAY] for member in members.values()])
        earlier = np.array([trial.earlier[user] for user in members], float)
        earlier = np.column_stack([regression.capped(column) for column in earlier.T])
        width = errors_wide(len(arms), trial.usual_users, comparisons=2)
        found = regression.compared(totals, np.hstack([earlier, days, earlier * days]), arms, width)
        return (arms.sum(), totals[arms == 1].mean(), *found)

    def move(self, shift):
        """Puts every time back, as `let_days_pass` does."""
        self.showings = [showing._replace(at=showing.at - shift) for showing in self.showings]
        self.counted = {key: replace(row, at=row.at - shift) for key, row in self.counted.items()}
        self.closed_before -= shift
        self.final_days = {(day - shift, placement): parts for (day, placement), parts in self.final_days.items()}
        for trial in self.trials.values():
            trial.start -= shift
            trial.stop -= shift
            if trial.final_members:
                trial.final_members = {
                    user: member._replace(first_shown=member.first_shown - shift)
                    for user, member in trial.final_members.items()
                }
