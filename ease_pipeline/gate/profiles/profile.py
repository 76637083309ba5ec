"""A version's profile is the little that the gate must remember of it, in order to judge a later one."""

from typing import Annotated, Self, TypeAlias

import numpy as np
from pydantic import BaseModel

from ease_pipeline.core.arrays import Array, Keys, ListItems, Positions
from ease_pipeline.core.durations import DAY
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.evaluation.metrics import Measured, standard_error
from ease_pipeline.gate.profiles.days import DAY_RECORD
from ease_pipeline.gate.profiles.packed import Packed
from ease_pipeline.gate.profiles.rows import ITEM_PAST, RowSample
from ease_pipeline.gate.profiles.sketch import Sketch, short_keys

FORMAT = 3
LISTED_USERS = 300
TopTens: TypeAlias = dict[int, list[int]]  # by hashes of ids


class DataProfile(BaseModel):
    settings: str  # a digest of those that decide what R is
    counts: dict[str, int]
    clock: float | None
    span: float | None
    sketches: dict[str, Sketch]
    lookalikes: dict[int, int]
    twins: int
    undated_rows: int | None  # Those have no time, or one in the future. None means that the source has no times.
    rows: RowSample
    recent_rows: RowSample | None
    days: Annotated[Array, Packed(DAY_RECORD)]
    item_pasts: Annotated[Array, Packed(ITEM_PAST)] | None
    event_rows: dict[str, int]
    unmeasured: list[str] = []  # the checks that cannot use this profile
    quiet_events: list[str] = []  # those that had stopped already

    @property
    def last_day(self) -> int | None:
        return None if self.clock is None else int(self.clock // DAY)


class Quality(BaseModel):
    users: int
    ndcg: float
    error: float
    lead: float  # over popularity
    lead_error: float

    @classmethod
    def of(cls, own: Measured, popularity: Measured) -> Self:
        values, lead = own.ndcg_by_user, own.ndcg_by_user - popularity.ndcg_by_user
        errors = {"error": standard_error(values), "lead_error": standard_error(lead)}
        return cls(users=len(values), ndcg=values.mean(), lead=lead.mean(), **errors)


def top_tens(data: Dataset, users: Positions, items: ListItems) -> TopTens:
    """Keep the lists of the users with the lowest hashes, so that two versions' samples overlap."""
    lowest = np.argsort(data.row_keys[users])[:LISTED_USERS]
    lists = [short_keys(data.items.keys[row[row >= 0]]) for row in items[lowest]]
    return dict(zip(short_keys(data.row_keys[users[lowest]]), lists, strict=True))


class ModelProfile(BaseModel):
    quality: Quality | None
    lists: TopTens  # by plain scores
    neighbor_lists: TopTens  # item-knn's, which neither λ nor the kind of model can move


class RulesProfile(BaseModel):
    allowed_share: float  # of all pairs of a user and an item


class Profile(BaseModel):
    format: int = FORMAT
    data: DataProfile
    model: ModelProfile | None  # absent if the weights were unusable
    rules: RulesProfile | None = None  # likewise
    figures: dict[str, float] = {}  # what each check measured, from which later nights learn what is usual
    follows: int | None = None  # the trained version whose data this one's was found to continue
    erased_users: int = 0  # since it was taken
    erased_rows: float = 0.0  # as a share

    def forget(self, user_keys: Keys, known: int) -> None:
        """Remove the hashes of erased users, and note how much of the data went with them."""
        gone, users = set(short_keys(user_keys)), self.data.sketches["user"]
        users.members = [member for member in users.members if member not in gone]
        for lists in (self.model.lists, self.model.neighbor_lists) if self.model else ():
            for user in gone:
                lists.pop(user, None)
        for sample in filter(None, (self.data.rows, self.data.recent_rows)):
            is_theirs, rows = np.isin(sample.entries["user"], list(gone)), sample.entries["rows"]
            if sample is self.data.rows:
                self.erased_rows += (1 - self.erased_rows) * float(rows[is_theirs].sum() / max(rows.sum(), 1))
            sample.entries = sample.entries[~is_theirs]
        self.erased_users += known
