"""Caps limit how many items of one category, or of one family, a list may hold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy import sparse

from ease_pipeline.compute.kernels import kernel, over_ranges
from ease_pipeline.compute.matrices import (
    Matrix,
    Rows,
    as_ones,
    column_sums,
    entry_rows,
    from_lists,
    from_rows,
    row_sizes,
    rows_of,
    transposed,
)
from ease_pipeline.compute.topk.lists import Lists, Ranking, at_slots
from ease_pipeline.core.arrays import Array, ItemGroups, ListItems, Mask, Positions

# Each place under a cap gets QUOTA candidates, and each place in a list DEPTH. A retry multiplies both.
QUOTA, DEPTH, DEEPENING = 4, 3, 4


@kernel
def _choose(
    candidates: Array, groups: Rows, limits: Array, main: Array, quota: int, chosen: Array, start: int, stop: int
) -> Array:
    """Take each row's candidates in order, while all their groups have room, and write their slots to `chosen`.

    Return the rows that are in doubt, because the candidates of a group ran out while it still had room.
    """
    starts, members, _ = groups
    taken, offered = np.zeros(len(limits), np.int32), np.zeros(len(limits), np.int32)
    in_doubt = np.zeros(stop - start, np.bool_)
    for row in range(start, stop):
        filled = 0
        for slot, item in enumerate(candidates[row]):
            if item < 0 or filled == chosen.shape[1]:
                break
            own, has_room = members[starts[item] : starts[item + 1]], True
            for own_group in own:
                has_room &= taken[own_group] < limits[own_group]
            if has_room:
                chosen[row, filled], filled = slot, filled + 1
                for own_group in own:
                    taken[own_group] += 1
            if main[item] >= 0:
                offered[main[item]] += 1
                in_doubt[row - start] |= offered[main[item]] == quota and taken[main[item]] < limits[main[item]]
        in_doubt[row - start] |= filled < chosen.shape[1] and candidates[row, -1] >= 0
        for item in candidates[row]:
            for member in members[starts[item] : starts[item + 1]] if item >= 0 else members[:0]:
                taken[member] = offered[member] = 0
    return in_doubt


@dataclass(frozen=True, eq=False)
class Caps:
    """A group is a category or a family, and an item counts in each of its groups."""

    groups: Matrix  # items × groups: the categories, and then the families
    limits: Array  # for each group
    first_family: int

    @classmethod
    def of(cls, categories: Matrix, category_cap: int, families: Matrix, family_cap: int) -> Self:
        """Combine two matrices of items × groups. A group that is too small to break its cap is dropped."""
        binding = [
            as_ones(members)[:, np.flatnonzero((column_sums(members) > cap) & bool(cap))]
            for members, cap in ((categories, category_cap), (families, family_cap))
        ]
        groups, sizes = sparse.hstack(binding, format="csr"), [members.shape[1] for members in binding]
        return cls(from_rows(*rows_of(groups), sum(sizes)), np.repeat([category_cap, family_cap], sizes), sizes[0])

    @cached_property
    def of_families(self) -> Self:
        return type(self)(self.groups[:, self.first_family :], self.limits[self.first_family :], 0)

    @cached_property
    def _main(self) -> ItemGroups:
        """Give each item's largest group, which is likeliest to be full."""
        order = np.lexsort((column_sums(self.groups)[self.groups.indices], entry_rows(self.groups)))
        largest = np.append(self.groups.indices[order], -1)[self.groups.indptr[1:] - 1]
        return np.where(row_sizes(self.groups) > 0, largest, -1).astype(np.int32)

    def longest_list(self, eligible: Mask) -> int:
        """Give a length that no list of those items can pass."""
        free, *members = np.bincount(self._main[eligible] + 1, minlength=len(self.limits) + 1)
        return int(free + np.minimum(members, self.limits).sum())

    def applied(self, candidates: Lists, k: int, quota: int = 0) -> tuple[Lists, Mask]:
        """Return the first k of each row that fit, and the rows for which more candidates could change that."""
        slots = np.full((len(candidates.items), k), -1, np.int32)
        arguments = (candidates.items, rows_of(self.groups), self.limits, self._main, quota, slots)
        in_doubt = np.concatenate(
            [np.zeros(0, bool), *over_ranges(partial(_choose, *arguments), len(slots), per_core=2)]
        )
        return at_slots(candidates, slots), in_doubt

    def for_kernels(self, ranking: Ranking) -> Ranking:
        """Ask a kernel to cap each item's main group.

        That is the whole rule if no item has two groups and all have one limit, as with families.
        """
        return replace(ranking, categories=self._main, category_cap=int(self.limits.max(initial=0)))

    def ranked(self, rank: Callable[[Positions | slice, Ranking], Lists], ranking: Ranking) -> Lists:
        """Rank under the caps, where `rank` ranks some of the rows.

        Kernels know only one group for each item, so they find candidates, and rows in doubt are ranked again with
        more.
        """
        cap, most = int(self.limits.max(initial=0)), self.groups.shape[0]
        if row_sizes(self.groups).max() <= 1 and (self.limits == cap).all():
            return rank(slice(None), self.for_kernels(ranking))

        def attempt(rows: Positions | slice, factor: int) -> tuple[Lists, Mask]:
            quota, depth = QUOTA * factor * cap, min(DEPTH * factor * ranking.k, most + 1)
            found = rank(rows, replace(ranking, k=depth, categories=self._main, category_cap=quota))
            return self.applied(found, ranking.k, quota)

        (lists, in_doubt), factor = attempt(slice(None), 1), 1
        while len(rows := np.flatnonzero(in_doubt)):
            factor *= DEEPENING
            for part in np.array_split(rows, min(len(rows), 1 + len(rows) * factor // len(in_doubt))):
                (lists.items[part], lists.scores[part]), in_doubt[part] = attempt(part, factor)
        return lists

    def shared(self, lists: ListItems, items: Positions) -> Matrix:
        """Make a matrix of lists × `items`, with an entry where the list has a member of one of that item's groups."""
        theirs = self.groups[items]
        matters = np.append(self.groups @ column_sums(theirs) > 0, False)
        listed = from_lists(np.where(matters[lists], lists, -1), np.ones(lists.shape, np.float32), self.groups.shape[0])
        return (listed @ self.groups) @ transposed(theirs)
