"""This module makes a version's rows for users.

What a user has had changes only when they do something, so it has a row of its own that versions share. Its key is a
hash of its content. The factors on it depend on the clock, and so they are stored with the night's list.
"""

from dataclasses import dataclass

import numpy as np

from ease_pipeline.compute.hashing import row_hashes, scrambled
from ease_pipeline.compute.matrices import (
    Matrix,
    as_ones,
    empty,
    entry_rows,
    is_stored,
    row_minimums,
    row_sizes,
    values_at,
    without,
)
from ease_pipeline.core.arrays import Array, EntryValues, Keys, Mask, Positions
from ease_pipeline.publishing.rules import Recipients
from ease_pipeline.publishing.tables import Column, Columns, ItemNumbers, TableRows
from ease_pipeline.scoring.live import LiveScorer, in_range
from ease_pipeline.scoring.scorer import ENTRIES_AT_ONCE

REASONS = 10
# A weight only feeds estimates, but a chance is shown as a score. The SQL function history_entries has the same widths.
SHORTFALL_BITS = 16
CHANCE_BITS = 24


def _shares_of_top(matrix: Matrix, values: EntryValues, bits: int) -> tuple[Array, Array]:
    """Return each row's largest value, and each value's share of that as a whole number of so many bits."""
    top = np.zeros(matrix.shape[0], np.float32)
    top[row_sizes(matrix) > 0] = -row_minimums(matrix, -values)
    shares = values.astype(float) / np.where(top > 0, top, 1)[entry_rows(matrix)]
    return top, np.maximum(np.rint(shares * (2**bits - 1)), values > 0).astype(np.int32)


def _unless_usual(matrix: Matrix, values: EntryValues, usual: int) -> tuple[EntryValues, Array]:
    """Return the values, and how many each row has. A row in which all are the usual one is left empty."""
    is_needed = np.bincount(entry_rows(matrix), values != usual, matrix.shape[0]) > 0
    return values[is_needed[entry_rows(matrix)]], row_sizes(matrix) * is_needed


@dataclass(frozen=True)
class UserRows:
    """This makes the rows of `personal_lists` and `shared_histories`.

    Attributes:
        stored: The keys of the histories that Postgres has already, sorted.
    """

    live: LiveScorer
    recipients: Recipients
    numbers: ItemNumbers
    stored: Keys

    def _declined(self, users: Positions) -> Matrix:
        data = self.live.scorer.data
        return empty(len(users), len(data.items)) if data.declined is None else as_ones(data.declined[users])

    def _keys(self, users: Positions) -> Keys:
        """Hash each user's history, together with who they are."""
        data = self.live.scorer.data
        column_keys = scrambled(self.numbers.numbers)
        keys = data.row_keys[users]
        for matrix in (data.matrix[users], as_ones(data.seen[users]), self._declined(users)):
            keys = scrambled(keys + row_hashes(matrix, column_keys))
        return keys

    def _is_stored(self, keys: Keys) -> Mask:
        return np.asarray(np.searchsorted(self.stored, keys, "right") > np.searchsorted(self.stored, keys))

    def _histories(self, users: Positions, keys: Keys) -> Columns:
        """Make the users' histories. In each, the items of R come first, and then those that were only seen."""
        data = self.live.scorer.data
        numbers = self.numbers.numbers
        own = data.matrix[users]
        seen = as_ones(data.seen[users])
        declined = self._declined(users)
        only_seen = empty(*seen.shape) if seen.nnz == own.nnz else without(seen, own)
        items = np.insert(own.indices, np.repeat(own.indptr[1:], row_sizes(only_seen)), only_seen.indices)
        return {
            "history": Column("bigint", keys.view(np.int64)),
            "items": Column.of_sizes("integer", numbers[items], row_sizes(seen)),
            "amounts": Column.of_sizes("real", *_unless_usual(own, in_range(own.data), usual=1)),
            "declined": Column("integer", numbers[declined.indices], declined.indptr),
        }

    def _factors(self, users: Positions) -> Columns:
        """Make the columns that follow the clock. A factor is stored as how far it falls short of the row's largest."""
        found = self.live.histories(users)
        own = found.weights
        amounts = in_range(self.live.scorer.data.matrix[users].data)
        factors = np.divide(own.data, amounts, out=np.zeros_like(amounts), where=amounts > 0)
        top_factor, shares = _shares_of_top(own, factors, SHORTFALL_BITS)
        shortfalls = _unless_usual(own, 2**SHORTFALL_BITS - 1 - shares, usual=0)
        is_wanted = values_at(self._declined(users), entry_rows(own), own.indices) == 0
        top_chance, chances = _shares_of_top(own, found.again * is_wanted, CHANCE_BITS)
        return {
            "fade": Column("real", found.visit.fade),
            "visit_weight": Column("real", found.visit.weight),
            "again_unit": Column("real", found.again_unit),
            "audience_factor": Column("real", found.audience_factor),
            "top_factor": Column("real", top_factor),
            "top_chance": Column("real", top_chance),
            "shortfalls": Column.of_sizes("packed", *shortfalls, SHORTFALL_BITS),
            "chances": Column("packed", chances, starts=own.indptr, width=CHANCE_BITS),
        }

    def _lists(self, users: Positions) -> Columns:
        scorer = self.live.scorer
        lists, reasons = scorer.lists_with_reasons(users, self.live.rules, REASONS)
        # Features are quicker while they fit the processor's cache.
        pieces = np.array_split(users, 1 + row_sizes(scorer.data.matrix)[users].sum() // ENTRIES_AT_ONCE)
        factors = [self._factors(piece) for piece in pieces]
        columns = self.numbers.list_columns(lists, np.ones(len(users), bool))
        columns["reasons"] = self.numbers.packed(reasons, lists.items[:, : reasons.shape[1]] >= 0)
        if scorer.interest:
            columns["reminders"] = self.numbers.array(lists.items, is_stored(lists.items, scorer.viewed(users)))
        return columns | {name: Column.joined([piece[name] for piece in factors]) for name in factors[0]}

    def make(self, start: int, stop: int) -> list[TableRows]:
        """Make the rows of a range of users. One who gets no list still has a row, which leads to their history."""
        data = self.live.scorer.data
        served = self.recipients.is_served[start:stop] & self.live.scorer.knows[start:stop]
        listed = start + np.flatnonzero(served)
        others = start + np.flatnonzero(~served & (row_sizes(data.seen)[start:stop] > 0))
        users = np.append(listed, others)
        keys = self._keys(users)
        lists = {name: column.padded(len(users)) for name, column in self._lists(listed).items()}
        lists |= {
            "width": Column("integer", np.full(len(users), self.numbers.width)),
            "user_id": Column("user", users),
            "history": Column("bigint", keys.view(np.int64)),
        }
        is_new = ~self._is_stored(keys)
        return [
            TableRows("shared_histories", self._histories(users[is_new], keys[is_new])),
            TableRows("personal_lists", lists),
        ]
