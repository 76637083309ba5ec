"""This module makes a version's rows for groups: the segments of users, and the categories of items."""

from collections.abc import Iterator

import numpy as np

from ease_pipeline.compute.grouping import group
from ease_pipeline.compute.matrices import row_sizes
from ease_pipeline.compute.topk.lists import Lists
from ease_pipeline.data.ids import Ids
from ease_pipeline.publishing.item_rows import ItemRows
from ease_pipeline.publishing.rules import Rules, memberships
from ease_pipeline.publishing.tables import Column, TableRows
from ease_pipeline.scoring.segments import SegmentTastes


def _segment_rows(items: ItemRows, answer: list[Ids], min_shared_users: int) -> Iterator[TableRows]:
    scorer, names = items.live.scorer, answer[1].distinct()
    rows = scorer.data.users.positions(answer[0])
    starts, order = group(names.positions(answer[1])[rows >= 0], len(names))
    tastes, lists = SegmentTastes(scorer.data, scorer.choices.trend_half_life, min_shared_users), dict[str, Lists]()
    for name, members in zip(names.texts(), np.split(rows[rows >= 0][order], starts[1:-1]), strict=False):
        if (scores := tastes.scores(members)) is not None:
            lists[name] = scorer.popular(items.live.rules, scores)
    if lists:
        stacked = Lists(*map(np.vstack, zip(*lists.values(), strict=True)))
        columns = items.numbers.list_columns(stacked, np.ones(len(lists), bool))
        yield TableRows("segment_lists", columns | {"segment": Column("text", np.array(list(lists), object))})


def _category_rows(items: ItemRows, answer: list[Ids]) -> Iterator[TableRows]:
    """A category counts only if something in it is on offer."""
    live, names = items.live, answer[1].take(answer[1].order)
    of_items = memberships(answer, live.scorer.data.offered)
    offered = np.flatnonzero(live.rules.eligible @ of_items)
    if not len(offered):
        return
    of_items, recent = of_items[:, offered].tocsr(), live.scorer.recent_users
    known = np.flatnonzero(row_sizes(of_items)[: len(recent)])
    shares = {
        "category_number": Column("integer", np.arange(len(offered))),
        "category": Column("text", np.array(names.take(offered).texts(), object)),
        "share": Column("real", recent @ of_items[: len(recent)] / recent.sum()),
    }
    yield TableRows("category_shares", shares)
    categories = Column("integer", of_items[known].indices, of_items[known].indptr)
    yield TableRows(
        "item_categories", {"number": Column("integer", items.numbers.numbers[known]), "categories": categories}
    )


def group_rows(items: ItemRows, rules: Rules) -> Iterator[TableRows]:
    if rules.segments:
        yield from _segment_rows(items, rules.segments, rules.settings.min_shared_users)
    if rules.categories:
        yield from _category_rows(items, rules.categories)
