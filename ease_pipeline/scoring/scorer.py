"""The one place where a score is put together.

    score(u, j) = scale_j · (the model's score of j for u's weighted history) + bias_j + (links from u's items to j)

The weights and `scale` are products over the signals, and `bias` is their sum. An item without rows has only links.
A user's history holds what they have had, and their strongest interests.
"""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from ease_pipeline.compute.matrices import (
    Matrix,
    as_ones,
    empty,
    entry_rows,
    keep_entries,
    resized,
    row_sizes,
    some_rows,
    stacked,
    values_at,
    with_values,
)
from ease_pipeline.compute.topk.lists import Lists, Ranking, side_by_side
from ease_pipeline.compute.topk.product_ranking import Addition
from ease_pipeline.core.arrays import Array, EntryValues, ItemTotals, ItemValues, ListItems, Mask, Positions
from ease_pipeline.core.score_constants import MATERIAL
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.models.model import Model
from ease_pipeline.models.popularity import ItemCounts
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.links import Links
from ease_pipeline.scoring.reminders import with_few_reminders
from ease_pipeline.scoring.rules import NEW_ITEMS_OFFERED, ListRules
from ease_pipeline.scoring.signal import Signal
from ease_pipeline.scoring.signals import SIGNALS
from ease_pipeline.scoring.signals.interest import Interest

ENTRIES_AT_ONCE = 200_000  # The features of this many entries of R fit the processor's cache.


@dataclass(frozen=True, eq=False)
class Scorer:
    """A scorer is a model with its signals. Publishing, tuning, evaluation, the gate and `explain` all ask it.

    Wherever a method takes `users`, those are rows of `data.matrix`, and its result has one row for each of them.

    Attributes:
        model: The fitted model, whose items are the columns of `data.matrix`.
        data: The users' histories.
        choices: The tuned values, from which the signals are fitted.
        signals: The fitted signals that are switched on, in the order of SIGNALS.
    """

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
        """Give this scorer with one more signal, after those that it has."""
        earlier = self.signals
        if signal.scales_all and signal.scale is not None:
            earlier = tuple(other.times(signal.scale) for other in earlier)
        return replace(self, signals=(*earlier, signal))

    def under(self, rules: ListRules) -> Self:
        """Give the scorer for lists that are made under those rules. It is this one unless a signal depends on them."""
        signals: list[Signal] = []
        for signal in self.signals:
            earlier = replace(self, signals=tuple(signals))
            signals.append(signal.under(earlier, rules))
        if all(new is old for new, old in zip(signals, self.signals, strict=True)):
            return self
        return replace(self, signals=tuple(signals))

    @classmethod
    def trending(cls, data: Dataset, choices: Choices) -> Self:
        """Make a scorer that scores every item by its recent users alone."""
        counts = data.recent_users(choices.trend_half_life).astype(np.float32)
        return cls(ItemCounts(counts), data, choices)

    @property
    def recent_users(self) -> ItemTotals:
        """Count each item's users, who fade with the tuned half-life of trends."""
        return self.data.recent_users(self.choices.trend_half_life)

    @cached_property
    def scale(self) -> ItemValues:
        """Give the factor on the model's score of each known item."""
        factors = (signal.scale for signal in self.signals if signal.scale is not None)
        return reduce(np.multiply, factors, np.ones(self.model.item_count, np.float32))

    @cached_property
    def bias(self) -> ItemValues:
        """Give what the signals add to each known item's score, whatever the history."""
        terms = (signal.bias for signal in self.signals if signal.bias is not None)
        return reduce(np.add, terms, np.zeros(self.model.item_count, np.float32))

    def history(self, users: Positions) -> Matrix:
        """Give those users' rows of R, as the signals weigh them."""
        history = self.data.matrix[users]
        for signal in self.signals:
            weights = signal.history_weights(self, users)
            if weights is not None:
                history = with_values(history, history.data * weights)
        return history

    @cached_property
    def links(self) -> Links | None:
        """Give the links of all signals as one matrix, or None if no signal has any."""
        by_name: dict[str, Matrix] = {}
        for signal in self.signals:
            by_name |= signal.links
        return Links.of(by_name, len(self.data.offered)) if by_name else None

    def link_weights(self, users: Positions, history: Matrix) -> list[EntryValues]:
        """Give, for each link in the order of `links.names`, the weight with which each history entry starts it.

        Args:
            users: Rows of R.
            history: What `history` gives for those users.
        """
        weights: list[EntryValues] = []
        for signal in self.signals:
            weights += signal.link_weights(self, users, history)
        return weights

    @property
    def interest(self) -> Interest | None:
        """Give the signal by which signs of interest count, if they do."""
        return next((signal for signal in self.signals if isinstance(signal, Interest)), None)

    @cached_property
    def knows(self) -> Mask:
        """Mark the rows of R for which something of their own counts. The others get popular items."""
        has_history = np.asarray(row_sizes(self.data.matrix) > 0)
        if self.interest is None or self.data.interests is None:
            return has_history
        return has_history | self.interest.counts_for(self.data.interests)

    def origins(self, users: Positions) -> tuple[Matrix, Matrix | None]:
        """Return the history that the model is given, and what the links start from."""
        had = self.history(users)
        history = had
        further_starts: dict[str, Matrix] = {}
        for signal in self.signals:
            if further := signal.further(self, users):
                history = history + further.history[:, : self.model.item_count]
                further_starts |= further.starts
        if self.links is None:
            return history, None
        return history, self.links.starts(had, self.link_weights(users, had), further_starts)

    def detached(self) -> Self:
        """Make a copy that needs no access to the store, for a worker or an artifact."""
        detached = copy(self)  # Unlike `replace`, this shares the stacked links.
        vars(detached).update(data=self.data.detached())
        return detached

    def _ranking(self, rules: ListRules) -> Ranking:
        eligible = rules.eligible[: self.model.item_count]
        return Ranking(k=rules.k, eligible=eligible, scale=rules.boosted(self.scale), bias=rules.boosted(self.bias))

    def _weighted(self, users: Positions) -> tuple[Matrix, Matrix | None]:
        """Give `origins` for any number of users."""
        entry_count = row_sizes(self.data.matrix)[users].sum()
        pieces = [self.origins(piece) for piece in np.array_split(users, 1 + entry_count // ENTRIES_AT_ONCE)]
        histories = stacked([history for history, _ in pieces])
        starts = [starts for _, starts in pieces if starts is not None]
        return histories, stacked(starts) if starts else None

    def _new_item_places(self, rules: ListRules) -> int:
        return rules.places_for_new_items(self.model.item_count)

    def _ranked(self, history: Matrix, starts: Matrix | None, blocked: Matrix, rules: ListRules, k: int) -> Lists:
        """List the best k items for each row of the three matrices, whether or not they are reminders."""

        def rank(rows: Positions | slice, ranking: Ranking) -> Lists:
            own = some_rows(history, rows)
            own_blocked = some_rows(blocked, rows)
            if self.links is None or starts is None:
                return self.model.rank(own, own_blocked, ranking)
            plus = Addition(
                left=some_rows(starts, rows),
                right=self.links.matrix,
                boost=rules.all_boosts(),
                others=self._new_item_places(rules),
            )
            return self.model.rank_with(own, own_blocked, replace(ranking, eligible=rules.eligible), plus)

        return rules.ranked(rank, replace(self._ranking(rules), k=k))

    def viewed(self, users: Positions) -> Matrix:
        """Give a 1 for each item that those users have viewed or saved, and not had. Its columns are all items."""
        width = len(self.data.offered)
        if self.data.interests is None:
            return empty(len(users), width)
        return resized(self.data.interests.viewed(users), columns=width)

    def _lists(self, users: Positions, rules: ListRules) -> tuple[Lists, Matrix, Matrix | None]:
        """Return the lists, the weighted history, and what the links start from."""
        history, starts = self._weighted(users)
        blocked = rules.blocked[users]
        if rules.reminders is None or self.interest is None or starts is None:
            return self._ranked(history, starts, blocked, rules, rules.k), history, starts

        def rank(rows: Positions, k: int, also_blocked: Matrix | None) -> Lists:
            own_blocked = blocked[rows]
            if also_blocked is not None:
                own_blocked = resized(as_ones(own_blocked), columns=also_blocked.shape[1]) + also_blocked
            return self._ranked(history[rows], starts[rows], own_blocked, rules, k)

        return with_few_reminders(rank, self.viewed(users), rules.k, rules.reminders), history, starts

    def lists(self, users: Positions, rules: ListRules) -> Lists:
        """List the best `rules.k` items of each of those users."""
        lists, _, _ = self._lists(users, rules)
        return lists

    def known_scores(self, users: Positions) -> Array:
        """Give a few users' scores of all items that have rows."""
        history, starts = self.origins(users)
        scores = self.model.scores(history) * self.scale + self.bias
        if self.links is not None and starts is not None:
            scores += (starts @ self.links.matrix)[:, : self.model.item_count].toarray()
        return np.asarray(scores)

    def scores_at(self, users: Positions, rows: Positions, items: Positions) -> Array:
        """Give some scores of a few users, before any discount on new items.

        Args:
            users: Rows of R.
            rows: For each wanted score, its user's place in `users`.
            items: For each wanted score, its item.
        """
        history, starts = self.origins(users)
        known = self.model.scores(history) * self.scale + self.bias
        is_known = items < self.model.item_count
        scores = known[rows, items * is_known] * is_known
        if self.links is not None and starts is not None:
            scores += values_at((starts @ self.links.matrix).sorted_indices(), rows, items)
        return np.asarray(scores)

    def _showable(self, matrix: Matrix, users: Positions, rules: ListRules) -> Matrix:
        """Keep those entries of a history, or of the links' starts, whose item may be shown to its user."""
        sources = matrix.indices % len(self.data.offered)  # The starts repeat all items once for each link.
        is_shown = rules.eligible[sources]
        if rules.banned is not None:
            is_shown &= values_at(rules.banned, users[entry_rows(matrix)], sources) == 0
        return matrix if is_shown.all() else keep_entries(matrix, is_shown)

    def _candidate_parts(self, candidates: Array, items: ListItems, history: Matrix, starts: Matrix | None) -> Array:
        """Work out what each candidate for a reason adds to its entry's score, through the model and all links.

        Args:
            candidates: History items or -1, in the shape (candidates, users, entries). The result has that shape too.
            items: The entries that need a reason, in the shape (users, entries).
            history: The users' weighted history.
            starts: What the links start from, or None if there are no links.
        """
        found = np.nonzero(candidates >= 0)
        _, rows, slots = found
        sources = candidates[found]
        targets = items[rows, slots]

        # The model has no weights for a new item, so item 0 is looked up in its place and then counts as nothing.
        is_known = np.maximum(sources, targets) < self.model.item_count
        known_sources = np.where(is_known, sources, 0)
        known_targets = np.where(is_known, targets, 0)
        weights = self.model.weights_at(known_sources, known_targets) * self.scale[known_targets] * is_known

        parts = np.zeros(candidates.shape)
        parts[found] = values_at(history, rows, sources) * weights
        if self.links is not None and starts is not None:
            parts[found] += self.links.parts(starts, rows, sources, targets).sum(axis=0)
        return parts

    def lists_with_reasons(self, users: Positions, rules: ListRules, reasons: int) -> tuple[Lists, ListItems]:
        """Return the lists, and a reason for each of their first few entries.

        Args:
            users: Rows of R.
            rules: What the lists may hold. An item that a user may not be shown is no reason either.
            reasons: How many entries of each list get a reason.

        Returns:
            The lists, and the reasons in the shape (users, reasons). A reason is the history item that raises the
            score most, or -1 if that gives less than the share MATERIAL of the score.
        """
        lists, history, starts = self._lists(users, rules)
        items = lists.items[:, :reasons]
        scores = lists.scores[:, :reasons]

        # The model names one candidate for each entry, and the links name another.
        known_items = np.where(items < self.model.item_count, items, np.int32(-1))
        named = [self.model.reasons(self._showable(history, users, rules), known_items)]
        if self.links is not None and starts is not None:
            named.append(self.links.strongest(self._showable(starts, users, rules), items))
        candidates = np.stack(named)

        parts = self._candidate_parts(candidates, items, history, starts)
        strongest = np.choose(parts.argmax(axis=0), candidates)
        largest = parts.max(axis=0) * rules.all_boosts()[items]
        is_material = (largest > 0) & (largest >= MATERIAL * scores)
        if self.interest:  # A reminder is in the history that the model is given, and must not explain itself.
            is_material &= strongest != items
        return lists, np.where(is_material, strongest, np.int32(-1))

    def popular(self, rules: ListRules, counts: ItemTotals | None = None) -> Lists:
        """Make the one list for users who have none of their own.

        Args:
            rules: What the list may hold. Its blocked items do not apply, since it is nobody's in particular.
            counts: A segment's count for each known item. None means everybody's recent users.
        """
        if counts is None:
            counts = self.recent_users
        trending = type(self)(ItemCounts(counts.astype(np.float32)), self.data, self.choices)
        known = self.model.item_count
        nobody = empty(1, known)

        def rank(rows: Positions | slice, ranking: Ranking) -> Lists:
            return trending.model.rank(nobody, nobody, ranking)

        lists = rules.ranked(rank, trending._ranking(rules))
        if self._new_item_places(rules) == NEW_ITEMS_OFFERED or self.data.words is None:
            return lists

        # Most of what is on offer is new, and fills up the list. Only a boost can tell those items apart.
        is_described = row_sizes(self.data.words) > 0  # An id that somebody has merely viewed may be no product.
        new = known + np.flatnonzero((rules.eligible & is_described)[known:]).astype(np.int32)
        new = new[np.argsort(-rules.all_boosts()[new], kind="stable")]
        both = side_by_side(lists, Lists(new[None], np.zeros((1, len(new)), np.float32)))
        if rules.caps:
            capped, _ = rules.caps.applied(both, rules.k)
            return capped
        return Lists(both.items[:, : rules.k], both.scores[:, : rules.k])
