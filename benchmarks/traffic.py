"""Views of the generated shop by customers and by visitors, a day at a time."""

import numpy as np
import pyarrow as pa

from benchmarks.generate import DAY
from ease_pipeline.compute.grouping import group
from ease_pipeline.compute.hashing import scrambled

CUSTOMERS_SHARE = 0.1  # of the views
LOGGED_IN = 0.8  # The rest of a customer's views have only the cookie.
RETURNING = 0.15  # So many visitors of a day are added from the week before.
PAUSE = 30  # seconds between two views


class Traffic:
    """Each person views what one customer has ordered, or else what anybody has. So views follow tastes.

    Args:
        orders: The shop's rows.
        views: The number of views of a day.
        visitors: The number of new visitors of a day.
    """

    def __init__(self, orders: pa.Table, views: int, visitors: int) -> None:
        self.users = orders["user_id"].to_numpy()
        self.items = orders["item_id"].to_numpy()
        self.seconds = orders["created_at"].cast(pa.int64()).to_numpy() // 1_000_000
        self.by_user = group(self.users, self.users.max() + 1)
        self.by_item = group(self.items, self.items.max() + 1)
        self.views = views
        self.visitors = visitors

    @staticmethod
    def _any_row(random: np.random.Generator, groups: tuple[np.ndarray, np.ndarray], wanted: np.ndarray) -> np.ndarray:
        """Picks one order row of each wanted user or item."""
        starts, order = groups
        return order[random.integers(starts[wanted], starts[wanted + 1])]

    def _visits(self, random: np.random.Generator, models: np.ndarray, views: int) -> tuple[np.ndarray, ...]:
        """Each view's person, item and second of the day. `models` has the customer whose taste each person shares."""
        activity = random.lognormal(0, 1, len(models))
        sizes = 1 + random.multinomial(views - len(models), activity / activity.sum())
        person = np.repeat(np.arange(len(models)), sizes)
        step = np.arange(views) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        rows = self._any_row(random, self.by_user, models[person])
        is_idle = random.random(views) < 0.3
        rows[is_idle] = random.integers(len(self.items), size=is_idle.sum())
        seconds = (random.random(len(models))[person] * DAY + PAUSE * step) % DAY
        return person, self.items[rows], seconds

    def _of_strangers(self, random: np.random.Generator, day: int, views: int) -> tuple[np.ndarray, ...]:
        first = day * self.visitors
        returning = random.integers(first - 7 * self.visitors, first, int(RETURNING * self.visitors))
        cookies = np.append(np.arange(first, first + self.visitors), returning)
        models = (scrambled(cookies) % np.uint64(self.users.max() + 1)).astype(np.int64)
        person, items, seconds = self._visits(random, models, views)
        return np.full(views, -1), cookies[person], items, seconds

    def _of_customers(self, random: np.random.Generator, day: int, views: int) -> tuple[np.ndarray, ...]:
        """They browse like somebody with whom they share an item, and look at half of what they order the next day."""
        first, last = np.searchsorted(self.seconds, [(day + 1) * DAY, (day + 2) * DAY])
        ordered = np.arange(first, last, 2)
        customers = self.users[random.integers(len(self.users), size=views // 10)]
        shared_items = self.items[self._any_row(random, self.by_user, customers)]
        models = self.users[self._any_row(random, self.by_item, shared_items)]
        person, items, seconds = self._visits(random, models, views - len(ordered))
        users = np.append(customers[person], self.users[ordered])
        return (
            np.where(random.random(views) < LOGGED_IN, users, -1),
            -1 - users,
            np.append(items, self.items[ordered]),
            np.append(seconds, self.seconds[ordered] % DAY),
        )

    def day(self, day: int) -> pa.Table:
        """The views of a day since 1970, in time order."""
        random = np.random.default_rng(day)
        of_customers = int(CUSTOMERS_SHARE * self.views)
        parts = (
            self._of_customers(random, day, of_customers),
            self._of_strangers(random, day, self.views - of_customers),
        )
        users, cookies, items, seconds = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(seconds)
        microseconds = ((day * DAY + seconds[order]) * 1_000_000).astype(np.int64)
        users = users[order].astype(np.int32)
        columns = {
            "viewed_at": pa.array(microseconds, pa.timestamp("us", "UTC")),
            "user_id": pa.array(users, mask=users < 0),
            "item_id": items[order].astype(np.int32),
            "cookie": pa.array(scrambled(cookies[order].view(np.uint64))).cast(pa.string()),
        }
        return pa.table(columns)
