"""These checks judge the new rows by themselves, a day at a time.

In the whole table, a week of nonsense would be a rounding error.
"""

import math
from dataclasses import dataclass

import numpy as np

from ease_pipeline.core.arrays import Array
from ease_pipeline.core.settings import GateSettings
from ease_pipeline.gate.baseline import Baseline
from ease_pipeline.gate.check import NO_TIMES, Check
from ease_pipeline.gate.checks.past import as_date
from ease_pipeline.gate.evidence import Evidence
from ease_pipeline.gate.history import beyond
from ease_pipeline.gate.profiles.days import DAYS_BEFORE, FEWEST_ROWS

BEYOND_USUAL_DAY = 2.0
LAST_DAYS = 3  # Whatever was accepted in this many last days may go on.
UNDATED_ROWS = "undated_rows"


@dataclass(frozen=True)
class _Figure:
    """This describes the check of one of a day's figures."""

    name: str  # among a day's figures
    fixed: float  # the limit where nothing like it is usual
    is_share: bool
    finding: str  # with {value}, and {items} for examples
    advice: str
    column: str  # of the probe, to count by


DAY_CHECKS = {
    "new_item_share": _Figure(
        "item_share",
        0.4,
        True,
        "one item{items} had {value} of the rows",
        "Look for a tracker that sends one id for everything.",
        "item",
    ),
    "new_item_reach": _Figure(
        "item_reach",
        0.6,
        True,
        "one item{items} was had by {value} of the users",
        "Look for a tracker that sends a wrong id, or for a fee that is no product.",
        "item",
    ),
    "new_item_push": _Figure(
        "push",
        1.5,
        False,
        "a few items{items} gained {value} the users that the top items have in a day",
        "Look for rows whose times were reset, or for a flood of rows for those items.",
        "item",
    ),
    "new_user_push": _Figure(
        "newcomer_push",
        0.4,
        False,
        "first-time users gave a few items{items} {value} the users that the top items have in a day",
        "They look like bots: filter them in source.where.",
        "item",
    ),
    "new_user_share": _Figure(
        "user_share",
        0.75,
        True,
        "one user had {value} of the rows",
        "Look for a tracker that sends one id for everybody, or for a crawler.",
        "user",
    ),
    "new_user_ids": _Figure(
        "known_users_lost",
        0.9,
        True,
        "{value} of the usual returning users were missing",
        "Look for user ids that are spelled in a new way, or for swapped columns.",
        "user",
    ),
    "new_item_ids": _Figure(
        "known_items_lost",
        0.9,
        True,
        "{value} of the usual rows for known items were missing",
        "Look for item ids that are spelled in a new way, or for swapped columns.",
        "item",
    ),
    "new_item_spread": _Figure(
        "dormant_items",
        0.2,
        True,
        "{value} of the rows were for old items that nobody had had lately",
        "Look for a join on the wrong key, or for a crawler.",
        "item",
    ),
    "new_values": _Figure(
        "values",
        0.15,
        True,
        "{value} of the values were of a size that is new, or that has stopped",
        "Look for a change of units, or for values that are missing.",
        "value",
    ),
    "new_duplicates": _Figure(
        "duplicates",
        0.3,
        True,
        "{value} of the rows repeated another's user, item and time",
        "Look for a load that ran twice.",
        "user",
    ),
    "new_row_volume": _Figure(
        "volume",
        20.0,
        False,
        "there were {value} the rows of the days before",
        "Look for times that were reset, or for old rows that were loaded with today's date.",
        "user",
    ),
}
NEW_ROW_CHECKS = (*DAY_CHECKS, UNDATED_ROWS)


def _usual(accepted: Array) -> float:
    """Give the highest figure that counts as usual.

    That is the second highest of all accepted days, or the highest of the last few. So one odd day that somebody
    promoted excuses only the days just after it.
    """
    return float(
        max(np.sort(accepted)[-2:].min(initial=math.inf) if len(accepted) else 0, accepted[-LAST_DAYS:].max(initial=0))
    )


def _judge(name: str, tonight: Evidence, fresh: Array, known: Array, gate: GateSettings) -> Check:
    figure = DAY_CHECKS[name]
    values, usual = fresh[figure.name], _usual(known[figure.name])
    own = dict(zip(known["day"].tolist(), known[figure.name].tolist(), strict=True))
    usuals = [max(usual, own.get(day, 0)) for day in fresh["day"].tolist()]
    limits = gate.new_row_tolerance * np.array(
        [max(figure.fixed, beyond(usual, BEYOND_USUAL_DAY, figure.is_share)) for usual in usuals]
    )
    worst = int(np.argmax(values / limits))
    day, style = int(fresh["day"][worst]), "{:.0%}" if figure.is_share else "{:.1f} times"
    examples = tonight.days.examples.get((day, figure.name))
    items = f" ({', '.join(examples)})" if examples and values[worst] > limits[worst] else ""
    finding = figure.finding.format(value=style.format(values[worst]), items=items)
    finding = f"On {as_date(day)}, {finding}, where up to {style.format(usual)} is usual."
    look = tonight.probe.top(getattr(tonight.probe, figure.column), as_date(day))
    return Check.at_most(name, float(values[worst]), float(limits[worst]), finding, f"{figure.advice} {look}")


def _undated(tonight: Evidence, baseline: Baseline, known: Array, gate: GateSettings) -> Check:
    """Check for a rise in rows without a time. Such rows count as old, so the trend would miss what is new."""
    before, after = baseline.data.undated_rows, tonight.profile.undated_rows
    if before is None or after is None:
        return Check.skipped(UNDATED_ROWS, NO_TIMES)
    a_day = max(float(np.median(known["rows"][-DAYS_BEFORE:])) if len(known) else 0, FEWEST_ROWS)
    expected = before * max(baseline.turnover, 0.01)  # where a share of the rows always lacks a time
    rise = max(after - before - 2 * expected, 0) / a_day / max(baseline.new_days, 1)
    finding = f"Rows with no time, or a future one, went from {before:,} to {after:,}; a day brings {a_day:,.0f} rows."
    limit = gate.new_row_tolerance * baseline.history.limit(UNDATED_ROWS, 0.5, is_share=False)
    return Check.at_most(
        UNDATED_ROWS, rise, limit, finding, f"Look at how the time is written. {tonight.probe.by_day()}"
    )


def check_new_rows(tonight: Evidence, baseline: Baseline, gate: GateSettings) -> list[Check]:
    """Judge each day that is new or has changed since the baseline, so that a fault stays in view
    until it is mended.
    """
    then, days = baseline.data, tonight.days.records
    if then.last_day is None or not len(days):
        return [Check.skipped(name, NO_TIMES) for name in NEW_ROW_CHECKS]
    known = then.days
    is_fresh = ~np.isin(days["checksum"], known["checksum"]) & (days["day"] >= known["day"].min(initial=then.last_day))
    is_fresh[0] &= (
        days["day"][0] > then.last_day or days["day"][0] > tonight.rows.by_day[0][0]
    )  # It may be partly purged.
    # The first day has none before it, so it shows nothing of what is usual.
    if len(known) < 2:
        checks = [
            Check.skipped(name, f"Too little data to judge: {baseline.name} has under two days of rows.")
            for name in DAY_CHECKS
        ]
    elif is_fresh.any():
        checks = [_judge(name, tonight, days[is_fresh], known, gate) for name in DAY_CHECKS]
    else:
        checks = [Check.passed(name, "No recent day has new or changed rows.") for name in DAY_CHECKS]
    return [*checks, _undated(tonight, baseline, known, gate)]
