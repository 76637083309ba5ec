"""This module makes the rows that SQL answers requests from: histories, weights, each item's factors, and the pairs
from baskets.
"""

from dataclasses import dataclass, replace

import numpy as np

from ease_pipeline.compute.grouping import heaviest_first
from ease_pipeline.compute.matrices import (
    Matrix,
    as_ones,
    empty,
    entry_rows,
    from_rows,
    resized,
    row_sizes,
    values_at,
    without,
)
from ease_pipeline.core.arrays import Array
from ease_pipeline.publishing.rules import Recipients
from ease_pipeline.publishing.tables import Column, has_entries, list_columns
from ease_pipeline.scoring.live import LiveScorer, in_range

MOST_PAIRS = 50


@dataclass(frozen=True)
class RequestMaker:
    """Each public method returns the columns of the table of its name, for a range of users or items."""

    live: LiveScorer
    recipients: Recipients

    def scoring(self) -> dict[str, object]:
        """Make the version's row of version_scoring."""
        rules = self.live.rules
        limits = np.split(rules.caps.limits, [rules.caps.first_family]) if rules.caps else [np.empty(0)] * 2
        category_cap, family_cap = (int(limit[0]) if len(limit) else None for limit in limits)
        return {
            "eligible": int(rules.eligible.sum()),
            "excludes_seen": self.recipients.excludes_seen,
            "category_cap": category_cap,
            "family_cap": family_cap,
            "first_visit_weight": self.live.first_visit_weight,
        }

    def item_factors(self, start: int, stop: int) -> list[Column]:
        live, caps = self.live, self.live.rules.caps
        groups = caps.groups[start:stop] if caps else empty(stop - start, 1)
        names = np.where(groups.indices < (caps.first_family if caps else 0), groups.indices + 1, -groups.indices - 1)
        return [
            Column("integer", live.numbers[start:stop]),
            Column("item", np.arange(start, stop)),
            Column("real", in_range(live.bias[start:stop])),
            Column("real", live.popularity[start:stop]),
            Column("real", live.boost[start:stop]),
            Column("integer", names, groups.indptr),
        ]

    def item_weights(self, start: int, stop: int) -> list[Column]:
        numbers, both = self.live.numbers, self.live.weights(start, stop)
        keep = has_entries(both[0]) | has_entries(both[1])
        columns = [Column("integer", numbers[start:stop][keep])]
        for lists in both:
            items, weights = list_columns(lists, keep)
            columns += [Column("integer", numbers[items.values], items.starts), weights]
        return columns

    def item_pairs(self, start: int, stop: int) -> list[Column]:
        rules = self.live.rules
        lists, counts = self.live.items.together(start, stop, replace(rules, k=min(rules.k, MOST_PAIRS)))
        keep = has_entries(lists)
        baskets = Column.of_sizes("integer", counts, (lists.items[keep] >= 0).sum(axis=1))
        return [Column("item", start + np.flatnonzero(keep)), *list_columns(lists, keep), baskets]

    def _of_users(self, matrix: Matrix | None, start: int, stop: int) -> Matrix:
        """Take those users' rows, as ones.

        Users who are known only from a ban come after the dataset's, and have empty rows.
        """
        size, width = stop - start, len(self.live.numbers)
        if matrix is None:
            return empty(size, width)
        known = len(self.live.scorer.data.users)
        return resized(as_ones(matrix[min(start, known) : min(stop, known)]), size, width)

    def user_histories(self, start: int, stop: int) -> list[Column]:
        """Make each user's weighted history. For a user who gets no list, it holds only what they must not get."""
        data, rules, numbers = self.live.scorer.data, self.live.rules, self.live.numbers
        is_served = self.recipients.is_served[start:stop]
        found = self.live.histories(start + np.flatnonzero(is_served))
        sizes = np.zeros(stop - start, np.int64)
        sizes[is_served] = row_sizes(found.weights)
        own = from_rows(np.append(0, np.cumsum(sizes)), found.weights.indices, found.weights.data, len(numbers))

        seen, banned = (self._of_users(matrix, start, stop) for matrix in (data.seen, data.declined))
        banned = banned if rules.banned is None else banned + rules.banned[start:stop]
        only_seen = empty(*seen.shape) if seen.nnz == own.nnz else without(seen, own)
        again = found.again * (values_at(banned, entry_rows(own), own.indices) == 0) if banned.nnz else found.again

        order = heaviest_first(own)
        items = np.insert(own.indices[order], np.repeat(own.indptr[1:], row_sizes(only_seen)), only_seen.indices)
        keep = row_sizes(seen) + row_sizes(banned) > 0

        def of_served(values: Array) -> Column:
            everyone = np.zeros(stop - start, np.float32)
            everyone[is_served] = values
            return Column("real", everyone[keep])

        return [
            Column("user", start + np.flatnonzero(keep)),
            *map(of_served, (*found.visit, found.again_unit, found.audience_factor)),
            Column.of_sizes("integer", numbers[items], row_sizes(seen)[keep]),
            Column.of_sizes("real", own.data[order], sizes[keep]),
            Column.of_sizes("real", again[order], sizes[keep]),
            Column.of_sizes("integer", numbers[banned.indices], row_sizes(banned)[keep]),
        ]
