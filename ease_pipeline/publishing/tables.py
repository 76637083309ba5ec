"""Rows of the published tables are held a column at a time. Every table's column `version` is left out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np

from ease_pipeline.compute.topk.lists import Lists
from ease_pipeline.core.arrays import Array, ListItems, Mask, Positions

Kind: TypeAlias = Literal["user", "text", "integer", "bigint", "real", "packed"]


class Column(NamedTuple):
    """This is one column of some rows.

    Attributes:
        kind: How its values are written. A "user" is given as a row of the dataset.
        values: One value for each row, or the values of all rows' arrays one after another.
        starts: For a column of arrays, where each row's values start, and where the last ends.
        width: The bits of each "packed" number.
    """

    kind: Kind
    values: Array
    starts: Array | None = None
    width: int = 0

    @classmethod
    def of_sizes(cls, kind: Kind, values: Array, sizes: Array, width: int = 0) -> Self:
        """Make a column of arrays from the number of values in each row."""
        return cls(kind, values, starts=np.append(0, np.cumsum(sizes)), width=width)

    @classmethod
    def joined(cls, parts: Sequence["Column"]) -> Self:
        """Put the rows of several columns under one another."""
        first = parts[0]
        values = np.concatenate([part.values for part in parts])
        sizes = [np.diff(part.starts) for part in parts if part.starts is not None]
        if not sizes:
            return cls(first.kind, values)
        return cls.of_sizes(first.kind, values, np.concatenate(sizes), first.width)

    def padded(self, rows: int) -> Self:
        """Add zeros or empty arrays, up to that many rows."""
        missing = (0, rows - self.row_count)
        if self.starts is None:
            return self._replace(values=np.pad(self.values, missing))
        return self._replace(starts=np.pad(self.starts, missing, mode="edge"))

    @property
    def row_count(self) -> int:
        return len(self.values) if self.starts is None else len(self.starts) - 1


Columns: TypeAlias = dict[str, Column]


class TableRows(NamedTuple):
    table: str
    columns: Columns


@dataclass(frozen=True, eq=False)
class ItemNumbers:
    """This turns a dataset's items into the lasting numbers that the tables hold."""

    numbers: Positions

    @cached_property
    def width(self) -> int:
        """Give the bits that the largest number needs, in whole bytes."""
        return 8 * math.ceil(int(self.numbers.max()).bit_length() / 8)

    def packed(self, items: ListItems, present: Mask) -> Column:
        """Pack the entries that are present. One of -1 becomes 0, which no item has."""
        numbers = np.append(self.numbers, np.int32(0))[items[present]]
        return Column.of_sizes("packed", numbers, present.sum(axis=1), self.width)

    def array(self, items: ListItems, present: Mask) -> Column:
        """Make an array of the numbers of each row's entries that are present."""
        return Column.of_sizes("integer", self.numbers[items[present]], present.sum(axis=1))

    def list_columns(self, lists: Lists, keep: Mask, names: tuple[str, str] = ("items", "scores")) -> Columns:
        """Make the columns of the lists in the rows that `keep` marks."""
        items, scores = lists if keep.all() else Lists(lists.items[keep], lists.scores[keep])
        present = items >= 0
        return {
            "width": Column("integer", np.full(len(items), self.width)),
            names[0]: self.packed(items, present),
            names[1]: Column.of_sizes("real", scores[present], present.sum(axis=1)),
        }

    def key_column(self, start: int, keep: Mask) -> Columns:
        return {"number": Column("integer", self.numbers[start + np.flatnonzero(keep)])}


def has_entries(lists: Lists) -> Mask:
    return np.asarray((lists.items[:, :1] >= 0).any(axis=1))
