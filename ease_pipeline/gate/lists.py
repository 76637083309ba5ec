"""This module asks whether every table that readers get is like the live one.

It samples the rows that were written for the new version, so the cause does not matter: rows, tuning, boosts or words.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from ease_pipeline.evaluation.metrics import CUTOFF
from ease_pipeline.gate.check import EXAMPLES, Measure
from ease_pipeline.gate.excuses import Excuses
from ease_pipeline.gate.screening import Screening
from ease_pipeline.publishing.reading import NumberLists, Published
from ease_pipeline.registry.rollbacks import CLEAR_BOOST

# New boosts are a promotion if they are for no more than this share of the items, or this many.
PROMOTED_SHARE = 0.2
PROMOTED_ITEMS = 10
LOSS_EXCUSED = 0.45  # It counts as usual after an edit that asks for fewer entries.
STEADY_SIGNS = 0.1  # From one version to the next, steady signs of interest grow or shrink by at most this share.
MOVED_BY_SIGNS = ("personal", "similar", "weights")
TABLES = {
    "personal": "customers' own lists",
    "popular": "the list for new visitors",
    "together": "“bought together”",
    "similar": "“similar products”",
    "weights": "the lists that follow a visitor's clicks",
}


def concentration(lists: Collection[list[int]]) -> float:
    """Give the share of all places that the ten most listed items fill."""
    counts = Counter(item for items in lists for item in items)
    return sum(count for _, count in counts.most_common(CUTOFF)) / max(counts.total(), 1)


def _among(lists: NumberLists, allowed: Collection[int]) -> NumberLists:
    """Keep only the allowed items, and the lists that have any."""
    kept = {key: [item for item in items if item in allowed] for key, items in lists.items()}
    return {key: items for key, items in kept.items() if items}


def _entries(lists: NumberLists) -> int:
    return sum(map(len, lists.values()))


def _top_tens(lists: NumberLists) -> NumberLists:
    return {key: items[:CUTOFF] for key, items in lists.items()}


def _length(table: str, then: NumberLists, now: NumberLists, left: float) -> Measure:
    """Measure the share of a table's entries that is gone, beyond what the `left` share of the rows explains."""
    staying = _entries(now) / _entries(then)
    finding = f"{max(1 - staying, 0):.0%} of the recommendations in {TABLES[table]} are gone."
    # A pair of items needs several users, so pairs go faster than the rows that age out.
    expected = (1 - left) ** 2
    observations = max(len(then), *map(len, then.values()))
    return Measure("list_length", expected - staying, finding, subject=table, error=1 / np.sqrt(observations))


def _length_after_edit(table: str, then: NumberLists, now: NumberLists) -> Measure:
    """An edit that asks for fewer entries may take many, but most of the first ten only with a promotion."""
    found = _length(table, _top_tens(then), _top_tens(now), left=0)
    # A value must have occurred twice to be usual.
    return replace(found, subject=f"{table} after an edit", earlier=[LOSS_EXCUSED, LOSS_EXCUSED])


def _change(table: str, then: NumberLists, now: NumberLists, expected: float, ids: dict[int, str]) -> Iterator[Measure]:
    """Measure how the first places have changed, beyond the `expected` share."""
    depths = {key: min(len(then[key]), len(now[key]), CUTOFF) for key in then if key in now}
    places = sum(depths.values())
    if not places:
        return
    before = [then[key][:depth] for key, depth in depths.items()]
    after = [now[key][:depth] for key, depth in depths.items()]
    newcomers: Counter[int] = Counter()
    for old, new in zip(before, after, strict=True):
        newcomers.update(item for item in new if item not in old)
    items = [ids[item] for item, _ in newcomers.most_common(EXAMPLES)]
    error = 0.5 / np.sqrt(places)

    churn = newcomers.total() / places
    finding = f"{churn:.0%} of the first ten places in {TABLES[table]} went to other products{{items}}."
    yield Measure("list_churn", churn - expected, finding, subject=table, error=error, items=items)

    was = concentration(before)
    share = concentration(after)
    finding = f"Ten products{{items}} fill {share:.0%} of the first places in {TABLES[table]}, not {was:.0%}."
    yield Measure("list_concentration", share - was - expected, finding, subject=table, error=error, items=items)


def _has_steady_signs(then: Published, now: Published) -> bool:
    return then.kinds == now.kinds and math.isclose(then.sign_pairs, now.sign_pairs, rel_tol=STEADY_SIGNS)


def measure_tables(
    then: Published, now: Published, excuses: Excuses, screening: Screening, *, is_retuned: bool
) -> Iterator[Measure]:
    """Compare the tables among the items that both versions could offer, since the stock was judged by itself."""
    shared = then.boosts.keys() & now.boosts.keys()
    boosted = {item for item in shared if not 1 / CLEAR_BOOST < now.boosts[item] / then.boosts[item] < CLEAR_BOOST}
    # New boosts for a few items are a promotion. For many, neither new days nor an edit excuses what they change.
    is_promotion = len(boosted) <= max(PROMOTED_SHARE * len(shared), PROMOTED_ITEMS)
    compared = shared - boosted if is_promotion else shared
    expected = screening.renewed + screening.left if is_promotion else 0
    for table in TABLES:
        # Signs that come, go, swell or drain are judged by themselves, and must not hold up what the goal gives.
        if table in MOVED_BY_SIGNS and not _has_steady_signs(then, now) and is_promotion:
            continue
        before = _among(then.tables[table], now.boosts.keys())
        # No reader sees the weights by themselves, and a sound tuning may change their number and their order wholly.
        if table == "weights" and (is_retuned or table in excuses.shortens):
            continue
        if before and table in excuses.shortens:
            yield _length_after_edit(table, before, now.tables[table])
        elif before:
            yield _length(table, before, now.tables[table], screening.left)
        is_excused = table in excuses.reorders and is_promotion
        if table == "personal" and now.kinds and is_promotion:  # A few fresh views may change a whole list.
            interested = then.interested | now.interested
            before = {user: items for user, items in before.items() if user not in interested}
        if table != "weights" and not is_excused:
            yield from _change(table, _among(before, compared), _among(now.tables[table], compared), expected, now.ids)
