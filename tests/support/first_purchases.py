"""The protocol “First purchases”: one run on the first 90% of all events, judged on what people then buy."""

from dataclasses import dataclass

import pandas as pd

from ease_pipeline.core.event_settings import DEFAULT_KEEP
from tests.support.real_data import path_of
from tests.support.reference import ndcg

GOALS = {"taobao-carts": "purchase", "merchandise-store": "purchase", "deskdrop": "LIKE", "ifdb": "played"}
MOST_ITEMS = 4000
COLUMNS = "user_id text, item_id text, at timestamptz, event text"
LISTS = "SELECT id, ARRAY(SELECT item_id FROM ease.recommend(id, 50) ORDER BY rank) FROM unnest(%s::text[]) AS id"


@dataclass(frozen=True)
class FirstPurchases:
    """`past` has the events to run on, and `wanted` the known items that were new to each known user next."""

    goal: str
    past: pd.DataFrame
    wanted: pd.Series

    @classmethod
    def of(cls, name, start=0.9, stop=1.0):
        """Judge on the events between those two quantiles of the time."""
        goal = GOALS[name]
        rows = pd.read_parquet(path_of(f"{name}/events.parquet"))[["user_id", "item_id", "time", "event"]]
        rows = rows.astype({"user_id": str, "item_id": str})
        rows = rows[rows.item_id.isin(rows.item_id.value_counts().index[:MOST_ITEMS])]
        cut, end = rows.time.quantile([start, stop])
        past = rows[rows.time <= cut]
        later = rows[(rows.time > cut) & (rows.time <= end) & (rows.event == goal)]
        later = later[later.user_id.isin(past.user_id) & later.item_id.isin(past.item_id)]
        pairs = ["user_id", "item_id"]
        had = pd.MultiIndex.from_frame(past[past.event == goal][pairs])
        later = later[~pd.MultiIndex.from_frame(later[pairs]).isin(had)]
        return cls(goal=goal, past=past, wanted=later.groupby("user_id").item_id.agg(set))

    def open(self, project):
        """Load the past as one table with a column of kinds, and leave all other settings at their defaults."""
        project.create("events", COLUMNS, self.past)
        columns = {"user": "user_id", "item": "item_id", "time": "at", "event": "event"}
        project.configure(source={"table": "events", "goal": [self.goal]} | columns)

    def judged(self, project, schema="ease", *, without_viewed=False):
        """The NDCG@10 of what `recommend` gives each user, perhaps less the items that they have only signs for."""
        lists = dict(project.sql(LISTS.replace("ease.", f"{schema}."), list(self.wanted.index)))
        if without_viewed:
            recent = self.past[self.past.time > self.past.time.max() - pd.Timedelta(DEFAULT_KEEP.upper())]
            viewed = recent.groupby("user_id").item_id.agg(set)
            lists = {
                user: [item for item in items if item not in viewed.get(user, ())] for user, items in lists.items()
            }
        return pd.Series({user: ndcg(lists[user][:10], items) for user, items in self.wanted.items()})
