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

CANDIDATES, FEWEST_BASKETS, FEWEST_REGULARS, FEWEST_ITEMS = 300, 30, 20, 20
SELDOM_ALONE, EVEN_SPREAD = 0.15, 0.3
EVERYWHERE = 0.8  # of all baskets
# These are shares of its own customers' baskets. A staple can reach the lower ones, so its name may speak for it.
HABIT_WITH_ODD_ID, HABIT_WITHOUT_NAME, HABIT_DESPITE_NAME = 0.55, 0.65, 0.92
NEARLY_ALL = 0.95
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
    """This is an item that is seldom in a basket alone, and goes with everything alike."""

    item: str
    share: float  # of all baskets that hold anything else
    habit: float  # the mean share of a returning customer's other baskets that hold it, or 0 if few have returned


def _spread(baskets: Matrix, counts: Array, own: Positions, item: int) -> float:
    """Divide the effective number of items that share its baskets by that of the whole shop."""
    shared, others = np.delete(column_sums(baskets[own]), item), np.delete(counts, item)
    repeats = [(part * (part - 1)).sum() / max(part.sum(), 1) ** 2 for part in (others, shared)]
    return float(repeats[0] / max(repeats[1], 1e-12))


def _companions(data: Dataset) -> Iterator[Companion]:
    baskets = data.baskets.items(data.matrix)
    by_item, counts, sizes = transposed(baskets), column_sums(baskets), row_sizes(baskets)
    visits = np.bincount(data.baskets.users)
    for item in np.argsort(-counts, kind="stable")[: CANDIDATES * (len(counts) >= FEWEST_ITEMS)]:
        own = by_item.indices[by_item.indptr[item] : by_item.indptr[item + 1]]
        alone = np.count_nonzero(sizes[own] == 1)
        if len(own) < FEWEST_BASKETS or alone > SELDOM_ALONE * len(own):
            continue
        if _spread(baskets, counts, own, item) >= EVEN_SPREAD:
            users, times = np.unique(data.baskets.users[own], return_counts=True)
            rates = ((times - 1) / np.maximum(visits[users] - 1, 1))[visits[users] > 1]
            habit = float(rates.mean()) if len(rates) >= FEWEST_REGULARS else 0.0
            yield Companion(str(data.items.values[int(item)]), (len(own) - alone) / (len(sizes) - alone), habit)


def non_products(data: Dataset, names_of: Callable[[list[str]], dict[str, str]]) -> dict[str, str]:
    """Find what is added to baskets whatever else they hold, such as postage. Give a clause on each, under its id."""
    has_digit = pc.match_substring_regex(data.items.values.cast("string"), r"\d").to_numpy(zero_copy_only=False)
    odd = set(data.items.take(np.flatnonzero(~has_digit & (has_digit.mean() >= NEARLY_ALL))).texts())
    # Without times or baskets, all of a user's rows would count as one basket.
    has_baskets = data.timeline is not None or data.events().basket is not None
    companions = {companion.item: companion for companion in _companions(data)} if has_baskets else {}
    suspects, found = [*companions, *sorted(odd - companions.keys())], {}
    names = names_of(suspects)
    for item in suspects:
        name, (_, share, habit) = names.get(item), companions.get(item, Companion(item, 0, 0))
        if share >= EVERYWHERE:
            why = f"is in {share:.0%} of all baskets"
        elif habit >= (HABIT_WITH_ODD_ID if item in odd else HABIT_DESPITE_NAME if name else HABIT_WITHOUT_NAME):
            why = f"is in {habit:.0%} of its customers' baskets"
        elif CHARGE.fullmatch(" ".join(re.findall(r"[^\W_]+", (name or item).lower()))):
            why = "is named like a charge"
        else:
            continue
        found[item] = f"{f'{name} ({item})' if name else item} {why}"
    return found


def crowd_in(events: Events) -> tuple[str, float, bool] | None:
    """Find a user with far too many rows. Return the id, its share of the rows, and whether it is surely no person.

    A wholesaler has as many rows, but in few baskets, and under an ordinary id.
    """
    is_known = events.user >= 0
    rows = np.bincount(events.user[is_known], minlength=len(events.users))
    if (user := crowd_among(rows)) is None:
        return None
    name, moments = str(events.users.values[user]), events.basket if events.basket is not None else events.seconds
    is_sure = bool(PLACEHOLDER.fullmatch(name))
    if not is_sure and moments is not None:
        users = events.user[is_known]
        firsts = np.unique(pair_keys(events.users.keys[users], moments[is_known].view(np.uint64)), return_index=True)[1]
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
    stems = pc.replace_substring_regex(data.items.values.cast("string"), r"\d", "")
    if data.items.type_name != BIGINT and pc.count_distinct(stems).as_py() > max(len(rows) / 2, FEWEST_ITEMS):
        # Names and uuids overlap by chance only as hashes of counted ids. Users then have their own as often as any.
        return not max(expected / LIKE_CHANCE, 2) <= own <= expected * LIKE_CHANCE
    return bool(expected >= CLEAR_ABSENCE and not own)
