"""Slow, obvious float64 versions of what the package computes."""

import numpy as np
import pandas as pd
from hypothesis import strategies
from scipy import sparse

from ease_pipeline.compute.matrices import as_matrix


def ease_weights(dense, regularization):
    dense = np.asarray(dense, np.float64)
    inverse = np.linalg.inv(dense.T @ dense + regularization * np.eye(dense.shape[1]))
    weights = -inverse / inverse.diagonal()
    np.fill_diagonal(weights, 0)
    return weights


def normalized_weights(dense, regularization, growth, power):
    gram = dense.T @ dense
    sizes = gram.diagonal()
    ridges = regularization * 2 ** (np.rint(4 * np.log2(1 + growth * sizes / regularization)) / 4)
    inverse = np.linalg.inv(gram + np.diag(ridges))
    weights = -inverse / inverse.diagonal() * (sizes[:, None] / sizes) ** power
    np.fill_diagonal(weights, 0)
    return weights


def random_matrix(users, items, seed=0, density=0.2, weighted=False):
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
    """Right scores, for allowed items, and none better left out. Near ties may fall either way."""
    best = -np.sort(-np.where(allowed, expected, -np.inf), axis=1)[:, : items.shape[1]]
    best = np.pad(best, ((0, 0), (0, items.shape[1] - best.shape[1])), constant_values=-np.inf)
    listed = items >= 0
    assert (listed == np.isfinite(best)).all()
    rows = np.nonzero(listed)[0]
    assert allowed[rows, items[listed]].all()
    assert len(np.unique(rows * expected.shape[1] + items[listed])) == len(rows)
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


def assert_published(lists, table, regularization, k=100, allowed=None, relative=False):
    expected = table.to_numpy() @ ease_weights(table, regularization)
    items, scores = np.full((len(table), k), -1), np.full((len(table), k), -np.inf)
    rows, ranks = table.index.get_indexer(lists.user_id), lists["rank"].to_numpy() - 1
    assert (rows >= 0).all()
    items[rows, ranks], scores[rows, ranks] = table.columns.get_indexer(lists.item_id), lists.score
    tolerance = 1e-4 * np.maximum(1, np.abs(expected).max(axis=1, keepdims=True)) if relative else 1e-4
    assert_top_k(items, scores, expected, table.to_numpy() == 0 if allowed is None else allowed, tolerance)


def shop_table(project):
    return table_of(project.sql("SELECT DISTINCT customer_id, product_id, 1 FROM orders"))


def ndcg(ranked, relevant, k=10):
    gains = [1 / np.log2(rank + 2) for rank, item in enumerate(ranked[:k]) if item in relevant]
    return sum(gains) / sum(1 / np.log2(rank + 2) for rank in range(min(k, len(relevant))))


def credit(showings, rows, window):
    """Lists, users, items taken and revenue by (day, placement), one row and one showing at a time.

    A showing is (placement, user, items, time), in the order of logging, and a row is (user, item, time, revenue).
    """
    found, users = {}, {}
    for placement, user, _, at in showings:
        found.setdefault((at.date(), placement), [0, 0, 0, 0.0])[0] += 1
        users.setdefault((at.date(), placement), set()).update({user} - {None})
    for key, seen in users.items():
        found[key][1] = len(seen)
    for user, item, at, revenue in rows:
        shown = [(t, n, p) for n, (p, u, items, t) in enumerate(showings) if u == user and item in items]
        if before := [entry for entry in shown if at - window <= entry[0] <= at]:
            time, _, placement = max(before)
            found[time.date(), placement][2] += 1
            found[time.date(), placement][3] += revenue
    return {key: (lists, people, taken, round(earned, 2)) for key, (lists, people, taken, earned) in found.items()}
