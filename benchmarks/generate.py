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
        return Shape(users=int(self.users * factor), items=int(self.items * factor), rows=int(self.rows * factor))


SMALL = Shape(users=30_000, items=5000, rows=1_000_000)
STANDARD = Shape(users=136_677, items=20_108, rows=10_000_000)
HUGE = Shape(users=2_000_000, items=1_000_000, rows=30_000_000)


def generate(shape: Shape, days: int = 730, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Users, items and seconds, in time order. Every user and item occurs; about one row in twenty repeats a pair.

    Activity is log-normal and popularity follows Zipf's law. Half of a user's rows fall in one of their two tastes.
    """
    random = np.random.default_rng(seed)
    activity = np.minimum(random.lognormal(0, 1, shape.users), 60)
    rows_by_user = 1 + random.multinomial(shape.rows - shape.users, activity / activity.sum())
    users = np.repeat(np.arange(shape.users), rows_by_user)

    # An item's taste is its rank in popularity, modulo the number of tastes.
    tastes = max(shape.items // 1500, 2)
    popularity = 1 / (np.arange(shape.items) + 120.0)
    ranks = np.searchsorted(np.cumsum(popularity / popularity.sum()), random.random(shape.rows))
    tastes_by_user = random.integers(tastes, size=(shape.users, 2))
    own = tastes_by_user[users, random.integers(2, size=shape.rows)]
    follows_taste = random.random(shape.rows) < 0.5
    ranks = np.where(follows_taste, ranks - ranks % tastes + own, ranks) % shape.items
    ranks[random.choice(shape.rows, shape.items, replace=False)] = np.arange(shape.items)  # Every item gets a row.
    items = random.permutation(shape.items)[ranks]

    season = random.random(shape.items)[items] + 0.1 * random.standard_normal(shape.rows)
    is_seasonal = random.random(shape.rows) < 0.3
    moment = np.where(is_seasonal, season % 1, random.random(shape.rows))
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
    """The rows of `generate`, in baskets of about four.

    After a user's first basket, one row in seven repeats an earlier item, and as many follow from the last basket.
    """
    users, items, seconds = generate(shape, seed=seed)
    order = np.argsort(users, kind="stable")
    users = users[order]
    items = items[order]
    seconds = seconds[order]

    # For each row, `first` is the place of its user's first row, and `basket` that of its basket's first row.
    random = np.random.default_rng(seed + 1)
    place = np.arange(shape.rows)
    first = np.searchsorted(users, users)
    opens_basket = (place == first) | (random.random(shape.rows) < 0.25)
    basket = np.maximum.accumulate(np.where(opens_basket, place, 0))

    repeat = 0
    follower = 1
    untouched = -1
    kind = np.where(basket > first, random.integers(7, size=shape.rows), untouched)
    kind[np.unique(items, return_index=True)[1]] = untouched  # Each item keeps a row, so that all still occur.
    by_popularity = np.argsort(np.bincount(items), kind="stable")
    successor = np.empty_like(by_popularity)
    successor[by_popularity] = np.roll(by_popularity, 1)
    earlier = first + (random.random(shape.rows) ** 2 * (basket - first)).astype(int)
    items = np.select([kind == repeat, kind == follower], [items[earlier], successor[items[basket - 1]]], items)
    order = np.argsort(seconds[basket], kind="stable")
    return as_table(users[order], items[order], seconds[basket][order], basket[order])


def as_table(users: np.ndarray, items: np.ndarray, seconds: np.ndarray, baskets: np.ndarray | None = None) -> pa.Table:
    columns = {
        "user_id": users,
        "item_id": items,
        "created_at": pa.array(seconds * 1_000_000, pa.timestamp("us", "UTC")),
    }
    if baskets is not None:
        columns["order_id"] = baskets
    return pa.table(columns)


def generate_catalog(shape: Shape, seed: int = 0) -> pa.Table:
    """Titles of five words, a fifth of the items in families of four, and one item in fifty without rows."""
    random = np.random.default_rng(seed)
    ids = np.arange(shape.items + shape.items // 50)
    words = (shape.items ** random.random((len(ids), 5))).astype(int)
    titles = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
    families = ids // 4
    return pa.table({"id": ids, "title": titles, "family": pa.array(families, mask=families % 5 > 0)})
