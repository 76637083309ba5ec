"""This module cuts a scorer down to what SQL can add up during a request: each item's heaviest weights, and each user's
history.

The links are folded into the weights, and a visit since the run fades a user's whole history by one factor.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ease_pipeline.compute.matrices import (
    Matrix,
    empty,
    entries_of,
    entry_rows,
    from_lists,
    from_rows,
    keep_entries,
    resized,
    scaled_columns,
    stacked,
    transposed,
    with_values,
)
from ease_pipeline.compute.topk.lists import Lists, Ranking, only
from ease_pipeline.compute.topk.sparse_product import heaviest_entries
from ease_pipeline.core.arrays import Array, EntryValues, ItemValues, Positions
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.sequences import Habits
from ease_pipeline.models.model import ItemWeights
from ease_pipeline.scoring.again import Again
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.signal import AGAIN, typical
from ease_pipeline.scoring.similar import ItemScorer

TARGETS_KEPT, SOURCES_KEPT = 200, 100  # Each item keeps this many weights from it, and this many into it.
BEST_SELLERS = 50
SAMPLED_USERS = 500
ITEMS_AT_ONCE = 50_000
ACTIVITY_HALF_LIFE = 1.5  # This is a multiple of the data's pace.
SMALLEST, LARGEST = 1e-15, 1e15  # Postgres refuses a product of two reals that leaves their range


class Visit(NamedTuple):
    """This says, for each user, what one more visit does."""

    fade: Array  # the factor on their history
    weight: Array  # of an item of that visit


class LiveHistories(NamedTuple):
    weights: Matrix
    again: EntryValues  # each entry's chance to be wanted again, times its boost
    again_unit: Array  # for each user, what a chance of 1 adds to a score
    visit: Visit
    audience_factor: Array


def in_range(values: Array) -> Array:
    """Bound the values and zero the tiniest, so that Postgres can multiply any two of them."""
    return np.asarray(np.clip(values, -LARGEST, LARGEST) * (np.abs(values) >= SMALLEST), np.float32)


def _row_totals(matrix: Matrix, values: EntryValues) -> Array:
    return np.bincount(entry_rows(matrix), values, matrix.shape[0])


@dataclass(frozen=True, eq=False)
class LiveScorer:
    scorer: Scorer
    items: ItemScorer
    rules: ListRules

    @property
    def _known(self) -> int:
        return self.scorer.model.item_count

    def _for_all(self, values: Array) -> ItemValues:
        """Apply the boosts to the known items' values, and add a 0 for each new item."""
        return self.rules.boosted(np.pad(values, (0, len(self.rules.eligible) - self._known))).astype(np.float32)

    @cached_property
    def bias(self) -> ItemValues:
        """Give what each item scores whatever the history."""
        scorer = self.scorer
        return self._for_all(scorer.model.scores(empty(1, self._known))[0] * scorer.scale + scorer.bias)

    @cached_property
    def boost(self) -> ItemValues:
        return self.rules.boosted(np.ones(len(self.rules.eligible), np.float32))

    @cached_property
    def popularity(self) -> ItemValues:
        return self._for_all(self.scorer.recent_users.astype(np.float32))

    @cached_property
    def standings(self) -> Positions:
        """Give each item's place, from 1 on, in the order in which items fill up a list."""
        order = np.lexsort((-self.popularity, -self.bias, ~self.rules.eligible))
        return np.asarray(np.argsort(order) + 1, np.int32)

    def _after_visit(self, data: Dataset, users: Positions) -> Scorer:
        """Make a scorer for which each of those users has had one more item, which is the last entry of their row."""
        count, value = len(users), self._usual_value
        visit = from_rows(np.arange(count + 1), np.full(count, self._known), np.full(count, value), self._known + 1)
        return replace(self.scorer, data=data.after_visit(users, visit))

    @cached_property
    def _usual_value(self) -> np.float32:
        return np.float32(typical(self.scorer.data.matrix[self.scorer.data.sample(SAMPLED_USERS)].data))

    def _visit(self, data: Dataset, users: Positions, before: Matrix) -> Visit:
        """Find the one factor that best describes how a visit fades each user's history, and the weight of the visit's
        item.
        """
        after = self._after_visit(data, users).history(np.arange(len(users)))
        weights, kept = before.data.astype(float), after.data[after.indices < self._known]
        fade = _row_totals(before, weights * kept) / _row_totals(before, weights**2).clip(SMALLEST**2)
        return Visit(in_range(fade.clip(1e-6)), in_range(after.data[after.indptr[1:] - 1]))

    @cached_property
    def first_visit_weight(self) -> float:
        """Give the weight of an item for somebody who has no history."""
        data, nobody, nothing = self.scorer.data, empty(1, self._known), np.empty(0, np.float32)
        habits = Habits(nothing, nothing, nothing, np.zeros(1, np.float32))
        data = replace(data, matrix=nobody, ages=None if data.ages is None else nothing, known_habits=habits)
        return float(self._visit(data, np.arange(1), nobody).weight[0])

    @cached_property
    def _scale(self) -> ItemValues:
        """Give each target's factor.

        A model without weights between items borrows those of another, which are brought to its scale.
        """
        scorer = self.scorer
        if self.items.model is scorer.model:
            return self._for_all(scorer.scale)
        history = scorer.history(scorer.data.sample(SAMPLED_USERS))
        best = scorer.model.rank(history, history, Ranking.plain(self._known, 10))
        lent = self.items.model.scores_at(history, best.items)[best.items >= 0].sum()
        return self._for_all(scorer.scale * best.scores[best.items >= 0].sum() / (lent or 1))

    @cached_property
    def _weighted_links(self) -> list[tuple[Matrix, np.float32]]:
        """List the links, each with its weight against the history, as that is for a typical user's latest item."""
        if self.scorer.links is None:
            return []
        users = self.scorer.data.sample(SAMPLED_USERS)
        after, rows = self._after_visit(self.scorer.data, users), np.arange(len(users))
        history = after.history(rows)
        latest = history.indptr[1:] - 1
        weights = dict(zip(self.scorer.links.names, after.link_weights(rows, history), strict=True))
        return [
            (link, np.float32(np.median(weights[name][latest] / history.data[latest])))
            for signal in after.signals
            for name, link in signal.request_links().items()
        ]

    def _links(self, start: int, stop: int) -> Matrix:
        """Add up all links from a range of items."""
        total = empty(stop - start, len(self.rules.eligible))
        for link, ratio in self._weighted_links:
            total = total + resized(link[start:stop], columns=total.shape[1]) * ratio
        return scaled_columns(total, self.boost)

    @cached_property
    def _links_by_target(self) -> Matrix:
        edges = [*range(0, self._known, ITEMS_AT_ONCE), self._known]
        whole = stacked([self._links(*span) for span in pairwise(edges)])
        return resized(transposed(whole), columns=len(self.rules.eligible))

    def _cut(self, weights: Matrix, ranking: Ranking) -> Lists:
        values = in_range(weights.data)
        return heaviest_entries(keep_entries(with_values(weights, values), values != 0), ranking)

    @cached_property
    def _rankings(self) -> tuple[Ranking, Ranking]:
        """Say how an item's targets are chosen, and its sources. A source counts by how many users it reaches."""
        width = len(self.rules.eligible)
        reach = np.pad(np.sqrt(self.scorer.data.item_users, dtype=np.float32), (0, width - self._known))
        # A best seller that is sold out tonight may be back by noon, and requests then need the weights into it.
        is_wanted = self.rules.eligible.copy()
        is_wanted[np.argsort(-self.popularity, kind="stable")[:BEST_SELLERS]] = True
        targets = replace(Ranking.plain(width, TARGETS_KEPT), eligible=is_wanted)
        return targets, replace(Ranking.plain(width, SOURCES_KEPT), scale=reach)

    def _weights_of_new(self, start: int, stop: int, rules: ListRules) -> ItemWeights:
        (targets, sources), width, known = self._rankings, len(rules.eligible), self._known
        plain = ListRules(SOURCES_KEPT, rules.blocked, np.ones(width, bool))
        near = from_lists(*self.items.by_words(start, stop, plain), width)
        factors = np.append(self._scale[:known], self.boost[known:] * typical(self._scale))
        outward, inward = (
            scaled_columns(near, factors),
            with_values(near, near.data * factors[start + entry_rows(near)]),
        )
        return ItemWeights(
            self.items.by_words(start, stop, rules), self._cut(outward, targets), self._cut(inward, sources)
        )

    def weights(self, start: int, stop: int, similar_kept: int) -> ItemWeights:
        """Give the lists of a range of items, which is either all known or all new.

        The weights from each and into each include the target's scale and boost, and the heaviest come first.
        """
        rules, known, scale = replace(self.rules, k=similar_kept), self._known, self._scale
        if start >= known:
            return self._weights_of_new(start, stop, rules)
        (targets, sources), width = self._rankings, len(rules.eligible)
        of_targets = replace(targets, eligible=targets.eligible[:known], scale=scale[:known], bias=targets.bias[:known])
        of_sources = replace(Ranking.plain(known, SOURCES_KEPT), scale=sources.scale[:known])
        found = self.items.weights(start, stop, rules, of_targets, of_sources)
        outward = self._cut(
            scaled_columns(from_lists(*found.outward, width), scale) + self._links(start, stop), targets
        )
        inward = from_lists(*found.inward, width)
        inward = (
            with_values(inward, inward.data * scale[start + entry_rows(inward)]) + self._links_by_target[start:stop]
        )
        # Anybody can ask what goes with an item, so a pair that rests on a few people could give them away.
        raises = np.where(outward.scores > 0, outward.items, np.int32(-1))
        outward = only(outward, (outward.items >= 0) & ((raises < 0) | self.items.has_evidence(start, raises)))
        return ItemWeights(found.similar, outward, self._cut(inward, sources))

    @cached_property
    def _again(self) -> Again:
        return Again(self.scorer.data, self.scorer.choices.again)

    def _audience_factors(self, users: Positions, history: Matrix) -> Array:
        """Give the factors that make scores comparable between users.

        They favour those who take many things, and did so lately.
        """
        data = self.scorer.data
        if data.ages is None or data.timeline is None or not self.scorer.signals:
            return np.ones(len(users), np.float32)
        ages = data.ages[entries_of(data.matrix, users)] / np.float32(ACTIVITY_HALF_LIFE * data.timeline.pace)
        return np.sqrt(_row_totals(history, np.exp2(-ages.clip(max=20))), dtype=np.float32)

    def histories(self, users: Positions) -> LiveHistories:
        scorer, unit = self.scorer, np.zeros(len(users))
        history = scorer.history(users)
        if scorer.links and AGAIN in scorer.links.names:
            link = scorer.links.names.index(AGAIN)
            own = scorer.links.matrix.diagonal(-link * self._known)[history.indices]
            unit = _row_totals(history, scorer.link_weights(users, history)[link] * own)
        again = in_range(self._again.chances(users).data * self.boost[history.indices])
        visit = self._visit(scorer.data, users, history)
        return LiveHistories(
            with_values(history, in_range(history.data)),
            again,
            in_range(unit),
            visit,
            self._audience_factors(users, history),
        )
