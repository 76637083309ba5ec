"""Whether tonight's data could believably follow the live version's. These need no model."""

from ease_pipeline.core.arrays import Keys
from ease_pipeline.core.durations import format_duration, parse_duration
from ease_pipeline.core.settings import GateSettings
from ease_pipeline.gate.baseline import Baseline, why_not_comparable
from ease_pipeline.gate.checks import Check
from ease_pipeline.gate.profile import MOST_GROUPS, SMALLEST_GROUP, DataProfile

COUNTS = {"rows": "row_count", "users": "user_count", "items": "item_count"}
SURVIVORS = {
    "item": ("items", "Item ids were respelled, or the source joins the wrong key."),
    "user": ("users", "Users were lost, or their ids were respelled."),
    "pair": ("(user, item) pairs", "Past rows were lost or rewritten: look for a shuffled or wrongly joined column."),
}
NAMES = (*COUNTS.values(), *(f"{name}_ids" for name in SURVIVORS), "lookalike_users")
TRIVIAL_RISE = 20
FEWEST_BOTS = 50
GROUP_SURGE = 3


def _volume(noun: str, data: DataProfile, baseline: Baseline, gate: GateSettings) -> Check:
    before, after = baseline.profile.data.counts[noun], data.counts[noun]
    change = after / before - 1
    finding = f"{noun.capitalize()} went from {before:,} to {after:,} ({change:+.1%})."
    if change < 0:
        limit = gate.max_shrink + baseline.expected_loss(data)
        advice = f"At most {limit:.0%} may go. Look for a load that stopped half way, or a delete."
    else:
        limit = max(gate.max_growth * baseline.leeway(data), 3 * baseline.turnover(data), TRIVIAL_RISE / before)
        advice = f"At most {limit:.0%} may be added in this time. Look for a load that ran twice, or for bots."
    return Check.at_most(COUNTS[noun], abs(change), limit, finding, advice)


def _survival(name: str, keys: Keys, data: DataProfile, baseline: Baseline, gate: GateSettings) -> Check:
    lost, (noun, advice) = baseline.profile.data.sketches[name].lost_from(keys), SURVIVORS[name]
    finding = f"About {lost:.0%} of the live version's {noun} are no longer in the source."
    return Check.at_most(f"{name}_ids", lost, gate.max_id_loss + baseline.expected_loss(data), finding, advice)


def _lookalikes(data: DataProfile, baseline: Baseline, gate: GateSettings) -> Check:
    live = baseline.profile.data
    growth = max(1.0, data.counts["users"] / live.counts["users"])
    unlisted = max(SMALLEST_GROUP, min(live.lookalikes.values(), default=0) * (len(live.lookalikes) >= MOST_GROUPS))
    surge = sum(
        size - live.lookalikes.get(group, 0)
        for group, size in data.lookalikes.items()
        if size > GROUP_SURGE * growth * live.lookalikes.get(group, unlisted)
    )
    limit = max(FEWEST_BOTS, gate.max_lookalikes * baseline.leeway(data) * live.counts["users"])
    finding = f"{surge:,} users appeared in groups that have nearly identical items."
    return Check.at_most(NAMES[-1], surge, round(limit), finding, "They look like bots: filter them in source.where.")


def check_freshness(clock: float | None, now: float, gate: GateSettings) -> Check:
    if clock is None:
        return Check.skipped("fresh_source", "The source has no times.")
    age, limit = max(now - clock, 0.0), parse_duration(gate.stale_after)
    finding = f"The newest row is {format_duration(age)} old."
    if age <= limit:
        return Check("fresh_source", "passed", age, limit, finding)
    return Check("fresh_source", "warned", age, limit, f"{finding} The source looks stale: is it still being loaded?")


def check_data(
    data: DataProfile, keys: dict[str, Keys], baseline: Baseline | None, gate: GateSettings, now: float
) -> list[Check]:
    freshness = check_freshness(data.clock, now, gate)
    if reason := why_not_comparable(baseline, data, gate.min_users):
        return [*(Check.skipped(name, reason) for name in NAMES), freshness]
    assert baseline is not None
    return [
        *(_volume(noun, data, baseline, gate) for noun in COUNTS),
        *(_survival(name, keys[name], data, baseline, gate) for name in SURVIVORS),
        _lookalikes(data, baseline, gate),
        freshness,
    ]
