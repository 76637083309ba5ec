"""These checks ask whether a change of the stock or of the bans is too large to be meant.

Each has one check for what would be taken from readers, and one for what would be given back.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import TypeAlias

import numpy as np

from ease_pipeline.core.arrays import ListItems, Mask
from ease_pipeline.core.settings import GateSettings
from ease_pipeline.data.ids import Ids
from ease_pipeline.evaluation.metrics import CUTOFF
from ease_pipeline.gate.check import Check
from ease_pipeline.gate.checks.served import ITEMS_EXCUSED, commonest
from ease_pipeline.gate.history import BEYOND_USUAL, NIGHTS_REMEMBERED, beyond
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.changes import BanChange, StockChange
from ease_pipeline.registry.versions import Registry

WITHDRAWN, REOPENED, BANNED, LIFTED = RULE_CHECKS = ("rule_effect", "reopened_items", "ban_effect", "lost_bans")
SAMPLED_USERS, DEPTH = 1000, 100
FEWEST_BANS, MOST_BANS_LOST = 20, 0.5
MOST_EXCUSED_BY_ARRIVALS = 0.5
LOOK_AT_STOCK = "Look at publish.eligible_items, at the items that [catalog] lists, and at those whose boost is 0."
LOOK_AT_BANS = "Look at what publish.exclude selects."

Figures: TypeAlias = dict[str, dict[str, float]]  # for each check, the largest value that was accepted on each day


def with_accepted(figures: Figures, checks: list[Check], today: date) -> Figures:
    oldest = str(today - timedelta(days=NIGHTS_REMEMBERED))
    kept = {name: {day: value for day, value in days.items() if day >= oldest} for name, days in figures.items()}
    for check in checks:
        if check.value:
            days = kept.setdefault(check.name, {})
            days[str(today)] = max(check.value, days.get(str(today), 0))
    return kept


@dataclass(frozen=True)
class RuleJudge:
    transaction: Transaction
    registry: Registry
    gate: GateSettings
    figures: Figures

    def _limit(self, name: str, fixed: float, is_share: bool = True) -> float:
        """Widen a limit to what is usual, which is a size that was accepted on two earlier days."""
        today = str(self.registry.now.date())
        earlier = sorted(value for day, value in self.figures.get(name, {}).items() if day < today)
        return max(fixed, beyond(earlier[-2], BEYOND_USUAL, is_share)) if len(earlier) > 1 else fixed

    def _effect(self, name: str, change: StockChange | BanChange, cause: str, fixed: float, advice: str) -> Check:
        """Measure the share of readers' entries that would go, in their top tens or in their whole lists."""
        version = self.registry.live_number
        rows = []
        if change.sizes[0]:
            rows = self.transaction.rows("sampled_lists", version=version, users=SAMPLED_USERS, depth=DEPTH)
        lists: ListItems = np.full((len(rows), DEPTH), -1, np.int32)
        for numbers, row in zip(lists, rows, strict=True):
            numbers[: len(row["numbers"])] = row["numbers"]
        goes: Mask = change.removes(Ids.of(self.registry.user_type, [row["user_id"] for row in rows]), lists)

        def shares(depth: int) -> tuple[float, float]:
            gone, places = lists[:, :depth][goes[:, :depth]], int(np.count_nonzero(lists[:, :depth] >= 0))
            excused = commonest(gone)[1]
            return (len(gone) - excused) / max(places - excused, 1), len(gone) / max(places, 1)

        (effect, whole), worst = max(shares(CUTOFF), shares(DEPTH)), set(commonest(lists[goes])[0].tolist())
        examples = {
            item
            for row in rows
            for number, item in zip(row["numbers"], row["item_ids"], strict=True)
            if number in worst
        }
        finding = f"{cause} would take away {whole:.0%} of the entries that readers get."
        return Check.at_most(
            name, effect, self._limit(name, fixed), finding, f"Among them are {', '.join(sorted(examples))}. {advice}"
        )

    def _stock(self, change: StockChange) -> list[Check]:
        numbering, (withdrawn, _) = change.numbering, change.sizes
        is_known = np.isin(
            numbering.numbers, self.transaction.value("numbers_in_version", version=self.registry.live_number)
        )
        before = int((is_known & numbering.is_offered).sum())
        # Where the range turns over, as on a news site, as many items arrive as go.
        arrived = min(len(change.arrivals) / max(before, 1), MOST_EXCUSED_BY_ARRIVALS)
        fixed = 1 - (1 - self.gate.max_rule_effect) * (1 - arrived)
        taken = self._effect(WITHDRAWN, change, f"Withdrawing {withdrawn:,} item(s)", fixed, LOOK_AT_STOCK)
        returned = int((is_known & ~numbering.is_offered & change.stays).sum())
        finding = f"{returned:,} item(s) would come back on offer, beside the {before:,} that are."
        rise = returned / max(before, 1) if returned > ITEMS_EXCUSED else 0.0
        limit = self._limit(REOPENED, self.gate.max_growth, is_share=False)
        return [taken, Check.at_most(REOPENED, rise, limit, finding, f"A filter may have been lost. {LOOK_AT_STOCK}")]

    def _bans(self, change: BanChange) -> list[Check]:
        added, lifted = change.sizes
        taken = self._effect(BANNED, change, f"{added:,} new ban(s)", self.gate.max_rule_effect, LOOK_AT_BANS)
        loss = (lifted - added) / change.before if lifted - added >= FEWEST_BANS else 0.0
        finding = f"The bans would go from {change.before:,} to {change.before + added - lifted:,}."
        advice = f"Users would get what they must not. {LOOK_AT_BANS}"
        return [taken, Check.at_most(LIFTED, loss, self._limit(LIFTED, MOST_BANS_LOST), finding, advice)]

    def judge(self, change: StockChange | BanChange) -> list[Check]:
        """Return the check of what a change takes away, and then that of what it gives back."""
        live, is_stock = self.registry.live, isinstance(change, StockChange)
        names = (WITHDRAWN, REOPENED) if is_stock else (BANNED, LIFTED)
        if live is None:
            return [Check.skipped(name, "No version is live to compare with.") for name in names]
        if isinstance(change, StockChange) and not (change.stays.any() or len(change.arrivals)):
            finding = "No item is on offer, so every list would be empty."
            return [Check.at_most(WITHDRAWN, 1, 0, finding, LOOK_AT_STOCK), Check.passed(REOPENED, finding)]
        if live.users < self.gate.min_users:
            too_few = f"Too little data to judge: the live version has {live.users} users, under {self.gate.min_users}."
            return [Check.skipped(name, too_few) for name in names]
        return self._stock(change) if isinstance(change, StockChange) else self._bans(change)
