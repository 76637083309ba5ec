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

QUOTA = 4  # At first, a group gets this many candidates for each place under its cap.
DEPTH = 3  # At first, a row gets this many candidates for each place in its list.
DEEPENING = 4  # Each retry multiplies the quota and the depth by this.


@kernel
def _choose(
    candidates: Array, groups: Rows, limits: Array, main: Array, quota: int, chosen: Array, start: int, stop: int
) -> Array:
    """Take each row's candidates in order, while all their groups have room, and write their slots to `chosen`.

    Return, for each row, whether it is in doubt, because its candidates or those of a group ran out while there was
    still room. `main` has each item's largest group, of which the candidates hold at most `quota` members.
    """
    starts, members, _ = groups
    taken = np.zeros(len(limits), np.int32)
    offered = np.zeros(len(limits), np.int32)
    in_doubt = np.zeros(stop - start, np.bool_)
    for row in range(start, stop):
        filled = 0
        for slot, item in enumerate(candidates[row]):
            if item < 0 or filled == chosen.shape[1]:
                break
            own_groups = members[starts[item] : starts[item + 1]]
            has_room = True
            for group in own_groups:
                has_room &= taken[group] < limits[group]
            if has_room:
                chosen[row, filled] = slot
                filled += 1
                for group in own_groups:
                    taken[group] += 1
            main_group = main[item]
            if main_group >= 0:
                offered[main_group] += 1
                if offered[main_group] == quota and taken[main_group] < limits[main_group]:
                    in_doubt[row - start] = True
        if filled < chosen.shape[1] and candidates[row, -1] >= 0:
            in_doubt[row - start] = True

        # Only the counts that this row has touched are cleared for the next.
        for item in candidates[row]:
            if item >= 0:
                for group in members[starts[item] : starts[item + 1]]:
                    taken[group] = 0
                    offered[group] = 0
    return in_doubt


def _binding_groups(members: Matrix, cap: int) -> Matrix:
    """Keep the columns of those groups that have enough items to break the cap. A cap of 0 binds none."""
    is_binding = (column_sums(members) > cap) & (cap != 0)
    return as_ones(members)[:, np.flatnonzero(is_binding)]


@dataclass(frozen=True, eq=False)
class Caps:
    """A group is a category or a family, and an item counts in each of its groups.

    Attributes:
        groups: A matrix of items × groups, with a 1 for each member. The categories come first, and then the families.
        limits: For each group, the most of its items that one list may hold.
        first_family: The column of `groups` at which the families begin.
    """

    groups: Matrix
    limits: Array
    first_family: int

    @classmethod
    def of(cls, categories: Matrix, category_cap: int, families: Matrix, family_cap: int) -> Self:
        """Combine the two kinds of caps. A group that is too small to break its cap is dropped.

        Args:
            categories: A matrix of items × categories, with an entry for each member.
            category_cap: The most items of one category in a list, or 0 for no limit.
            families: A matrix of items × families, with an entry for each member.
            family_cap: The most items of one family in a list, or 0 for no limit.
        """
        categories = _binding_groups(categories, category_cap)
        # A page shows no family in two of its placements, so a family of two items counts under any cap.
        families = _binding_groups(families, min(family_cap, 1))
        groups = sparse.hstack([categories, families], format="csr")
        return cls(
            groups=from_rows(*rows_of(groups), groups.shape[1]),
            limits=np.repeat([category_cap, family_cap], [categories.shape[1], families.shape[1]]),
            first_family=categories.shape[1],
        )

    @cached_property
    def of_families(self) -> Self:
        """Give the caps on families alone."""
        first = self.first_family
        return type(self)(groups=self.groups[:, first:], limits=self.limits[first:], first_family=0)

    @cached_property
    def _main(self) -> ItemGroups:
        """Give each item's largest group, which is likeliest to be full, or -1 if the item has none."""
        by_item_and_size = np.lexsort((column_sums(self.groups)[self.groups.indices], entry_rows(self.groups)))
        last_entries = self.groups.indptr[1:] - 1
        # The appended value keeps the lookup valid where there are no entries at all.
        largest = np.append(self.groups.indices[by_item_and_size], -1)[last_entries]
        return np.where(row_sizes(self.groups) > 0, largest, -1).astype(np.int32)

    def longest_list(self, eligible: Mask) -> int:
        """Give a length that no list of those items can pass."""
        counts = np.bincount(self._main[eligible] + 1, minlength=len(self.limits) + 1)
        without_group = counts[0]
        by_group = counts[1:]
        return int(without_group + np.minimum(by_group, self.limits).sum())

    def applied(self, candidates: Lists, k: int, quota: int = 0) -> tuple[Lists, Mask]:
        """Return the first k of each row that fit, and a mask of the rows for which more candidates could change that.

        Args:
            candidates: Each row's items, best first.
            k: The length of the lists.
            quota: The most candidates that one main group was allowed in a row, or 0 if there was no such limit.
        """
        slots = np.full((len(candidates.items), k), -1, np.int32)
        choose = partial(_choose, candidates.items, rows_of(self.groups), self.limits, self._main, quota, slots)
        pieces = over_ranges(choose, len(slots), per_core=2)
        in_doubt = np.concatenate(pieces) if pieces else np.zeros(0, bool)
        return at_slots(candidates, slots), in_doubt

    def for_kernels(self, ranking: Ranking) -> Ranking:
        """Ask a kernel to cap each item's main group.

        That is the whole rule if no item has two groups and all have one limit, as with families.
        """
        return replace(ranking, categories=self._main, category_cap=int(self.limits.max(initial=0)))

    def ranked(self, rank: Callable[[Positions | slice, Ranking], Lists], ranking: Ranking) -> Lists:
        """Rank all rows under the caps.

        Kernels know only one group for each item. So they find candidates, and rows in doubt then get more.

        Args:
            rank: A function that ranks the given rows.
            ranking: What to rank by, without caps.
        """
        cap = int(self.limits.max(initial=0))
        all_rows = slice(None)
        kernels_know_the_rule = row_sizes(self.groups).max() <= 1 and (self.limits == cap).all()
        if kernels_know_the_rule:
            return rank(all_rows, self.for_kernels(ranking))

        def attempt(rows: Positions | slice, factor: int) -> tuple[Lists, Mask]:
            quota = QUOTA * factor * cap
            # With one place more than there are items, the last stays empty and shows that no candidate is missing.
            depth = min(DEPTH * factor * ranking.k, self.groups.shape[0] + 1)
            found = rank(rows, replace(ranking, k=depth, categories=self._main, category_cap=quota))
            return self.applied(found, ranking.k, quota)

        factor = 1
        lists, in_doubt = attempt(all_rows, factor)
        while in_doubt.any():
            rows = np.flatnonzero(in_doubt)
            factor *= DEEPENING
            # Deeper candidates go in parts, each of which takes about as much memory as the first attempt did.
            part_count = min(len(rows), 1 + len(rows) * factor // len(in_doubt))
            for part in np.array_split(rows, part_count):
                deeper, still_in_doubt = attempt(part, factor)
                lists.items[part] = deeper.items
                lists.scores[part] = deeper.scores
                in_doubt[part] = still_in_doubt
        return lists

    def shared(self, lists: ListItems, items: Positions) -> Matrix:
        """Make a matrix of lists × `items`, with an entry where the list has a member of one of that item's groups."""
        theirs = self.groups[items]
        matters = np.append(self.groups @ column_sums(theirs) > 0, False)  # The padding item, -1, reads the last value.
        listed = from_lists(np.where(matters[lists], lists, -1), np.ones(lists.shape, np.float32), self.groups.shape[0])
        return (listed @ self.groups) @ transposed(theirs)
