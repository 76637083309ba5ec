"""Slow, obvious float64 versions of what the package computes."""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd
from hypothesis import strategies
from scipy import sparse

from ease_pipeline.compute.matrices import as_matrix


def ease_weights(dense, regularization):
    """The textbook's weights, from item (row) to item (column), for a table of users by items."""
    dense = np.asarray(dense, np.float64)
    inverse = np.linalg.inv(dense.T @ dense + regularization * np.eye(dense.shape[1]))
    weights = -inverse / inverse.diagonal()
    np.fill_diagonal(weights, 0)
    return weights


def normalized_weights(dense, regularization, growth, power):
    """The weights with a ridge that grows with an item's size, and scaled by a power of the ratio of the two sizes."""
    gram = dense.T @ dense
    sizes = gram.diagonal()
    doublings = np.log2(1 + growth * sizes / regularization)
    ridges = regularization * 2 ** (np.rint(4 * doublings) / 4)  # A ridge grows in steps of a quarter of a doubling.
    inverse = np.linalg.inv(gram + np.diag(ridges))
    weights = -inverse / inverse.diagonal() * (sizes[:, None] / sizes) ** power
    np.fill_diagonal(weights, 0)
    return weights


def random_matrix(users, items, seed=0, density=0.2, *, weighted=False):
    """A sparse matrix of users by items. Its entries are 1, or between 0.5 and 5 if it is weighted."""
    random = np.random.default_rng(seed)
    values = random.uniform(0.5, 5, (users, items)) if weighted else np.ones((users, items))
    return as_matrix(sparse.csr_array(values * (random.random((users, items)) < density)))


matrices = strategies.builds(
    random_matrix,
    users=strategies.integers(1, 60),
    items=strategies.integers(1, 150),
    seed=strategies.integers(0, 1000),
    density=strategies.sampled_from([0.03, 0.2, 0.9]),
    weighted=strategies.booleans(),
)


def assert_top_k(items, scores, expected, allowed, tolerance=1e-4):
    """Checks that lists have the right scores, hold allowed items once each, and leave no better item out.

    Args:
        items: A list of columns for each user, padded with -1.
        scores: The scores of those entries.
        expected: The right score of every user and item.
        allowed: Whether each user may get each item.
        tolerance: How far a score may be off, for all users or as a column with a row for each. So near ties may fall
            either way.
    """
    candidates = np.where(allowed, expected, -np.inf)
    best = -np.sort(-candidates, axis=1)[:, : items.shape[1]]
    best = np.pad(best, ((0, 0), (0, items.shape[1] - best.shape[1])), constant_values=-np.inf)
    listed = items >= 0
    assert (listed == np.isfinite(best)).all()
    rows = np.nonzero(listed)[0]
    assert allowed[rows, items[listed]].all()
    cells = rows * expected.shape[1] + items[listed]
    assert len(np.unique(cells)) == len(rows)
    margin = np.broadcast_to(tolerance, items.shape)[listed]
    assert (np.abs(scores[listed] - expected[rows, items[listed]]) <= margin).all()
    assert (np.abs(scores[listed] - best[listed]) <= margin).all()


def table_of(rows):
    """Rows of user, item and value, as a users × items frame."""
    return (
        pd.DataFrame(rows, columns=["user", "item", "value"])
        .pivot(index="user", columns="item", values="value")
        .astype(float)
        .fillna(0)
    )


def assert_published(lists, table, regularization, k=100, allowed=None, *, relative=False):
    """Checks published lists against the textbook's scores.

    Args:
        lists: The entries, as `Project.lists` gives them.
        table: The frame of users by items that the model was trained on.
        allowed: Whether each user may get each item. None allows what they have not had.
        relative: Whether the tolerance grows with a user's largest score.
    """
    rows = table.index.get_indexer(lists.user_id)
    assert (rows >= 0).all()
    ranks = lists["rank"].to_numpy() - 1
    items = np.full((len(table), k), -1)
    items[rows, ranks] = table.columns.get_indexer(lists.item_id)
    scores = np.full((len(table), k), -np.inf)
    scores[rows, ranks] = lists.score

    expected = table.to_numpy() @ ease_weights(table, regularization)
    if allowed is None:
        allowed = table.to_numpy() == 0
    tolerance = 1e-4
    if relative:
        tolerance *= np.maximum(1, np.abs(expected).max(axis=1, keepdims=True))
    assert_top_k(items, scores, expected, allowed, tolerance)


def shop_table(project):
    return table_of(project.sql("SELECT DISTINCT customer_id, product_id, 1 FROM orders"))


def ndcg(ranked, relevant, k=10):
    gains = [1 / np.log2(rank + 2) for rank, item in enumerate(ranked[:k]) if item in relevant]
    return sum(gains) / sum(1 / np.log2(rank + 2) for rank in range(min(k, len(relevant))))


def credit(showings, rows, window):
    """Lists, users, items taken and revenue by (day, placement), one row and one showing at a time.

    A showing is (placement, user, items, time), in the order of logging, and a row is (user, item, time, revenue).
    """
    lists = Counter()
    users = defaultdict(set)
    for placement, user, _, at in showings:
        lists[at.date(), placement] += 1
        if user is not None:
            users[at.date(), placement].add(user)

    taken = Counter()
    earned = defaultdict(float)
    for buyer, item, bought_at, revenue in rows:
        candidates = [
            (at, number, placement)
            for number, (placement, user, items, at) in enumerate(showings)
            if user == buyer and item in items and bought_at - window <= at <= bought_at
        ]
        if candidates:
            # The latest showing gets the credit. Of two at one time, it is the one that was logged later.
            at, _, placement = max(candidates)
            taken[at.date(), placement] += 1
            earned[at.date(), placement] += revenue
    return {key: (lists[key], len(users[key]), taken[key], round(earned[key], 2)) for key in lists}
