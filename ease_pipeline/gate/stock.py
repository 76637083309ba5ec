"""This module asks whether a change of the stock or of the bans is too large to be meant."""

from collections import Counter

import numpy as np

from ease_pipeline.data.ids import Ids
from ease_pipeline.evaluation.metrics import CUTOFF
from ease_pipeline.gate.check import Measure
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.changes import BanChange, StockChange
from ease_pipeline.publishing.reading import DEPTH
from ease_pipeline.registry.versions import Registry

SAMPLED_USERS = 1000
ITEMS_EXCUSED = 3  # Withdrawing an item must always go through, even one that is in every list.
MOST_EXCUSED_BY_ARRIVALS = 0.35


def _taken(
    transaction: Transaction, registry: Registry, change: StockChange | BanChange, cause: str, excused: float = 0
) -> Measure:
    """Measure the share of readers' entries that would go, in their top tens or in their whole lists."""
    rows = transaction.rows(
        "sampled_lists", version=registry.live_number, users=SAMPLED_USERS * bool(change.sizes[0]), depth=DEPTH
    )
    lists = np.full((len(rows), DEPTH), -1, np.int32)
    for numbers, row in zip(lists, rows, strict=True):
        numbers[: len(row["numbers"])] = row["numbers"]
    goes, shares = change.removes(Ids.of(registry.user_type, [row["user_id"] for row in rows]), lists), []
    for depth in (DEPTH, CUTOFF):
        gone, places = Counter(lists[:, :depth][goes[:, :depth]].tolist()), int((lists[:, :depth] >= 0).sum())
        commonest = dict(gone.most_common(ITEMS_EXCUSED))
        few = sum(commonest.values())
        shares.append(((gone.total() - few) / max(places - few, 1), gone.total() / max(places, 1)))
    finding = f"{cause} would take away {max(shares)[1]:.0%} of the recommendations that customers get."
    examples = transaction.value("ids_of_numbers", numbers=[*commonest])
    return Measure("rule_effect", max(shares)[0] - excused, finding, items=examples)


def measure_change(
    transaction: Transaction, registry: Registry, change: StockChange | BanChange, min_users: int
) -> list[Measure]:
    """Return the measure of what a change takes away and then that of what it gives back, if it can be judged."""
    if registry.live and isinstance(change, StockChange) and not (change.stays.any() or len(change.arrivals)):
        return [Measure("rule_effect", True, "No product is on offer, so every list would be empty.", "everything")]
    if registry.live is None or registry.live.users < min_users:
        return []
    taken, given = change.sizes
    if isinstance(change, BanChange):
        before = max(change.before, 1)
        finding = f"The bans would go from {change.before:,} to {change.before + taken - given:,}."
        lost = Measure("lost_bans", (given - taken) / before, finding, error=1 / np.sqrt(before))
        return [_taken(transaction, registry, change, f"{taken:,} new ban(s){{items}}"), lost]
    numbering = change.numbering
    is_known = np.isin(numbering.numbers, transaction.value("numbers_in_version", version=registry.live_number))
    before = int((is_known & numbering.is_offered).sum())
    back = np.flatnonzero(is_known & ~numbering.is_offered & change.stays)
    finding = f"{len(back):,} product(s){{items}} would come back on offer, beside the {before:,} that are."
    share = len(back) / (before + len(back)) if len(back) > ITEMS_EXCUSED else 0
    returned = Measure("rule_effect", share, finding, "returned", items=numbering.ids.take(back[:3]).texts())
    # Where the range turns over, as on a news site, as many items arrive as go.
    arrived = min(len(change.arrivals) / max(before, 1), MOST_EXCUSED_BY_ARRIVALS)
    return [_taken(transaction, registry, change, f"Withdrawing {taken:,} product(s){{items}}", arrived), returned]
