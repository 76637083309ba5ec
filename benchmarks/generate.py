"""Long-tailed interactions with tastes, trends and times."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

DAY = 86_400
LAST_DAY = 20_089  # 2025-01-01


@dataclass(frozen=True)
class Shape:
    users: int
    items: int
    rows: int

    def scaled(self, factor: float) -> "Shape":
        return Shape(int(self.users * factor), int(self.items * factor), int(self.rows * factor))


SMALL = Shape(30_000, 5000, 1_000_000)
STANDARD = Shape(136_677, 20_108, 10_000_000)
HUGE = Shape(2_000_000, 1_000_000, 30_000_000)


def generate(shape: Shape, days: int = 730, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Users, items and seconds, in time order. Every user and item occurs; about one row in twenty repeats a pair.

    Activity is log-normal and popularity follows Zipf's law. Half of a user's rows fall in one of their two tastes.
    """
    random = np.random.default_rng(seed)
    activity = np.minimum(random.lognormal(0, 1, shape.users), 60)
    users = np.repeat(
        np.arange(shape.users), 1 + random.multinomial(shape.rows - shape.users, activity / activity.sum())
    )
    tastes = max(shape.items // 1500, 2)
    popularity = 1 / (np.arange(shape.items) + 120.0)
    ranks = np.searchsorted(np.cumsum(popularity / popularity.sum()), random.random(shape.rows))
    own = random.integers(tastes, size=(shape.users, 2))[users, random.integers(2, size=shape.rows)]
    ranks = np.where(random.random(shape.rows) < 0.5, ranks - ranks % tastes + own, ranks) % shape.items
    ranks[random.choice(shape.rows, shape.items, replace=False)] = np.arange(shape.items)
    items = random.permutation(shape.items)[ranks]
    season = random.random(shape.items)[items] + 0.1 * random.standard_normal(shape.rows)
    moment = np.where(random.random(shape.rows) < 0.3, season % 1, random.random(shape.rows))
    seconds = ((LAST_DAY - days + moment * days) * DAY).astype(np.int64)
    order = np.argsort(seconds, kind="stable")
    return users[order], items[order], seconds[order]


def binary_matrix(shape: Shape) -> sparse.csr_array:
    users, items, _ = generate(shape)
    positions = (users.astype(np.int32), items.astype(np.int32))
    matrix = sparse.csr_array((np.ones(len(users), np.float32), positions), shape=(shape.users, shape.items))
    matrix.data[:] = 1
    return matrix


def generate_shop(shape: Shape, seed: int = 0) -> pa.Table:
    """Those rows in baskets of about four. One in seven is a repeat, and as many follow from an earlier item."""
    (users, items, seconds), random = generate(shape, seed=seed), np.random.default_rng(seed + 1)
    order, place = np.argsort(users, kind="stable"), np.arange(shape.rows)
    users, items, seconds = users[order], items[order], seconds[order]
    first = np.searchsorted(users, users)
    basket = np.maximum.accumulate(np.where((place == first) | (random.random(shape.rows) < 0.25), place, 0))
    kind = np.where(basket > first, random.integers(7, size=shape.rows), -1)
    kind[np.unique(items, return_index=True)[1]] = -1  # so that every item still occurs
    by_popularity = np.argsort(np.bincount(items), kind="stable")
    successor = np.empty_like(by_popularity)
    successor[by_popularity] = np.roll(by_popularity, 1)
    earlier = first + (random.random(shape.rows) ** 2 * (basket - first)).astype(int)
    items = np.select([kind == 0, kind == 1], [items[earlier], successor[items[basket - 1]]], items)
    order = np.argsort(seconds[basket], kind="stable")
    return as_table(users[order], items[order], seconds[basket][order], basket[order])


def as_table(users: np.ndarray, items: np.ndarray, seconds: np.ndarray, baskets: np.ndarray | None = None) -> pa.Table:
    columns = {
        "user_id": users,
        "item_id": items,
        "created_at": pa.array(seconds * 1_000_000, pa.timestamp("us", "UTC")),
    }
    return pa.table(columns | ({} if baskets is None else {"order_id": baskets}))


def generate_catalog(shape: Shape, seed: int = 0) -> pa.Table:
    """Titles of five words, a fifth of the items in families of four, and one item in fifty without rows."""
    random, ids = np.random.default_rng(seed), np.arange(shape.items + shape.items // 50)
    words = (shape.items ** random.random((len(ids), 5))).astype(int)
    titles = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
    return pa.table({"id": ids, "title": titles, "family": pa.array(ids // 4, mask=ids // 4 % 5 > 0)})
