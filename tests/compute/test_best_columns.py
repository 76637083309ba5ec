"""The heaps give the lists that a full sort gives."""

import numpy as np
import pytest

from ease_pipeline.compute.matrices import as_matrix
from ease_pipeline.compute.topk.lists import Ranking, best_columns, heaviest_columns


def slow_best(scores, allowed, k, categories, cap):
    chosen = []
    for item in np.argsort(-scores, kind="stable"):
        if not allowed[item] or len(chosen) == k:
            continue
        if not cap or (categories[chosen] == categories[item]).sum() < cap:
            chosen.append(item)
    return chosen + [-1] * (k - len(chosen))


def tables(random, width):
    """The rows have ties, outliers, and scores in rising and in falling order."""
    plain = random.normal(size=(4, width))
    sampled = np.arange(width) % 16 == 0
    ordered = np.sort(plain[:1])
    rows = [plain, plain.round(), plain + 9 * sampled, plain - 9 * sampled, ordered, -ordered, 0 * ordered]
    return np.vstack(rows).astype(np.float32)


@pytest.mark.parametrize("width", [1, 63, 64, 1500])
@pytest.mark.parametrize(("k", "cap"), [(1, 0), (10, 0), (60, 0), (10, 1), (60, 2)])
def test_best_columns_equal_a_full_sort(width, k, cap):
    random = np.random.default_rng(width + k)
    table = tables(random, width)
    eligible = random.random(width) < 0.9
    blocked = (table > 1) & (random.random(table.shape) < 0.9)
    categories = random.integers(12, size=width).astype(np.int32)
    ranking = Ranking(
        k=k,
        eligible=eligible,
        scale=np.ones(width, np.float32),
        bias=np.zeros(width, np.float32),
        categories=categories,
        category_cap=cap,
    )
    expected = [slow_best(row, eligible & ~own, k, categories, cap) for row, own in zip(table, blocked, strict=True)]
    assert best_columns(table, as_matrix(blocked), ranking).items.tolist() == expected


def test_heaviest_columns_go_by_size_and_leave_zeros_out():
    table = tables(np.random.default_rng(0), 1500)
    expected = [slow_best(np.abs(row), row != 0, k=40, categories=None, cap=0) for row in table]
    assert heaviest_columns(table, Ranking.plain(1500, 40)).items.tolist() == expected
