"""The one place where a score is put together.

    score(u, j) = scale_j · (the model's score of j for u's weighted history) + bias_j + (links from u's items to j)

The weights and `scale` are products over the signals, and `bias` is their sum. An item without rows has only links.
"""

import operator
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.compute.matrices import (
    Matrix,
    empty,
    entry_rows,
    keep_entries,
    row_sizes,
    some_rows,
    stacked,
    values_at,
    with_values,
)
from ease_pipeline.compute.topk.lists import Lists, Ranking, side_by_side
from ease_pipeline.compute.topk.product_ranking import Addition
from ease_pipeline.compute.topk.shortlist import shortlist
from ease_pipeline.core.arrays import EntryValues, ItemTotals, ItemValues, ListItems, Positions
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.models.model import FEWEST_RIVALS, Model
from ease_pipeline.models.popularity import ItemCounts
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.links import Links
from ease_pipeline.scoring.rules import NEW_ITEMS_OFFERED, ListRules
from ease_pipeline.scoring.signal import Signal
from ease_pipeline.scoring.signals import SIGNALS

MODEL_PART = "popularity"  # This names what a model gives an item whatever the history.
HISTORY_PART = "history"
MATERIAL = 0.1  # A reason gives at least this share of the score. The SQL function material_place has the same.
ENTRIES_AT_ONCE = 200_000  # The features of this many entries of R fit the processor's cache.


class Part(NamedTuple):
    source: str  # the history through the model, a link's name, or a part that no item accounts for
    item: int | None
    value: float


@dataclass(frozen=True, eq=False)
class Explanation:
    parts: list[Part]  # those of items first, largest first
    scale: float  # each history part includes it

    @property
    def score(self) -> float:
        return sum(part.value for part in self.parts)


@dataclass(frozen=True, eq=False)
class Scorer:
    """A scorer is a model with its signals. Publishing, tuning, evaluation, the gate and `explain` all ask it."""

    model: Model
    data: Dataset
    choices: Choices
    signals: tuple[Signal, ...] = ()

    @classmethod
    def fit(cls, model: Model, data: Dataset, choices: Choices) -> Self:
        """Fit the signals in order, each on the scores of those before it."""
        scorer = cls(model, data, choices)
        for kind in SIGNALS:
            if signal := kind.fit(scorer):
                scorer = scorer.with_signal(signal)
        return scorer

    def with_signal(self, signal: Signal) -> Self:
        earlier = self.signals
        if signal.scales_all and signal.scale is not None:
            earlier = tuple(other.times(signal.scale) for other in earlier)
        return replace(self, signals=(*earlier, signal))

    def under(self, rules: ListRules) -> Self:
        """Give the scorer for lists that are made under those rules. It is this one unless a signal depends on them."""
        signals: tuple[Signal, ...] = ()
        for signal in self.signals:
            signals += (signal.under(replace(self, signals=signals), rules),)
        return self if all(map(operator.is_, signals, self.signals)) else replace(self, signals=signals)

    @classmethod
    def trending(cls, data: Dataset, choices: Choices) -> Self:
        """Make a scorer that scores every item by its recent users alone."""
        return cls(ItemCounts(data.recent_users(choices.trend_half_life).astype(np.float32)), data, choices)

    @property
    def recent_users(self) -> ItemTotals:
        return self.data.recent_users(self.choices.trend_half_life)

    @cached_property
    def scale(self) -> ItemValues:
        factors = (signal.scale for signal in self.signals if signal.scale is not None)
        return reduce(np.multiply, factors, np.ones(self.model.item_count, np.float32))

    @cached_property
    def bias(self) -> ItemValues:
        terms = (signal.bias for signal in self.signals if signal.bias is not None)
        return reduce(np.add, terms, np.zeros(self.model.item_count, np.float32))

    def history(self, users: Positions) -> Matrix:
        """Give those users' rows of R, as the signals weigh them."""
        history = self.data.matrix[users]
        for signal in self.signals:
            if (weights := signal.history_weights(self, users)) is not None:
                history = with_values(history, history.data * weights)
        return history

    @cached_property
    def links(self) -> Links | None:
        links = {name: link for signal in self.signals for name, link in signal.links.items()}
        return Links.of(links, len(self.data.offered)) if links else None

    def link_weights(self, users: Positions, history: Matrix) -> list[EntryValues]:
        return [weights for signal in self.signals for weights in signal.link_weights(self, users, history)]

    def _link_starts(self, links: Links, users: Positions, history: Matrix) -> Matrix:
        return links.starts(history, self.link_weights(users, history))

    def detached(self) -> Self:
        """Make a copy that needs no access to the store, for a worker or an artifact."""
        detached = copy(self)  # Unlike `replace`, this shares the stacked links.
        vars(detached).update(data=self.data.detached())
        return detached

    def _ranking(self, rules: ListRules) -> Ranking:
        eligible = rules.eligible[: self.model.item_count]
        return Ranking(rules.k, eligible, rules.boosted(self.scale), rules.boosted(self.bias))

    def _weighted(self, users: Positions) -> tuple[Matrix, Matrix | None]:
        """Return the weighted history, and what the links start from."""
        pieces = np.array_split(users, 1 + row_sizes(self.data.matrix)[users].sum() // ENTRIES_AT_ONCE)
        histories = [self.history(piece) for piece in pieces]
        if self.links is None:
            return stacked(histories), None
        starts = stacked([self._link_starts(self.links, *pair) for pair in zip(pieces, histories, strict=True)])
        return stacked(histories), starts

    def _lists(self, users: Positions, rules: ListRules) -> tuple[Lists, Matrix, Matrix | None]:
        """Return the lists, the weighted history, and what the links start from."""
        (history, starts), links = self._weighted(users), self.links

        def rank(rows: Positions | slice, ranking: Ranking) -> Lists:
            own, blocked = some_rows(history, rows), rules.blocked[users[rows]]
            if links is None or starts is None:
                return self.model.rank(own, blocked, ranking)
            boost = rules.boosted(np.ones(len(rules.eligible), np.float32))
            plus = Addition(
                some_rows(starts, rows), links.matrix, boost, rules.places_for_new_items(self.model.item_count)
            )
            return self.model.rank_with(own, blocked, replace(ranking, eligible=rules.eligible), plus)

        return rules.ranked(rank, self._ranking(rules)), history, starts

    def lists(self, users: Positions, rules: ListRules) -> Lists:
        return self._lists(users, rules)[0]

    def lists_with_reasons(self, users: Positions, rules: ListRules, reasons: int) -> tuple[Lists, ListItems]:
        """Return the lists, and a reason for each of their first few entries.

        That is the history item that raises the score most and may be shown, or -1 if its part is not material.
        """
        lists, history, starts = self._lists(users, rules)
        items, count = lists.items[:, :reasons], self.model.item_count

        def shown(matrix: Matrix) -> Matrix:
            sources = matrix.indices % count
            is_shown = rules.eligible[sources]
            if rules.banned is not None:
                is_shown &= values_at(rules.banned, users[entry_rows(matrix)], sources) == 0
            return matrix if is_shown.all() else keep_entries(matrix, is_shown)

        rivals = [self.model.reasons(shown(history), np.where(items < count, items, np.int32(-1)))]
        if self.links is not None and starts is not None:
            rivals.append(self.links.strongest(shown(starts), items))
        candidates = np.stack(rivals)
        _, rows, slots = found = np.nonzero(candidates >= 0)
        sources, targets, parts = candidates[found], items[rows, slots], np.zeros(candidates.shape)
        known = np.where(targets < count, targets, 0)
        weights = self.model.weights_at(sources, known) * self.scale[known] * (targets < count)
        parts[found] = values_at(history, rows, sources) * weights
        if self.links is not None and starts is not None:
            parts[found] += self.links.parts(starts, rows, sources, targets).sum(axis=0)
        largest = parts.max(axis=0) * rules.boosted(np.ones(len(rules.eligible), np.float32))[items]
        is_material = (largest > 0) & (largest >= MATERIAL * lists.scores[:, :reasons])
        return lists, np.where(is_material, np.choose(parts.argmax(axis=0), candidates), np.int32(-1))

    def _link_parts(
        self, links: Links, users: Positions, history: Matrix, item: int, rules: ListRules
    ) -> Iterator[Part]:
        starts, sources = self._link_starts(links, users, history), history.indices
        parts = links.parts(starts, np.zeros_like(sources), sources, np.full_like(sources, item)).astype(float)
        if item >= self.model.item_count and parts.any():
            ranking = replace(Ranking.plain(len(self.data.offered), 1), bias=self.bias, eligible=rules.eligible)
            plus = Addition(starts, links.matrix, ranking.scale, rules.places_for_new_items(self.model.item_count))
            found = shortlist(plus, np.empty((1, 0), np.int32), rules.blocked[users], ranking, FEWEST_RIVALS)
            parts *= found.scores[found.items == item].sum() / parts.sum()
        for link, entry in zip(*np.nonzero(parts), strict=True):
            yield Part(links.names[link], int(sources[entry]), float(parts[link, entry]))

    def explain(self, user: int, item: int, rules: ListRules | None = None) -> Explanation:
        """Split one score into parts that add up to it. The rules decide which new items compete with each other."""
        rules = rules or ListRules.unseen(self.data, 1)
        users, others, scale = np.array([user]), dict[str, float](), 1.0
        history = self.history(users)
        parts = list(self._link_parts(self.links, users, history, item, rules)) if self.links else []
        if item < self.model.item_count:
            scale = float(self.scale[item])
            values = self.model.parts(history, item).astype(float) * scale
            parts += [
                Part(HISTORY_PART, *entry) for entry in zip(history.indices.tolist(), values.tolist(), strict=True)
            ]
            others[MODEL_PART] = float(self.model.scores(empty(1, self.model.item_count))[0, item]) * scale
            for signal in self.signals:
                if signal.bias is not None:
                    others[signal.part_name] = others.get(signal.part_name, 0.0) + float(signal.bias[item])
        parts.sort(key=lambda part: -part.value)
        return Explanation(parts + [Part(name, None, value) for name, value in others.items() if value], scale)

    def popular(self, rules: ListRules, counts: ItemTotals | None = None) -> Lists:
        """Make the list for users who have none of their own, from everybody's recent counts or a segment's."""
        model = ItemCounts((self.recent_users if counts is None else counts).astype(np.float32))
        trending, nobody = type(self)(model, self.data, self.choices), empty(1, self.model.item_count)
        lists = rules.ranked(lambda _, ranking: trending.model.rank(nobody, nobody, ranking), trending._ranking(rules))
        known = self.model.item_count
        if rules.places_for_new_items(known) == NEW_ITEMS_OFFERED:
            return lists
        # Nobody has had what is on offer, so only a boost can tell those items apart.
        new = known + np.flatnonzero(rules.eligible[known:]).astype(np.int32)
        new = new[np.argsort(-rules.boosted(np.ones(len(rules.eligible), np.float32))[new], kind="stable")]
        items, scores = both = side_by_side(lists, Lists(new[None], np.zeros((1, len(new)), np.float32)))
        return rules.caps.applied(both, rules.k)[0] if rules.caps else Lists(items[:, : rules.k], scores[:, : rules.k])
