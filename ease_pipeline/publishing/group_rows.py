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
    """Make a popular list for each segment that has enough users. `answer` has the users and their segments."""
    scorer = items.live.scorer
    users, segments = answer
    names = segments.distinct()
    rows = scorer.data.users.positions(users)
    is_known = rows >= 0
    starts, order = group(names.positions(segments)[is_known], len(names))
    members_by_segment = np.split(rows[is_known][order], starts[1:-1])
    tastes = SegmentTastes(scorer.data, scorer.choices.trend_half_life, min_shared_users)
    lists: dict[str, Lists] = {}
    for name, members in zip(names.texts(), members_by_segment, strict=False):
        scores = tastes.scores(members)
        if scores is not None:
            lists[name] = scorer.popular(items.live.rules, scores)
    if lists:
        stacked = Lists(
            items=np.vstack([found.items for found in lists.values()]),
            scores=np.vstack([found.scores for found in lists.values()]),
        )
        columns = items.numbers.list_columns(stacked, np.ones(len(lists), bool))
        yield TableRows("segment_lists", columns | {"segment": Column("text", np.array(list(lists), object))})


def _category_rows(items: ItemRows, answer: list[Ids]) -> Iterator[TableRows]:
    """Make the rows of the categories in which something is on offer. `answer` has the items and their categories."""
    live = items.live
    names = answer[1].take(answer[1].order)
    of_items = memberships(answer, live.scorer.data.offered)
    offered = np.flatnonzero(live.rules.eligible @ of_items)
    if not len(offered):
        return
    of_items = of_items[:, offered].tocsr()
    recent = live.scorer.recent_users
    members = np.flatnonzero(row_sizes(of_items))
    shares = {
        "category_number": Column("integer", np.arange(len(offered))),
        "category": Column("text", np.array(names.take(offered).texts(), object)),
        "share": Column("real", recent @ of_items[: len(recent)] / recent.sum()),
    }
    yield TableRows("category_shares", shares)
    categories = Column("integer", of_items[members].indices, of_items[members].indptr)
    numbers = Column("integer", items.numbers.numbers[members])
    yield TableRows("item_categories", {"number": numbers, "categories": categories})


def group_rows(items: ItemRows, rules: Rules) -> Iterator[TableRows]:
    if rules.segments:
        yield from _segment_rows(items, rules.segments, rules.settings.min_shared_users)
    if rules.categories:
        yield from _category_rows(items, rules.categories)
