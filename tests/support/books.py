"""A plain model of what the results should be. Unlike the ledger, it is told which row is which."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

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
    refunds: int | None = None  # the key of its purchase


@dataclass
class Trial:
    placement: str
    start: datetime
    stop: datetime
    arms: dict  # by user, counted from 0
    earlier: dict = field(default_factory=dict)
    usual_users: float | None = None
    final_members: dict | None = None


@dataclass
class Books:
    window: timedelta
    corrections: timedelta
    trials: dict
    showings: list = field(default_factory=list)
    counted: dict = field(default_factory=dict)
    closed_before: datetime | None = None
    final_days: dict = field(default_factory=dict)  # Each has every user's part, so that an erasure can take that out.

    def take_in(self, source, purged, today):
        """An accepted night. `source` has the rows by their keys, and `purged` the keys that were dropped as old."""
        for key in source.keys() | self.counted.keys():
            old, new = self.counted.get(key), source.get(key)
            if key in purged or (self.closed_before and (old or new).at < self.closed_before):
                continue
            if not new:
                del self.counted[key]
            else:
                self.counted[key] = replace(old, revenue=new.revenue) if old else new
        self.closed_before = today - self.corrections
        for day, parts in self._parts_of_days().items():
            if day[0] < (today - self.window - self.corrections).date():
                self.final_days.setdefault(day, parts)
        for trial in self.trials.values():
            self._note_earlier(trial, source)
            if trial.stop <= today - self.corrections and trial.final_members is None:
                trial.final_members = self.members(trial)

    def erase(self, users):
        self.showings = [showing for showing in self.showings if showing[1] not in users]
        self.counted = {key: row for key, row in self.counted.items() if row.user not in users}
        for parts in (*self.final_days.values(), *(trial.final_members or {} for trial in self.trials.values())):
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
        days, purchases = {}, self.purchases()
        for user in {showing[1] for showing in self.showings}:
            own = [showing for showing in self.showings if showing[1] == user]
            for day, part in reference.credit(own, purchases.get(user, []) if user else [], self.window).items():
                days.setdefault(day, {})[user] = part
        return days

    def days(self):
        """Lists, users, items taken and revenue by (day, placement)."""
        days = self._parts_of_days() | self.final_days
        return {day: tuple(np.round(np.sum(list(parts.values()), axis=0), 2)) for day, parts in days.items() if parts}

    def members(self, trial):
        """Each user's first showing, revenue and rows."""
        if trial.final_members is not None:
            return trial.final_members
        first, purchases = {}, self.purchases()
        for placement, user, _, at in self.showings:
            if placement == trial.placement and user and trial.start <= at < trial.stop:
                first[user] = min(at, first.get(user, at))
        members = {}
        for user, shown_at in first.items():
            own = [revenue for _, _, at, revenue in purchases.get(user, []) if shown_at <= at < trial.stop]
            members[user] = (shown_at, sum(own), len(own))
        return members

    def _note_earlier(self, trial, source):
        def before(weeks):
            start = trial.start - timedelta(weeks=weeks)
            return [row for row in source.values() if start <= row.at < trial.start and row.user and row.item]

        spans = before(4), before(16)
        if trial.usual_users is None and self.members(trial):
            trial.usual_users = max(len({row.user for row in spans[0] if row.revenue >= 0}) / 4, 100)
        for user in self.members(trial).keys() - trial.earlier.keys():
            own = [[row.revenue for row in rows if row.user == user] for rows in spans]
            trial.earlier[user] = [part for rows in own for part in (max(sum(rows), 0), sum(x >= 0 for x in rows))]

    def figures(self, trial, metric):
        """The second arm's users, plain mean, mean, lift, low and high."""
        members = self.members(trial)
        arms = np.array([trial.arms[user] for user in members])
        totals = np.array([member[1 if metric == "revenue" else 2] for member in members.values()], float)
        days = np.array([[(trial.start - member[0]) / DAY] for member in members.values()])
        earlier = np.array([trial.earlier[user] for user in members], float)
        earlier = np.column_stack([regression.capped(column) for column in earlier.T])
        width = errors_wide(len(arms), trial.usual_users, comparisons=2)
        found = regression.compared(totals, np.hstack([earlier, days, earlier * days]), arms, width)
        return (arms.sum(), totals[arms == 1].mean(), *found)

    def move(self, shift):
        """Puts every time back, as `let_days_pass` does."""
        self.showings = [(*showing[:3], showing[3] - shift) for showing in self.showings]
        self.counted = {key: replace(row, at=row.at - shift) for key, row in self.counted.items()}
        self.closed_before -= shift
        self.final_days = {(day - shift, placement): parts for (day, placement), parts in self.final_days.items()}
        for trial in self.trials.values():
            trial.start -= shift
            trial.stop -= shift
            if trial.final_members:
                trial.final_members = {user: (at - shift, *rest) for user, (at, *rest) in trial.final_members.items()}
