"""This module makes the lists of one item: the items that are like it, and those that are bought with it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import NamedTuple, Self

import numpy as np

from ease_pipeline.compute.matrices import (
    Matrix,
    as_ones,
    empty,
    from_lists,
    identity_rows,
    is_stored,
    keep_entries,
    keep_rows,
    resized,
    stacked,
    transposed,
    values_at,
)
from ease_pipeline.compute.topk.lists import Lists, Ranking, only, side_by_side
from ease_pipeline.compute.topk.product_ranking import rank_product
from ease_pipeline.core.arrays import Array, ListItems, Mask
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.interests import Interests
from ease_pipeline.data.pairs import BasketPairs, have_shared_users
from ease_pipeline.models.model import ItemWeights, Model, empty_lists
from ease_pipeline.scoring.rules import ListRules
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.signal import VIEWED_TOGETHER, typical

TYPICAL_ITEMS = 256  # The size of a typical weight is taken from this many items.
FEWEST_SHARED_WORDS = 2  # One word may be chance, as “frozen” is for a cartoon and a drama.
FEWEST_SIMILAR = 10  # A shorter list is filled up.
BELOW_WEAKEST = 0.99  # An entry that fills a list up scores at most this share of the weakest before it.
SMALLEST_DIVISOR = 1e-30
VIEWED_SHARE = 0.01  # Among what is bought together, an item that the very same people view scores at most this.


class Together(NamedTuple):
    """These are the lists of what goes with some items.

    Attributes:
        bought: The items that share their baskets.
        viewed: For a list that is short, further items that the same people view. They score less.
        baskets: The number of shared baskets for each entry of the two, row after row and without padding.
    """

    bought: Lists
    viewed: Lists
    baskets: Array


def _under_family_caps(lists: Lists, start: int, rules: ListRules) -> Lists:
    """Apply the cap on families, in which the item itself counts.

    A cap on categories would defeat such a list, so it does not apply.
    """
    if rules.caps is None:
        return Lists(lists.items[:, : rules.k], lists.scores[:, : rules.k])
    own = np.arange(start, start + len(lists.items), dtype=np.int32)[:, None]
    with_own_first = Lists(np.hstack([own, lists.items]), np.pad(lists.scores, ((0, 0), (1, 0))))
    capped, _ = rules.caps.of_families.applied(with_own_first, rules.k + 1)
    return Lists(capped.items[:, 1:], capped.scores[:, 1:])


def _item_ranking(size: int, rules: ListRules) -> Ranking:
    """Rank among the first `size` items. Under caps there is one more place, which the item itself may take."""
    plain = Ranking.plain(size, rules.k)
    ranking = replace(plain, eligible=rules.eligible[:size], scale=rules.boosted(plain.scale))
    if rules.caps:
        return rules.caps.of_families.for_kernels(replace(ranking, k=rules.k + 1))
    return ranking


def _positive(lists: Lists, start: int, rules: ListRules) -> Lists:
    """Keep the entries that score above 0 and fit under the cap on families. This overwrites `lists`."""
    lists.items[lists.scores <= 0] = -1
    return _under_family_caps(lists, start, rules)


def _backed(links: Matrix, interests: Interests, fewest_people: int) -> Matrix:
    """Drop the links between items that too few people have both viewed."""
    shared = reduce(Matrix.maximum, (kind.together.shared for kind in interests.kinds.values()))
    is_backed = as_ones(keep_entries(shared, shared.data >= fewest_people))
    return links.multiply(resized(is_backed, *links.shape))


def _viewed_together(scorer: Scorer, fewest_people: int) -> Matrix:
    """Give the scorer's link between items that are viewed together, without the pairs that too few people back."""
    width = len(scorer.data.offered)
    if scorer.interest is None or scorer.data.interests is None:
        return empty(width, width)
    return _backed(scorer.interest.links[VIEWED_TOGETHER], scorer.data.interests, fewest_people)


def _linked(links: Matrix, start: int, stop: int, rules: ListRules, wanted: Mask | None = None) -> Lists:
    """List the items that a range of items is linked to. With `wanted`, the other rows stay empty."""
    width = links.shape[0]
    itself = identity_rows(start, stop, width)
    own = itself if wanted is None else keep_rows(itself, wanted)
    found = rank_product(own, links, itself, _item_ranking(width, rules), fills=False)
    return _positive(found, start, rules)


def bought_with(
    pairs: BasketPairs, start: int, stop: int, rules: ListRules, least_users: int, power: float
) -> tuple[Lists, Matrix]:
    """List the items that share baskets with each item of a range, and give the numbers of those baskets.

    Args:
        least_users: How many users must have had a pair in one basket.
        power: A share of the baskets is divided by the other item's commonness to this power.
    """
    size = len(pairs.commonness)
    ranking = _item_ranking(size, rules)
    ranking = replace(ranking, scale=ranking.scale / pairs.commonness ** np.float32(power))
    found, counts = pairs.rank(start, stop, least_users, ranking)
    return _positive(found, start, rules), from_lists(found.items, counts, size)


@dataclass(frozen=True, eq=False)
class ItemScorer:
    """This scores a range of items for other items, with no signal.

    Its methods take the items from `start` up to but not including `stop`, and give one row for each of them.

    Attributes:
        model: A model that has weights between items.
        data: The rows that back those weights, and the catalogue's words.
        uses_words: Whether like words may back an entry, and fill up a short list.
        min_shared_users: A pair of items is shown only if this many users have had both, or have viewed both.
        viewed_together: The link between all items that the same people view, where enough people back it.
        together_power: The power by which an item's commonness holds it back in what is bought together,
            as the choices have it.
    """

    model: Model
    data: Dataset
    uses_words: bool
    min_shared_users: int
    viewed_together: Matrix
    together_power: float | None

    @classmethod
    def of(cls, scorer: Scorer, min_shared_users: int) -> Self:
        return cls(
            model=scorer.model.between_items(scorer.data.training),
            data=scorer.data,
            uses_words=scorer.choices.new_items,
            min_shared_users=min_shared_users,
            viewed_together=_viewed_together(scorer, min_shared_users),
            together_power=scorer.choices.together_power,
        )

    @cached_property
    def _typical_weight(self) -> np.float32:
        count = self.model.item_count
        best_only = Ranking.plain(count, 1)
        heaviest = self.model.item_weights(0, min(TYPICAL_ITEMS, count), best_only, best_only, best_only)
        return np.float32(typical(heaviest.outward.scores))

    @cached_property
    def _users_by_item(self) -> Matrix:
        return transposed(self.data.matrix)

    @cached_property
    def _words(self) -> tuple[Matrix, Matrix]:
        """Return the matrix of items × words, and its transpose."""
        vectors = stacked(self.data.word_vectors)
        return vectors, transposed(vectors)

    def by_words(self, start: int, stop: int, rules: ListRules, wanted: Mask | None = None) -> Lists:
        """List the items with the nearest words, on the scale of the model's weights.

        With the mask `wanted`, which has a value for each item of the range, the other rows stay empty.
        """
        if self.data.words is None:
            return empty_lists(stop - start)
        return self._nearest(start, stop, rules, wanted, scale=self._typical_weight)

    def word_cosines(self, start: int, stop: int, rules: ListRules) -> Lists:
        """List the items with the nearest words, with their cosines."""
        if self.data.words is None:
            return empty_lists(stop - start)
        return self._nearest(start, stop, rules, wanted=None, scale=np.float32(1))

    def _nearest(self, start: int, stop: int, rules: ListRules, wanted: Mask | None, scale: np.float32) -> Lists:
        vectors, by_word = self._words
        own = vectors[start:stop] if wanted is None else keep_rows(vectors[start:stop], wanted)
        itself = identity_rows(start, stop, vectors.shape[0])
        ranking = _item_ranking(vectors.shape[0], rules)
        found = rank_product(own * scale, by_word, itself, ranking, fills=False)
        return _positive(found, start, rules)

    def by_views(self, start: int, stop: int, rules: ListRules, wanted: Mask | None = None) -> Lists:
        """List the items that the same people view. The arguments are those of `by_words`."""
        return _linked(self.viewed_together, start, stop, rules, wanted)

    def similar_to_new(self, start: int, stop: int, rules: ListRules) -> Lists:
        """List the similar items of a range of items that have no rows. What is viewed with them comes first."""
        by_words = self.by_words(start, stop, rules)
        if not self.viewed_together.nnz:
            return by_words
        by_views = self.by_views(start, stop, rules)
        has_views = by_views.items[:, :1] >= 0
        if self.uses_words:
            by_views = self._filled(by_views, start, rules, self.by_words)
        return side_by_side(
            only(by_views, (by_views.items >= 0) & has_views), only(by_words, (by_words.items >= 0) & ~has_views)
        )

    def _filled(
        self, shown: Lists, start: int, rules: ListRules, others: Callable[[int, int, ListRules, Mask], Lists]
    ) -> Lists:
        """Fill short lists with the items that `others` gives, below every entry that they have."""
        is_shown = shown.items >= 0
        has_enough = is_shown.sum(axis=1, keepdims=True) >= FEWEST_SIMILAR
        # Twice as many are fetched, since some of them may be in the list already.
        stop = start + len(shown.items)
        added = others(start, stop, replace(rules, k=2 * FEWEST_SIMILAR), ~has_enough[:, 0])
        is_listed = is_stored(added.items, from_lists(*shown, len(rules.eligible)))
        added = only(added, (added.items >= 0) & ~is_listed)

        weakest = np.where(is_shown, shown.scores, np.inf).min(axis=1, initial=np.inf, keepdims=True)
        best_added = added.scores[:, :1].clip(SMALLEST_DIVISOR)
        added.scores[:] *= np.minimum(BELOW_WEAKEST * weakest / best_added, 1)

        both = _under_family_caps(side_by_side(shown, added), start, replace(rules, k=FEWEST_SIMILAR))
        # Each row comes from one of the two alone: as it was if it had enough, and else filled up.
        return side_by_side(only(shown, is_shown & has_enough), only(both, (both.items >= 0) & ~has_enough))

    def has_evidence(self, start: int, items: ListItems) -> Mask:
        """Say, for the lists of the known items from `start` on, whether enough people or words back each entry."""
        is_new = items >= self.model.item_count  # Only words, and views that enough people back, lead there.
        known = np.where(is_new, np.int32(-1), items)
        found = have_shared_users(self.data.matrix, self._users_by_item, start, known, self.min_shared_users)
        if self.uses_words:
            vectors, by_word = self._words
            is_near = is_stored(known, self.data.word_neighbors[start : start + len(items)]) & ~found
            found |= have_shared_users(by_word, vectors, start, np.where(is_near, known, -1), FEWEST_SHARED_WORDS)
        if self.viewed_together.nnz:
            found |= is_stored(known, self.viewed_together[start : start + len(items)])
        return np.asarray(found | is_new)

    def weights(self, start: int, stop: int, rules: ListRules, of_targets: Ranking, of_sources: Ranking) -> ItemWeights:
        """Give the model's weights of known items. Their similar items are those that may be shown.

        Args:
            start: The first item.
            stop: The item after the last.
            rules: What the lists of similar items may hold.
            of_targets: How the weights that lead from each item are chosen.
            of_sources: How the weights that lead into each item are chosen.
        """
        of_similar = _item_ranking(self.model.item_count, rules)
        found = self.model.item_weights(start, stop, of_similar, of_targets, of_sources)
        positive = _positive(found.similar, start, rules)
        shown = only(positive, self.has_evidence(start, positive.items))
        if self.viewed_together.nnz:
            shown = self._filled(shown, start, rules, self.by_views)
        if self.uses_words:
            shown = self._filled(shown, start, rules, self.by_words)
        return found._replace(similar=shown)

    @cached_property
    def _pairs(self) -> BasketPairs:
        data = self.data
        return BasketPairs.of(data.baskets, data.matrix, data.timeline, is_plain=self.together_power is None)

    @cached_property
    def view_cosines(self) -> Matrix:
        """Give the cosine of the people who view two items, where enough do. It holds whatever tuning made of views."""
        width = len(self.data.offered)
        interests = self.data.interests
        if interests is None:
            return empty(width, width)
        known = len(self.data.items)
        cosines = reduce(Matrix.maximum, (kind.together.cosines(known) for kind in interests.kinds.values()))
        return resized(_backed(cosines, interests, self.min_shared_users), width, width)

    def bought(self, start: int, stop: int, rules: ListRules) -> tuple[Lists, Matrix]:
        """Give what `bought_with` does, for a range of known items or of new ones."""
        if start >= self.model.item_count:
            return empty_lists(stop - start), empty(stop - start, 1)
        return bought_with(self._pairs, start, stop, rules, self.min_shared_users, self.together_power or 0.0)

    def together(self, start: int, stop: int, rules: ListRules) -> Together:
        """List what is bought with each item of the range, and fill short lists with what is viewed with it."""
        bought, counts = self.bought(start, stop, rules)
        both = bought
        if self.view_cosines.nnz:
            filled = self._filled(bought, start, rules, partial(_linked, self.view_cosines * np.float32(VIEWED_SHARE)))
            both = Lists(filled.items[:, : rules.k], filled.scores[:, : rules.k])
        is_listed = both.items >= 0
        is_viewed = is_listed & (np.arange(both.items.shape[1]) >= (bought.items >= 0).sum(axis=1, keepdims=True))
        viewed = only(both, is_viewed)

        baskets = np.zeros(both.items.shape, np.int32)
        rows, slots = np.nonzero(is_listed & ~is_viewed)
        baskets[rows, slots] = values_at(counts, rows, both.items[rows, slots])
        if is_viewed.any():
            baskets[is_viewed] = self._pairs.shared_baskets(start, viewed.items)[viewed.items >= 0]
        return Together(bought=bought, viewed=viewed, baskets=baskets[is_listed])
