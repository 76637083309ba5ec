"""A version's profile is the little that the gate must remember of it, in order to judge a later one from Postgres."""

from base64 import b64decode, b64encode
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, PlainSerializer, PlainValidator

from ease_pipeline.core.arrays import Array, Keys

# These figures of a profile are no measures. They are the newest row's time, and the share of items with words.
CLOCK = "clock"
DESCRIBED = "described"
UNDATED = np.iinfo(np.int32).min
# Rows that share a user, an item and a day have one record. `user` is a hash too, so that an erasure can find them.
SAMPLED = np.dtype([("key", "<u4"), ("user", "<u4"), ("day", "<i4"), ("rows", "<u4"), ("amount", "<f4")])
ITEM_PAST = np.dtype([("key", "<u4"), ("rows", "<u4"), ("last_day", "<i4")])
AS_BASE64 = PlainSerializer(lambda array: b64encode(array.tobytes()).decode(), return_type=str)


def _laid_out(layout: np.dtype[Any]) -> PlainValidator:
    return PlainValidator(lambda given: np.frombuffer(b64decode(given), layout) if isinstance(given, str) else given)


class RowSample(BaseModel):
    """This holds the rows whose hashes are lowest. Unlike a random sample, they can be looked for in a later source."""

    ceiling: int
    first_day: int
    entries: Annotated[Array, _laid_out(SAMPLED), AS_BASE64]  # by key


class Profile(BaseModel):
    """This describes the rows that a version was made from. It is stored as JSON with the version."""

    format: int = 3
    settings: str  # a digest of those that decide what R is
    rows: int
    users: int
    pairs: int
    first_day: int  # Days count from 1970, and are UNDATED without times.
    last_day: int
    misdated_rows: int | None
    pair_ceiling: int
    pair_sample: list[int]  # the hashes of R's pairs up to that ceiling, before any visitor has joined a user
    joined_pair_sample: list[int] | None = None  # the same afterwards, if there are guests who could join
    samples: list[RowSample]  # of all rows, and of the last week's
    item_pasts: Annotated[Array, _laid_out(ITEM_PAST), AS_BASE64]  # the commonest items, before the last day
    lookalikes: float | None  # the share of users who have nearly the items of another
    figures: dict[str, float] = {}  # what was measured, from which later nights learn what is usual
    beyond: dict[str, float] = {}  # those that were past their limits
    follows: int | None = None  # the trained version whose rows this one's were found to continue
    erased: float = 0.0  # the share of the rows that erasures have taken since

    def forget(self, user_keys: Keys, known: int) -> None:
        """Remove the hashes of erased users, and note how much of the data went with them.

        Args:
            user_keys: The hashes of their ids.
            known: How many of them the version had.
        """
        share = known / max(self.users, 1)
        for sample in self.samples:
            is_theirs = np.isin(sample.entries["user"], user_keys.astype(np.uint32))
            if sample is self.samples[0]:  # Only the first is a sample of all rows.
                rows = sample.entries["rows"]
                share = max(share, float(rows[is_theirs].sum() / max(rows.sum(), 1)))
            sample.entries = sample.entries[~is_theirs]
        self.erased += (1 - self.erased) * min(share, 1)
