"""This module asks whether a change of the stock or of the bans is too large to be meant."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ease_pipeline.core.arrays import ListItems, Mask
from ease_pipeline.data.ids import Ids
from ease_pipeline.evaluation.metrics import CUTOFF
from ease_pipeline.gate.check import EXAMPLES, Measure
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.changes import BanChange, StockChange
from ease_pipeline.publishing.reading import DEPTH
from ease_pipeline.registry.versions import Registry

SAMPLED_USERS = 1000
ITEMS_EXCUSED = 3  # Withdrawing an item must always go through, even one that is in every list.
MOST_EXCUSED_BY_ARRIVALS = 0.35
SMALL_STEP = 0.01  # A few new bans must always go through, whatever came before them.


class _Loss(NamedTuple):
    """These are the shares of some lists' entries that would go."""

    beyond_few_items: float
    whole: float


def _loss(lists: ListItems, goes: Mask) -> tuple[_Loss, list[int]]:
    """Return what the lists lose with the marked entries, and the few items that lose most."""
    gone = Counter(lists[goes].tolist())
    places = int((lists >= 0).sum())
    commonest = dict(gone.most_common(ITEMS_EXCUSED))
    few = sum(commonest.values())
    loss = _Loss(beyond_few_items=(gone.total() - few) / max(places - few, 1), whole=gone.total() / max(places, 1))
    return loss, list(commonest)


def _taken(
    transaction: Transaction,
    registry: Registry,
    removes: Callable[[Ids, ListItems], Mask] | None,
    cause: str,
    *,
    gone_lately: Sequence[int] = (),
    excused: float = 0,
) -> Measure:
    """Measure the share of readers' entries that would go, in their top tens or in their whole lists.

    Args:
        removes: Marks the entries that would go, given some users and their lists. It is None if nothing goes.
        cause: The start of the finding.
        gone_lately: The numbers of items that have left already. The lists are taken as they were before that.
        excused: The share that may go without counting.
    """
    sample = {"version": registry.live_number, "users": SAMPLED_USERS if removes else 0, "depth": DEPTH}
    rows = transaction.rows("lists_before_withdrawals", **sample, withdrawn=list(gone_lately))
    lists = np.full((len(rows), DEPTH), -1, np.int32)
    for numbers, row in zip(lists, rows, strict=True):
        numbers[: len(row["numbers"])] = row["numbers"]
    users = Ids.of(registry.user_type, [row["user_id"] for row in rows])
    goes = removes(users, lists) if removes else np.zeros(lists.shape, bool)
    of_whole_lists, _ = _loss(lists, goes)
    of_top_tens, commonest = _loss(lists[:, :CUTOFF], goes[:, :CUTOFF])
    worst = max(of_whole_lists, of_top_tens)
    finding = f"{cause} would take away {worst.whole:.0%} of the recommendations that customers get."
    if f"{worst.whole:.0%}" != f"{worst.beyond_few_items - excused:.0%}":
        finding += " A few items may always go, and do not count against the limit."
    examples = transaction.value("ids_of_numbers", numbers=commonest)
    return Measure("rule_effect", worst.beyond_few_items - excused, finding, items=examples)


def measure_bans(
    transaction: Transaction,
    registry: Registry,
    change: BanChange,
    *,
    most_lately: int,
    taken_before: float,
    is_edited: bool,
) -> list[Measure]:
    """Return the measure of the bans that a change adds, and then that of those which it lifts.

    Args:
        most_lately: The largest number of bans that there has been lately.
        taken_before: The share of the live lists that earlier bans have taken.
        is_edited: Whether the query was edited. New bans then do not make up for lifted ones, since a wrong column
            gives as many.
    """
    if registry.live is None:
        return []
    taken, given = change.sizes
    before = max(change.before, most_lately) if given > taken else change.before
    after = change.before - given + (0 if is_edited else taken)
    finding = f"Of {before:,} bans, {after:,} would stay."
    lost = Measure("lost_bans", (before - after) / max(before, 1), finding, error=1 / np.sqrt(max(before, 1)))
    added = _taken(transaction, registry, change.removes if taken else None, f"{taken:,} new ban(s){{items}}")
    if taken_before and added.value > SMALL_STEP:
        finding = f"{added.finding} Other new bans have taken {taken_before:.0%} since the lists were made."
        added = replace(added, value=1 - (1 - taken_before) * (1 - added.value), finding=finding)
    return [added, lost]


def measure_stock(
    transaction: Transaction, registry: Registry, change: StockChange, *, is_refused: bool
) -> list[Measure]:
    """Return the measure of what a change takes away, and then that of what it gives back.

    Both go by the stock of a day ago, so that many small steps are no safer than one, and a way back is open. While a
    change `is_refused`, that day does not move on.
    """
    if registry.live is None:
        return []
    if not (change.stays.any() or len(change.arrivals)):
        finding = "No product is on offer, so every list would be empty."
        return [Measure("rule_effect", True, finding, subject="everything")]
    [lately] = transaction.rows("stock_changes")
    numbers = np.array(lately["numbers"], int)
    is_arrival = np.array(lately["is_arrival"], bool)
    # These are the earlier steps that add to this one.
    counts = (np.array(lately["is_recent"], bool) | is_refused) & (len(change.withdrawn) > ITEMS_EXCUSED)
    counts &= ~np.array(lately["is_forced"], bool)
    numbering = change.numbering
    is_known = np.isin(numbering.numbers, transaction.value("numbers_in_version", version=registry.live_number))
    was_offered = numbering.is_offered | np.isin(numbering.numbers, numbers[~is_arrival])

    before = int((is_known & was_offered).sum())
    back = np.flatnonzero(is_known & ~was_offered & change.stays)
    finding = f"{len(back):,} product(s){{items}} would come back on offer, beside the {before:,} that were lately."
    share = len(back) / (before + len(back)) if len(back) > ITEMS_EXCUSED else 0
    examples = numbering.ids.take(back[:EXAMPLES]).texts()
    returned = Measure("rule_effect", share, finding, subject="returned", items=examples)

    gone_lately = np.intersect1d(numbers[counts & ~is_arrival], numbering.numbers[~numbering.is_offered])
    gone = np.intersect1d(np.append(change.withdrawn, gone_lately), numbering.numbers[~change.stays])
    cause = f"Withdrawing {len(gone):,} product(s){{items}}{' within a day' if len(gone_lately) else ''}"
    # Where the range turns over, as on a news site, as many items arrive as go.
    arrived = (len(change.arrivals) + len(change.announced) + np.count_nonzero(counts & is_arrival)) / max(before, 1)

    def removes(_users: Ids, lists: ListItems) -> Mask:
        return np.isin(lists, gone)

    taken = _taken(
        transaction,
        registry,
        removes if len(gone) else None,
        cause,
        gone_lately=gone_lately.tolist(),
        excused=min(arrived, MOST_EXCUSED_BY_ARRIVALS),
    )
    return [taken, returned]
