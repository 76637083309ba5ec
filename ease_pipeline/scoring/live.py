"""This module cuts a scorer down to what SQL can add up during a request.

That is each item's heaviest weights, and each user's history. The links are folded into the weights, and a visit since
the run fades a user's whole history by one factor.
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
    row_sizes,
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
from ease_pipeline.scoring.signal import AGAIN, VIEWED_TOGETHER, typical
from ease_pipeline.scoring.similar import ItemScorer

TARGETS_KEPT = 200  # Each item keeps this many of the weights that lead from it.
SOURCES_KEPT = 100  # Each item keeps this many of the weights that lead into it.
BEST_SELLERS = 50  # The weights into this many of the most popular items are kept even while those are not on offer.
SAMPLED_USERS = 500  # Typical values are taken from this many users.
COMPARED_SCORES = 10  # Borrowed weights are brought to a model's scale on this many of each user's best scores.
ITEMS_AT_ONCE = 50_000
ACTIVITY_HALF_LIFE = 1.5  # This is a multiple of the data's pace.
MOST_ACTIVITY_HALVINGS = 20  # However old an item of a history is, it counts a little toward the user's activity.
SMALLEST_FADE = 1e-6  # A visit never fades a history to nothing.
# Postgres refuses a product of two reals that overflows or underflows, so published values stay within these sizes.
SMALLEST = 1e-15
LARGEST = 1e15


class Visit(NamedTuple):
    """This says what one more visit does to a history. Each field has one value for each user.

    Attributes:
        fade: The factor on the user's history.
        weight: The weight of an item of that visit.
    """

    fade: Array
    weight: Array


class LiveHistories(NamedTuple):
    """This is what requests need to know of some users.

    Attributes:
        weights: Their rows of R, as the signals weigh them.
        again: For each entry of `weights`, its chance to be wanted again, times its boost.
        again_unit: For each user, what a chance of 1 adds to a score.
        visit: What one more visit does to each history.
        audience_factor: For each user, the factor that makes their scores comparable with other users'.
    """

    weights: Matrix
    again: EntryValues
    again_unit: Array
    visit: Visit
    audience_factor: Array


def in_range(values: Array) -> Array:
    """Bound the values and zero the tiniest, so that Postgres can multiply any two of them."""
    return np.asarray(np.clip(values, -LARGEST, LARGEST) * (np.abs(values) >= SMALLEST), np.float32)


def _row_totals(matrix: Matrix, values: EntryValues) -> Array:
    return np.bincount(entry_rows(matrix), values, matrix.shape[0])


def _scaled_rows(matrix: Matrix, factors: Array) -> Matrix:
    return with_values(matrix, matrix.data * factors[entry_rows(matrix)])


def _last_entries(matrix: Matrix) -> Positions:
    """Give the place of each row's last entry. No row may be empty."""
    return np.asarray(matrix.indptr[1:] - 1)


@dataclass(frozen=True, eq=False)
class LiveScorer:
    """This works out the parts of a score that are published for requests.

    Whatever has a value for each item covers the known items and then the new ones.

    Attributes:
        scorer: The scorer that makes the night's lists.
        items: The source of the weights between items, and of similar items.
        rules: The rules under which the night's lists are made.
    """

    scorer: Scorer
    items: ItemScorer
    rules: ListRules

    @property
    def _known(self) -> int:
        """Count the items that have rows."""
        return self.scorer.model.item_count

    @property
    def _width(self) -> int:
        """Count all items, known and new."""
        return len(self.rules.eligible)

    def _for_all(self, values: Array) -> ItemValues:
        """Apply the boosts to the known items' values, and add a 0 for each new item."""
        padded = np.pad(values, (0, self._width - self._known))
        return self.rules.boosted(padded).astype(np.float32)

    @cached_property
    def bias(self) -> ItemValues:
        """Give what each item scores whatever the history."""
        without_history = self.scorer.model.scores(empty(1, self._known))[0]
        return self._for_all(without_history * self.scorer.scale + self.scorer.bias)

    @cached_property
    def boost(self) -> ItemValues:
        return self.rules.all_boosts()

    @cached_property
    def popularity(self) -> ItemValues:
        """Give each item's recent users, times its boost."""
        return self._for_all(self.scorer.recent_users.astype(np.float32))

    @cached_property
    def standings(self) -> Positions:
        """Give each item's place, from 1 on, in the order in which items fill up a list."""
        # The last key decides first: items on offer lead, then the bias counts, and then popularity.
        order = np.lexsort((-self.popularity, -self.bias, ~self.rules.eligible))
        return np.asarray(np.argsort(order) + 1, np.int32)

    def _after_visit(self, data: Dataset, users: Positions) -> Scorer:
        """Make a scorer for which each of those users has had one more item, which is the last entry of their row."""
        count = len(users)
        made_up_item = self._known  # It stands after all of R's columns, so nobody has had it.
        visit = from_rows(
            indptr=np.arange(count + 1),
            indices=np.full(count, made_up_item),
            values=np.full(count, self._usual_value),
            columns=self._known + 1,
        )
        return replace(self.scorer, data=data.after_visit(users, visit))

    @cached_property
    def _usual_value(self) -> np.float32:
        """Give the typical value of an entry of R."""
        data = self.scorer.data
        sampled_rows = data.matrix[data.sample(SAMPLED_USERS)]
        return np.float32(typical(sampled_rows.data))

    def _visit(self, data: Dataset, users: Positions, before: Matrix) -> Visit:
        """Find out what one more visit does to those users, whose weighted history is `before`."""
        after = self._after_visit(data, users).history(np.arange(len(users)))
        old_weights = before.data.astype(float)
        new_weights = after.data[after.indices < self._known]
        # This one factor takes a user's old weights nearest to the new ones, by least squares.
        fade = _row_totals(before, old_weights * new_weights) / _row_totals(before, old_weights**2).clip(SMALLEST**2)
        return Visit(fade=in_range(fade.clip(SMALLEST_FADE)), weight=in_range(after.data[_last_entries(after)]))

    def visit(self, users: Positions) -> Visit:
        """Find out what one more visit does to those users, who are rows of R."""
        return self._visit(self.scorer.data, users, self.scorer.history(users))

    @cached_property
    def first_visit_weight(self) -> float:
        """Give the weight of an item for somebody who has no history."""
        nobody = empty(1, self._known)
        nothing = np.empty(0, np.float32)
        habits = Habits(count=nothing, since=nothing, first_ages=nothing, visits=np.zeros(1, np.float32))
        ages = None if self.scorer.data.ages is None else nothing
        data = replace(self.scorer.data, matrix=nobody, ages=ages, known_habits=habits)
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
        best = scorer.model.rank(history, history, Ranking.plain(self._known, COMPARED_SCORES))
        is_listed = best.items >= 0
        own_total = best.scores[is_listed].sum()
        borrowed_total = self.items.model.scores_at(history, best.items)[is_listed].sum()
        return self._for_all(scorer.scale * own_total / (borrowed_total or 1))

    @cached_property
    def _weighted_links(self) -> list[tuple[Matrix, np.float32]]:
        """List the links, each with its weight against the history, as that is for a typical user's latest item."""
        if self.scorer.links is None:
            return []
        users = self.scorer.data.sample(SAMPLED_USERS)
        after = self._after_visit(self.scorer.data, users)
        rows = np.arange(len(users))
        history = after.history(rows)
        latest = _last_entries(history)
        weights = dict(zip(self.scorer.links.names, after.link_weights(rows, history), strict=True))
        weighted = []
        for signal in after.signals:
            for name, link in signal.request_links().items():
                ratio = np.median(weights[name][latest] / history.data[latest])
                shown = self.items.viewed_together if name == VIEWED_TOGETHER else link
                weighted.append((resized(shown, self._width, self._width), np.float32(ratio)))
        return weighted

    def _links(self, start: int, stop: int) -> Matrix:
        """Add up all links from a range of items."""
        total = empty(stop - start, self._width)
        for link, ratio in self._weighted_links:
            total = total + link[start:stop] * ratio
        return scaled_columns(total, self.boost)

    @cached_property
    def _links_by_target(self) -> Matrix:
        edges = [*range(0, self._known, ITEMS_AT_ONCE), self._known]
        whole = stacked([self._links(start, stop) for start, stop in pairwise(edges)])
        return resized(transposed(whole), columns=self._width)

    def _cut(self, weights: Matrix, ranking: Ranking) -> Lists:
        """List the heaviest weights of each row, in the range that Postgres can multiply."""
        values = in_range(weights.data)
        return heaviest_entries(keep_entries(with_values(weights, values), values != 0), ranking)

    @cached_property
    def _rankings(self) -> tuple[Ranking, Ranking]:
        """Say how an item's targets are chosen, and its sources. A source counts by how many users it reaches."""
        reach = np.pad(np.sqrt(self.scorer.data.item_users, dtype=np.float32), (0, self._width - self._known))
        # A best seller that is sold out tonight may be back by noon, and requests then need the weights into it.
        is_wanted = self.rules.eligible.copy()
        is_wanted[np.argsort(-self.popularity, kind="stable")[:BEST_SELLERS]] = True
        targets = replace(Ranking.plain(self._width, TARGETS_KEPT), eligible=is_wanted)
        sources = replace(Ranking.plain(self._width, SOURCES_KEPT), scale=reach)
        return targets, sources

    def _weights_of_new(self, start: int, stop: int, rules: ListRules) -> ItemWeights:
        """Give the lists of a range of new items. They have no weights, so links and like words stand in."""
        targets, sources = self._rankings
        any_item = ListRules(k=SOURCES_KEPT, blocked=rules.blocked, eligible=np.ones(self._width, bool))
        near = from_lists(*self.items.by_words(start, stop, any_item), self._width)
        factors = np.append(self._scale[: self._known], self.boost[self._known :] * typical(self._scale))
        return ItemWeights(
            similar=self.items.similar_to_new(start, stop, rules),
            outward=self._cut(scaled_columns(near, factors) + self._links(start, stop), targets),
            inward=self._cut(_scaled_rows(near, factors[start:stop]), sources),
        )

    def _with_evidence(self, outward: Lists, start: int) -> Lists:
        """Drop the positive weights that too few users back. The first row is that of the item `start`.

        Anybody can ask what goes with an item, so a pair that rests on a few people could give them away.
        """
        raised = np.where(outward.scores > 0, outward.items, np.int32(-1))
        is_safe = (raised < 0) | self.items.has_evidence(start, raised)
        return only(outward, (outward.items >= 0) & is_safe)

    def _weights_of_known(self, start: int, stop: int, rules: ListRules) -> ItemWeights:
        """Give the lists of a range of known items, from the model's weights and the links."""
        known = self._known
        scale = self._scale
        targets, sources = self._rankings
        of_targets = replace(targets, eligible=targets.eligible[:known], scale=scale[:known], bias=targets.bias[:known])
        of_sources = replace(Ranking.plain(known, SOURCES_KEPT), scale=sources.scale[:known])
        found = self.items.weights(start, stop, rules, of_targets, of_sources)

        weights = from_lists(*found.outward, self._width)
        weights = scaled_columns(weights, scale) + self._links(start, stop)
        outward = self._cut(weights, targets)

        weights = from_lists(*found.inward, self._width)
        weights = _scaled_rows(weights, scale[start:stop]) + self._links_by_target[start:stop]
        inward = self._cut(weights, sources)
        return ItemWeights(similar=found.similar, outward=self._with_evidence(outward, start), inward=inward)

    def weights(self, start: int, stop: int, similar_kept: int) -> ItemWeights:
        """Give the lists of a range of items.

        The weights from each and into each include the target's scale and boost, and the heaviest come first.

        Args:
            start: The first item. The range must hold only known items, or only new ones.
            stop: The item after the last.
            similar_kept: The length of each list of similar items.
        """
        rules = replace(self.rules, k=similar_kept)
        if start >= self._known:
            return self._weights_of_new(start, stop, rules)
        return self._weights_of_known(start, stop, rules)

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
        half_life = np.float32(ACTIVITY_HALF_LIFE * data.timeline.pace)
        halvings = data.ages[entries_of(data.matrix, users)] / half_life
        activity = _row_totals(history, np.exp2(-halvings.clip(max=MOST_ACTIVITY_HALVINGS)))
        if self.scorer.interest:  # Somebody who has only viewed is as active as somebody who has had one item.
            activity[row_sizes(history) == 0] = 1
        return np.sqrt(activity, dtype=np.float32)

    def _again_units(self, users: Positions, history: Matrix) -> Array:
        """Give what all repeats together add to each user's scores. Their chances add up to 1, so this is the unit."""
        links = self.scorer.links
        if links is None or AGAIN not in links.names:
            return np.zeros(len(users))
        link = links.names.index(AGAIN)
        to_itself = links.to_itself(AGAIN)[history.indices]
        return _row_totals(history, self.scorer.link_weights(users, history)[link] * to_itself)

    def histories(self, users: Positions) -> LiveHistories:
        """Give what requests need to know of those users, who are rows of R."""
        history = self.scorer.history(users)
        again_unit = in_range(self._again_units(users, history))
        again = in_range(self._again.chances(users).data * self.boost[history.indices])
        visit = self._visit(self.scorer.data, users, history)
        return LiveHistories(
            weights=with_values(history, in_range(history.data)),
            again=again,
            again_unit=again_unit,
            visit=visit,
            audience_factor=self._audience_factors(users, history),
        )
