"""The protocol “Every moment”: a night at each midnight, and a request just before somebody takes a new item."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ease_pipeline.jobs.today.reader import Reader
from tests.support.reading import night
from tests.support.real_data import path_of

NIGHTS = {"globo-news": 3, "merchandise-store": 4, "deskdrop": 8, "movietweetings": 4}
DAY = pd.Timedelta(days=1)
DELAY = pd.Timedelta(minutes=1)  # Everybody's events count once they are so old.
LIST = "SELECT array_agg(item_id ORDER BY rank) FROM ease.recommend_at(%s, %s::bigint, %s::bigint[])"


def gain(items, wanted):
    return 1 / np.log2(items.index(wanted) + 2) if wanted in (items or []) else 0.0


@dataclass(frozen=True)
class EveryMoment:
    """`rows` are in time order, and `is_new` marks each user's first row of an item."""

    rows: pd.DataFrame
    midnights: list

    @classmethod
    def of(cls, name, days_earlier=0):
        rows = pd.read_parquet(path_of(f"{name}/events.parquet"))[["user_id", "item_id", "time"]]
        rows = rows.sort_values("time", kind="stable").reset_index(drop=True)
        last = rows.time.max().floor("D") - days_earlier * DAY
        midnights = [last - back * DAY for back in range(NIGHTS[name], 0, -1)]
        return cls(rows.assign(is_new=~rows.duplicated(["user_id", "item_id"])), midnights)

    def open(self, project):
        """Load the rows before the first midnight, and leave all settings at their defaults."""
        project.create("events", "user_id bigint, item_id bigint, at timestamptz")
        project.sql("CREATE INDEX ON events (at)")
        self.add(project, self.rows[self.rows.time < self.midnights[0]])
        source = {"table": "events", "user": "user_id", "item": "item_id", "time": "at"}
        project.configure(source=source, **{"placements.home": {"list": "personal", "k": 10}})

    def add(self, project, rows):
        project.insert("events", rows[["user_id", "item_id", "time"]])

    def day_after(self, midnight):
        return self.rows[(self.rows.time >= midnight) & (self.rows.time < midnight + DAY)]

    def judged_day(self, project, midnight, step, share=1.0):
        """Replay a day through a reader, and give each moment's NDCG@10 with today's events and from the night alone.

        Rows are read once in each `step` that has a moment, so they count between a minute and a minute and a step
        after their time. A person's own newer ones are passed. Only that `share` of the steps is judged.
        """
        day = self.day_after(midnight)
        moments = day[day.is_new]
        with project.connect() as connection:
            nightly = "SELECT ARRAY(SELECT item_id FROM ease.recommend(%s::bigint) ORDER BY rank)"
            of_night = {user: connection.execute(nightly, [user]).fetchone()[0] for user in set(moments.user_id)}
        steps = [group for _, group in moments.groupby(moments.time.dt.floor(step))]
        is_judged = np.random.default_rng(0).random(len(steps)) < share

        results = []
        added = 0
        with Reader(project.settings) as reader, project.connect() as connection:
            for group in (group for group, judged in zip(steps, is_judged, strict=True) if judged):
                old_enough = day.time.searchsorted(group.time.iloc[0] - DELAY, side="right")
                self.add(project, day[added:old_enough])
                added = old_enough
                reader.read(thorough=True)
                unread = day[added : day.time.searchsorted(group.time.iloc[-1])][::-1]
                unread = list(zip(unread.user_id, unread.item_id, unread.time, strict=True))
                for user, wanted, time in zip(group.user_id, group.item_id, group.time, strict=True):
                    own = [item for other, item, at in unread if other == user and at < time]
                    [(items,)] = connection.execute(LIST, ["home", user, own])
                    results.append((gain(items, wanted), gain(of_night[user], wanted)))
        self.add(project, day[added:])
        return pd.DataFrame(results, columns=["today", "night"])

    def judged(self, project, step, share=1.0):
        """Run every night, and judge all days but the first. Return the moments, and the nights' outcomes."""
        self.open(project)
        first, *others = self.midnights
        nights = [night(project)]
        self.add(project, self.day_after(first))
        days = []
        for midnight in others:
            nights.append(night(project))
            days.append(self.judged_day(project, midnight, step, share))
        return pd.concat([day for day in days if len(day)]), nights
