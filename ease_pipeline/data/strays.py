"""This module finds ids that do not mean what the others do, by the evidence of the rows."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from ease_pipeline.compute.hashing import pair_keys
from ease_pipeline.compute.matrices import Matrix, column_sums, row_sizes, transposed, values_at
from ease_pipeline.core.arrays import Array, Positions
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.events import Events
from ease_pipeline.data.ids import BIGINT
from ease_pipeline.data.source.crowds import crowd_among

CANDIDATES = 300  # Only so many of the commonest items are looked at.
FEWEST_ITEMS = 20  # In a smaller shop, everything goes with everything.
FEWEST_BASKETS = 30
FEWEST_REGULARS = 20  # A habit is measured only on this many returning customers or more.
SELDOM_ALONE = 0.15  # At most this share of a companion's baskets hold nothing else.
EVEN_SPREAD = 0.3  # A companion goes with at least this share of the shop's effective number of items.
EVERYWHERE = 0.8  # An item in this share of all baskets is no product.
# Nor is one in these shares of its own customers' baskets. A staple can reach the lower ones, so a name speaks for it.
HABIT_WITH_ODD_ID = 0.55
HABIT_WITHOUT_NAME = 0.65
HABIT_DESPITE_NAME = 0.92
NEARLY_ALL = 0.95  # If this share of the ids have a digit, an id without one is odd.
CLEAR_ABSENCE = 8  # If chance would give so many users their own id as an item, it is no chance that none has.
LIKE_CHANCE = 3  # A count within this factor of the expected one could be chance.
CHARGE = re.compile(
    r"(?:(?:standard|express|free|next day|dotcom|bank|service|handling|delivery|shipping|amazon) )*"
    r"(?:postage|shipping|carriage|freight|delivery|handling|fees?|charges?|surcharge|discount|coupon|voucher|tax|vat|"
    r"deposit|commission|adjustment|manual|versand|versandkosten|porto|frais de port|gastos de env[ií]o|spedizione)"
    r"(?: (?:and handling|costs?|fees?|charges?))?"
)
PLACEHOLDER = re.compile(r"[-0]*|-1|9{5,}|guests?|anon(?:ymous)?|unknown|none|null|n/?a|walk.?in", re.IGNORECASE)


class Companion(NamedTuple):
    """This is an item that is seldom in a basket alone, and goes with everything alike.

    Attributes:
        item: Its id, as text.
        share: Of all baskets that hold anything else, the share that hold it too.
        habit: The mean share of a returning customer's other baskets that hold it, or 0 if few have returned.
    """

    item: str
    share: float
    habit: float


def chance_of_repeat(counts: Array) -> float:
    """Give the chance that two draws are the same item. Its inverse is the effective number of items."""
    return float((counts * (counts - 1)).sum() / max(counts.sum(), 1) ** 2)


def _spread(baskets: Matrix, counts: Array, own: Positions, item: int) -> float:
    """Divide the effective number of items that share its baskets by that of the whole shop."""
    beside_item = chance_of_repeat(np.delete(column_sums(baskets[own]), item))
    in_shop = chance_of_repeat(np.delete(counts, item))
    return in_shop / max(beside_item, 1e-12)


def _companions(data: Dataset) -> Iterator[Companion]:
    baskets = data.baskets.items(data.matrix)
    counts = column_sums(baskets)
    if len(counts) < FEWEST_ITEMS:
        return
    by_item = transposed(baskets)
    sizes = row_sizes(baskets)
    visits = np.bincount(data.baskets.users)
    for item in np.argsort(-counts, kind="stable")[:CANDIDATES]:
        own = by_item.indices[by_item.indptr[item] : by_item.indptr[item + 1]]
        alone = np.count_nonzero(sizes[own] == 1)
        if len(own) < FEWEST_BASKETS or alone > SELDOM_ALONE * len(own):
            continue
        if _spread(baskets, counts, own, item) >= EVEN_SPREAD:
            users, times = np.unique(data.baskets.users[own], return_counts=True)
            rates = ((times - 1) / np.maximum(visits[users] - 1, 1))[visits[users] > 1]
            habit = float(rates.mean()) if len(rates) >= FEWEST_REGULARS else 0.0
            share = (len(own) - alone) / (len(sizes) - alone)
            yield Companion(item=str(data.items.values[int(item)]), share=share, habit=habit)


def _telling_habit(*, has_odd_id: bool, has_name: bool) -> float:
    """Give the habit from which an item is taken to be no product."""
    if has_odd_id:
        return HABIT_WITH_ODD_ID
    return HABIT_DESPITE_NAME if has_name else HABIT_WITHOUT_NAME


def _is_charge(name: str) -> bool:
    words = re.findall(r"[^\W_]+", name.lower())
    return bool(CHARGE.fullmatch(" ".join(words)))


def non_products(data: Dataset, names_of: Callable[[list[str]], dict[str, str]]) -> dict[str, str]:
    """Find what is added to baskets whatever else they hold, such as postage.

    Args:
        data: The dataset to look in.
        names_of: Looks up the names of some ids. It leaves out those that have none.

    Returns:
        Under each id, a clause that names the item and says why it is no product.
    """
    has_digit = pc.match_substring_regex(data.items.values.cast("string"), r"\d").to_numpy(zero_copy_only=False)
    odd = set(data.items.take(np.flatnonzero(~has_digit & (has_digit.mean() >= NEARLY_ALL))).texts())
    # Without times or baskets, all of a user's rows would count as one basket.
    has_baskets = data.timeline is not None or data.events().basket is not None
    companions = {companion.item: companion for companion in _companions(data)} if has_baskets else {}
    suspects = [*companions, *sorted(odd - companions.keys())]
    names = names_of(suspects)
    found = {}
    for item in suspects:
        name = names.get(item)
        companion = companions.get(item, Companion(item, share=0, habit=0))
        if companion.share >= EVERYWHERE:
            why = f"is in {companion.share:.0%} of all baskets"
        elif companion.habit >= _telling_habit(has_odd_id=item in odd, has_name=bool(name)):
            why = f"is in {companion.habit:.0%} of its customers' baskets"
        elif _is_charge(name or item):
            why = "is named like a charge"
        else:
            continue
        label = f"{name} ({item})" if name else item
        found[item] = f"{label} {why}"
    return found


def crowd_in(events: Events) -> tuple[str, float, bool] | None:
    """Find a user with far too many rows. Return the id, its share of the rows, and whether it is surely no person.

    A wholesaler has as many rows, but in few baskets, and under an ordinary id.
    """
    is_known = events.user >= 0
    rows = np.bincount(events.user[is_known], minlength=len(events.users))
    user = crowd_among(rows)
    if user is None:
        return None
    name = str(events.users.values[user])
    is_sure = bool(PLACEHOLDER.fullmatch(name))
    visits = events.basket if events.basket is not None else events.seconds
    if not is_sure and visits is not None:
        users = events.user[is_known]
        visit_keys = pair_keys(events.users.keys[users], visits[is_known].view(np.uint64))
        _, firsts = np.unique(visit_keys, return_index=True)
        del visit_keys
        is_sure = crowd_among(np.bincount(users[firsts])) == user
    return name, rows[user] / len(events), is_sure


def items_are_users(data: Dataset) -> bool:
    """Say whether the two kinds of id are one, as where people follow people.

    Counted ids overlap in any shop. There it shows in that nobody has themselves, though chance would have it so.
    """
    if data.users.type_name != data.items.type_name:
        return False
    rows = data.users.positions(data.items)
    items = np.flatnonzero(rows >= 0)
    if len(items) < len(rows) / 2 * data.share:
        return False
    expected = row_sizes(data.matrix)[rows[items]] @ data.item_users[items] / data.matrix.nnz
    own = np.count_nonzero(values_at(data.matrix, rows[items], items))
    # Counted ids such as u17 and u18 are all alike once their digits are gone.
    stems = pc.replace_substring_regex(data.items.values.cast("string"), r"\d", "")
    if data.items.type_name != BIGINT and pc.count_distinct(stems).as_py() > max(len(rows) / 2, FEWEST_ITEMS):
        # Names and uuids overlap by chance only as hashes of counted ids. Users then have their own as often as any.
        return not max(expected / LIKE_CHANCE, 2) <= own <= expected * LIKE_CHANCE
    return bool(expected >= CLEAR_ABSENCE and not own)
