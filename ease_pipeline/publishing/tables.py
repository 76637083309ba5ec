"""Rows of the published tables are held a column at a time. Every table's first column, the version, is left out."""

from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np

from ease_pipeline.compute.topk.lists import Lists
from ease_pipeline.core.arrays import Array, Mask
from ease_pipeline.postgres.objects import LIST_TABLES, REQUEST_TABLES

TABLES = (*LIST_TABLES, *REQUEST_TABLES)

Kind: TypeAlias = Literal["user", "item", "integer", "real"]  # the first two are positions; an item of -1 is NULL


class Column(NamedTuple):
    kind: Kind
    values: Array
    starts: Array | None = None  # for a column of arrays: where each row's values start, and where the last ends

    @classmethod
    def of_sizes(cls, kind: Kind, values: Array, sizes: Array) -> Self:
        return cls(kind, values, np.append(0, np.cumsum(sizes)))

    @classmethod
    def of_table(cls, kind: Kind, table: Array, present: Mask) -> Self:
        return cls.of_sizes(kind, table[present], present.sum(axis=1))

    @property
    def row_count(self) -> int:
        return len(self.values) if self.starts is None else len(self.starts) - 1


def list_columns(lists: Lists, keep: Mask) -> list[Column]:
    """Make the columns of items and of scores, for the rows that `keep` marks."""
    items, scores = lists if keep.all() else (array[keep] for array in lists)
    return [Column.of_table("item", items, items >= 0), Column.of_table("real", scores, items >= 0)]


def has_entries(lists: Lists) -> Mask:
    return np.asarray((lists.items[:, :1] >= 0).any(axis=1))
