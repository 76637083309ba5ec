"""This check asks whether each event that has a weight still happens."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ease_pipeline.gate.baseline import Baseline
from ease_pipeline.gate.check import Check
from ease_pipeline.gate.evidence import Evidence

EVENTS = "new_events"
DAYS_LOOKED_AT = 28
COLLAPSE = 5  # An event has collapsed if it has this many times fewer rows than expected.
FEWEST_IF_RENAMED, FEWEST_IF_SILENT = 8, 50  # An event is judged only if this many of its rows were expected.


@dataclass(frozen=True)
class _Stretch:
    """This counts the rows of some days. `own` of them have the event, and `unweighted` have no event with a weight."""

    rows: float
    own: float
    unweighted: float


def _shortfall(new: _Stretch, before: _Stretch) -> tuple[float, float] | None:
    """Return the event's rows and the number expected if it has all but stopped, and otherwise None."""
    if before.rows <= 0:
        return None
    expected, usual_unweighted = new.rows * before.own / before.rows, new.rows * before.unweighted / before.rows
    is_renamed = new.unweighted - usual_unweighted >= max(expected / 2, usual_unweighted)
    has_stopped = new.own * COLLAPSE < expected if is_renamed else new.own <= 0
    return (
        (new.own, expected)
        if has_stopped and expected >= (FEWEST_IF_RENAMED if is_renamed else FEWEST_IF_SILENT)
        else None
    )


def _stretches(name: str, tonight: Evidence, baseline: Baseline) -> Iterator[tuple[_Stretch, _Stretch]]:
    """Yield the newest rows and those before them, for each day on which the event may have stopped."""
    counts, then, now = tonight.event_counts, baseline.data, tonight.profile
    assert counts is not None
    if name in then.event_rows and name in now.event_rows:
        old, new = (
            np.array([rows.counts["rows"], rows.event_rows[name], rows.counts["rows"] - sum(rows.event_rows.values())])
            for rows in (then, now)
        )
        yield _Stretch(*new), _Stretch(*old)  # the whole table was rewritten
        if then.last_day is None:
            yield _Stretch(*(new - old)), _Stretch(*old)
    if then.last_day is not None and now.last_day is not None:
        table = np.array([counts.rows, counts.by_event[name], counts.rows - sum(counts.by_event.values())])
        days = counts.partitions[counts.partitions <= now.last_day]
        for start in np.flatnonzero(days > then.last_day - DAYS_LOOKED_AT):
            earlier = table[:, max(start - DAYS_LOOKED_AT, 0) : start]
            yield _Stretch(*table[:, start : len(days)].sum(axis=1)), _Stretch(*earlier.sum(axis=1))


def stopped_events(tonight: Evidence, baseline: Baseline) -> dict[str, tuple[float, float]]:
    found = {}
    for name in tonight.event_counts.by_event if tonight.event_counts else ():
        if shortfalls := list(filter(None, (_shortfall(*pair) for pair in _stretches(name, tonight, baseline)))):
            found[name] = max(shortfalls, key=lambda shortfall: shortfall[1] - COLLAPSE * shortfall[0])
    return found


def check_events(tonight: Evidence, baseline: Baseline) -> Check:
    if tonight.event_counts is None:
        return Check.skipped(EVENTS, "The source has no events.")
    stopped = {
        name: counts
        for name, counts in stopped_events(tonight, baseline).items()
        if name not in baseline.data.quiet_events
    }
    finding = " ".join(
        f"The event {name!r} has {max(rows, 0):,.0f} of the newest rows, where {expected:,.0f} would be usual."
        for name, (rows, expected) in stopped.items()
    )
    advice = (
        f"If it was renamed, give the new name a weight in [source.weights]. {tonight.probe.top(tonight.probe.event)}"
    )
    return Check.at_most(EVENTS, len(stopped), 0, finding or "No event with a weight has stopped.", advice)
