"""These checks ask whether the past has changed.

New rows at the new end, and old rows leaving at the old end, are ordinary.
"""

from dataclasses import dataclass

import numpy as np

from ease_pipeline.core.arrays import Array
from ease_pipeline.core.durations import DAY
from ease_pipeline.core.settings import GateSettings
from ease_pipeline.gate.baseline import Baseline
from ease_pipeline.gate.check import NO_TIMES, Check
from ease_pipeline.gate.evidence import Evidence
from ease_pipeline.gate.history import BEYOND_USUAL
from ease_pipeline.gate.profiles.rows import UNDATED, RowSample

PAST, RECENT, DRIFT, RESTAMPED, TOP_ITEMS = PAST_CHECKS = (
    "past_rows",
    "recent_rows",
    "slow_loss",
    "restamped_items",
    "lost_top_items",
)
LATE_DAYS = 2  # Rows that arrive this late are judged as new ones.
USERS_EXCUSED = 3  # A few accounts may come or go whole, however large they are.
FEWEST_SAMPLED = 100
MOSTLY = 0.8
BEST_SELLERS, WITHDRAWN = 50, 3
FEWEST_OF_AN_ITEM, FEWEST_RESTAMPED = 10, 50
ADVICE = {
    "lost": "Look for a delete, a load that stopped half way, or times or ids that were rewritten.",
    "edited": "Look for a change of units, or of the names of events.",
    "added": "Look for a load that ran twice, or for rows that were copied.",
}


@dataclass(frozen=True)
class _Change:
    """These are shares of the rows that should have stayed as they were."""

    lost: float
    edited: float
    added: float
    example_day: int | None = None  # the one that lost or gained most

    @property
    def size(self) -> float:
        return max(self.lost + self.edited, self.added)

    @property
    def kind(self) -> str:
        return max(ADVICE, key=lambda kind: getattr(self, kind))

    def __str__(self) -> str:
        words = {"lost": "gone or moved", "edited": "changed in value", "added": "added among them"}
        return ", ".join(f"{getattr(self, kind):.0%} {text}" for kind, text in words.items())


def as_date(day: int) -> str:
    return str(np.datetime64(int(day), "D"))


def _beyond_few_users(entries: Array) -> int:
    """Count the entries, leaving out those of the few users who have most."""
    return int(np.sort(np.unique(entries["user"], return_counts=True)[1])[:-USERS_EXCUSED].sum())


def _horizon(baseline: Baseline, oldest: Baseline) -> float:
    """Give the last day that may have aged out.

    It counts from the oldest remembered version, since some shops purge once a month.
    """
    then = oldest.data
    if baseline.start is None or then.clock is None or then.span is None:
        return UNDATED
    return min(baseline.start, then.clock - then.span + oldest.advance + DAY) // DAY


def _compare(sample: RowSample, tonight: Evidence, last_day: int | None, horizon: float) -> _Change | None:
    """Look for an earlier sample of rows in tonight's source. Return None if too few of them were due to stay."""

    def judged(entries: Array) -> Array:
        return np.compress((entries["day"] > horizon) | (entries["day"] == UNDATED), entries)

    old, new = judged(sample.entries), judged(tonight.rows.under(sample.ceiling, sample.first_day))
    if len(old) < FEWEST_SAMPLED:
        return None
    _, in_old, in_new = np.intersect1d(old["key"], new["key"], assume_unique=True, return_indices=True)
    rows_now, rows_then = np.zeros(len(old), int), np.zeros(len(new), int)
    rows_now[in_old], rows_then[in_new] = new["rows"][in_new], old["rows"][in_old]
    is_edited = (rows_now == old["rows"])[in_old] & ~np.isclose(old["amount"][in_old], new["amount"][in_new], rtol=1e-4)
    is_settled = (new["day"] != UNDATED) & (new["day"] <= (UNDATED if last_day is None else last_day - LATE_DAYS))
    groups = old[rows_now < old["rows"]], old[in_old][is_edited], new[is_settled & (new["rows"] > rows_then)]
    days, counts = np.unique(np.concatenate(groups)["day"], return_counts=True)
    example = int(days[counts.argmax()]) if len(days) and days[counts.argmax()] != UNDATED else None
    lost, edited, added = (_beyond_few_users(group) / len(old) for group in groups)
    return _Change(lost, edited, added, example)


def _judge(name: str, rows: str, change: _Change, fixed: float, tonight: Evidence, baseline: Baseline) -> Check:
    history, probe = baseline.history, tonight.probe
    finding = (
        f"About {change.size:.0%} of the {rows} of {baseline.name} changed ({change}){history.against_usual(name)}."
    )
    day = None if change.example_day is None else as_date(change.example_day)
    look = probe.top(probe.value, day) if change.kind == "edited" else probe.by_day()
    example = f" One such day is {day}." if day else ""
    # Where the past always changes a little, as in a table of wish lists, that adds up over missed nights.
    limit = max(history.limit(name, fixed), min(BEYOND_USUAL * (history.usual(name) or 0) * baseline.new_days, 0.9))
    return Check.at_most(name, change.size, limit, finding, f"{ADVICE[change.kind]}{example} {look}")


def _drift(tonight: Evidence, oldest: Baseline, horizon: float, gate: GateSettings) -> Check:
    """Check for rows that are lost a little each night.

    Some shops replace rows as fast as they go, so the table must have shrunk as well.
    """
    sample = oldest.data.rows
    if not (change := _compare(sample, tonight, oldest.data.last_day, horizon)):
        return Check.skipped(DRIFT, "Too little data to judge: too few rows were due to stay.")
    before, after = oldest.data.counts["rows"], tonight.profile.counts["rows"]
    loss = min(change.lost, max(1 - after / before - oldest.erased("rows"), 0))
    finding = f"Since {oldest.name}, {loss:.0%} of the rows were lost for good ({before:,} then, {after:,} now)."
    limit = max(
        gate.max_drift,
        oldest.history.limit(PAST, gate.max_past_change) if oldest.accepted is oldest.history.live else 0,
    )
    return Check.at_most(
        DRIFT, loss, limit, finding, f"Look for a job that deletes a little each night. {tonight.probe.by_day()}"
    )


def _restamped(tonight: Evidence, baseline: Baseline, horizon: float) -> Check:
    """Check for items whose past rows have moved to the present. They are too few to show in a sample of all rows."""
    then, rows = baseline.data, tonight.rows
    if then.item_pasts is None or then.last_day is None:
        return Check.skipped(RESTAMPED, NO_TIMES)
    pasts = then.item_pasts[(then.item_pasts["last_day"] > horizon) & (then.item_pasts["rows"] >= FEWEST_OF_AN_ITEM)]
    _, known, items = np.intersect1d(pasts["key"], rows.events.items.keys.astype(np.uint32), return_indices=True)
    had, is_new = pasts["rows"][known].astype(int), rows.days >= then.last_day
    moved = np.minimum(had - rows.rows_by_item(~is_new)[items], rows.rows_by_item(is_new)[items])
    items, count = items[moved >= MOSTLY * had], int(moved[moved >= MOSTLY * had].sum())
    finding = f"{count:,} rows of {len(items):,} items moved from the past to {as_date(then.last_day)} or later."
    advice = f"Among them are {', '.join(rows.events.items.take(items[:3]).texts())}. Look for times that were reset."
    return Check.at_most(RESTAMPED, count, baseline.history.limit(RESTAMPED, FEWEST_RESTAMPED, False), finding, advice)


def _top_items(tonight: Evidence, baseline: Baseline, horizon: float) -> Check:
    """Check that the best sellers still have rows.

    Those are a small share of all rows, but they fill much of every list.
    """
    then, rows = baseline.data, tonight.rows
    if then.item_pasts is None:
        return Check.skipped(TOP_ITEMS, NO_TIMES)
    top = then.item_pasts[then.item_pasts["last_day"] > horizon][:BEST_SELLERS]
    present = rows.events.items.keys[rows.rows_by_item(rows.days != UNDATED) > 0].astype(np.uint32)
    gone = int(np.isin(top["key"], present, invert=True).sum())
    limit = baseline.history.limit(TOP_ITEMS, WITHDRAWN * baseline.leeway, False) + len(top) * baseline.erased("items")
    finding = f"{gone} of the {len(top)} commonest items of {baseline.name} have no rows any more."
    advice = f"Look for a join that drops them. {tonight.probe.vanished('item', tonight.schema)}"
    return Check.at_most(TOP_ITEMS, gone, limit, finding, advice)


def check_past(tonight: Evidence, baseline: Baseline, gate: GateSettings) -> list[Check]:
    then, history = baseline.data, baseline.history
    oldest = Baseline.of(history.lineage(baseline.accepted)[-1], history, tonight)
    horizon, checks = _horizon(baseline, oldest), []
    for name, rows, sample, fixed in (
        (PAST, "rows", then.rows, gate.max_past_change),
        (RECENT, "last week's rows", then.recent_rows, gate.max_recent_change),
    ):
        if sample is None:
            checks.append(Check.skipped(name, NO_TIMES))
        elif change := _compare(sample, tonight, then.last_day, horizon):
            checks.append(_judge(name, rows, change, fixed, tonight, baseline))
        else:
            too_few = f"under {FEWEST_SAMPLED} of the {rows} of {baseline.name} were due to stay"
            checks.append(Check.skipped(name, f"Too little data to judge: {too_few}."))
    return [
        *checks,
        _drift(tonight, oldest, horizon, gate),
        _restamped(tonight, baseline, horizon),
        _top_items(tonight, baseline, horizon),
    ]
