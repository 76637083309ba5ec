"""Long-tailed interactions with tastes, trends and times."""

from dataclasses import dataclass

import numpy as np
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
