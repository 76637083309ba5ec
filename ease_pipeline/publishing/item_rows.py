"""This module makes a version's rows for items: their lists, and the terms and weights that requests need."""

from dataclasses import dataclass, replace

import numpy as np

from ease_pipeline.compute.matrices import Matrix, empty
from ease_pipeline.compute.topk.lists import Lists
from ease_pipeline.core.arrays import Positions
from ease_pipeline.publishing.rules import Unranked
from ease_pipeline.publishing.tables import Column, Columns, ItemNumbers, TableRows, has_entries
from ease_pipeline.scoring.cart import substitutes
from ease_pipeline.scoring.live import LiveScorer, in_range

BASKET_WEIGHTS = 100
MOST_PAIRS = 50


@dataclass(frozen=True)
class ItemRows:
    """Each method with the name of a table returns its columns, for a range of items. Empty lists are left out."""

    live: LiveScorer
    numbers: ItemNumbers

    @property
    def weights_kept(self) -> int:
        return min(max(self.live.rules.k, BASKET_WEIGHTS), len(self.live.scorer.data.offered))

    def fallback_lists(self) -> Columns:
        return self.numbers.list_columns(self.live.scorer.popular(self.live.rules), np.ones(1, bool))

    def _similar_lists(self, start: int, lists: Lists) -> Columns:
        keep = has_entries(lists)
        shown = Column("integer", np.full(keep.sum(), self.live.rules.k))
        return self.numbers.key_column(start, keep) | self.numbers.list_columns(lists, keep) | {"shown": shown}

    def together_lists(self, start: int, stop: int) -> Columns:
        rules = self.live.rules
        bought, viewed, counts = self.live.items.together(start, stop, replace(rules, k=min(rules.k, MOST_PAIRS)))
        sizes = (bought.items >= 0).sum(axis=1) + (viewed.items >= 0).sum(axis=1)
        keep = sizes > 0
        return (
            self.numbers.key_column(start, keep)
            | self.numbers.list_columns(bought, keep)
            | self.numbers.list_columns(viewed, keep, ("viewed_items", "viewed_scores"))
            | {"baskets": Column.of_sizes("integer", counts, sizes[keep])}
        )

    def similar_and_weights(self, start: int, stop: int) -> list[TableRows]:
        """Make the rows of three tables, which come from one pass over W."""
        similar, outward, inward = self.live.weights(start, stop, self.weights_kept)
        return [
            TableRows("similar_lists", self._similar_lists(start, similar)),
            TableRows("weight_lists", self._weight_lists(start, outward, inward)),
            TableRows("substitute_lists", self._substitute_lists(start, stop, similar)),
        ]

    def _substitute_lists(self, start: int, stop: int, similar: Lists) -> Columns:
        lists = substitutes(self.live, start, stop, similar)
        keep = has_entries(lists)
        return self.numbers.key_column(start, keep) | self.numbers.list_columns(lists, keep)

    def _weight_lists(self, start: int, outward: Lists, inward: Lists) -> Columns:
        keep = has_entries(outward) | has_entries(inward)
        return (
            self.numbers.key_column(start, keep)
            | self.numbers.list_columns(outward, keep, ("targets", "weights"))
            | self.numbers.list_columns(inward, keep, ("sources", "source_weights"))
        )

    def _groups(self, groups: Matrix) -> Column:
        """Number each item's capped groups from 1. SQL tells a family from a category by its negative number."""
        caps = self.live.rules.caps
        categories = caps.first_family if caps else 0
        numbers = groups.indices + 1
        return Column("integer", np.where(numbers <= categories, numbers, -numbers), groups.indptr)

    def item_terms(self, start: int, stop: int) -> Columns:
        live = self.live
        caps = live.rules.caps
        columns = {
            "number": Column("integer", self.numbers.numbers[start:stop]),
            "standing": Column("integer", live.standings[start:stop]),
            "bias": Column("real", in_range(live.bias[start:stop])),
            "popularity": Column("real", live.popularity[start:stop]),
            "boost": Column("real", live.boost[start:stop]),
            "groups": self._groups(caps.groups[start:stop] if caps else empty(stop - start, 1)),
        }
        if signal := live.scorer.interest:
            appeal = np.pad(signal.appeal, (0, len(live.boost) - len(signal.appeal)), constant_values=1)
            columns["appeal"] = Column("real", appeal[start:stop])
        return columns

    def unranked_terms(self, unranked: Unranked, numbers: Positions) -> Columns:
        """Make further rows of item_terms. An item that may fill up a page has a standing below 0."""
        places = np.arange(1, len(numbers) + 1)
        zeros = np.zeros(len(numbers), np.float32)
        return {
            "number": Column("integer", numbers),
            "standing": Column("integer", np.where(unranked.is_left_out, len(self.live.standings) + places, -places)),
            "bias": Column("real", zeros),
            "popularity": Column("real", zeros),
            "boost": Column("real", unranked.boost),
            "groups": self._groups(unranked.groups),
        }
