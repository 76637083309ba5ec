"""These checks set the outer limits on how many rows, users and items there are, and on how many known ones may go."""

from ease_pipeline.core.durations import format_duration, parse_duration
from ease_pipeline.core.settings import GateSettings
from ease_pipeline.gate.baseline import Baseline
from ease_pipeline.gate.check import NO_TIMES, Check
from ease_pipeline.gate.evidence import Evidence

COUNTS = {"rows": "row_count", "users": "user_count", "items": "item_count"}
SURVIVORS = {
    "item": ("items", "Item ids were respelled, or the source joins the wrong key."),
    "user": ("users", "Users were lost, or their ids were respelled."),
    "pair": ("(user, item) pairs", "Past rows were lost or rewritten: look for a shuffled or wrongly joined column."),
}
SIZE_CHECKS = (*COUNTS.values(), *(f"{name}_ids" for name in SURVIVORS))
TRIVIAL_RISE = 20


def _volume(noun: str, tonight: Evidence, baseline: Baseline, gate: GateSettings) -> Check:
    before, after = baseline.data.counts[noun], tonight.profile.counts[noun]
    change = after / before - 1
    usual = baseline.history.against_usual(COUNTS[noun])
    finding = f"{noun.capitalize()} went from {before:,} to {after:,} ({change:+.1%}){usual}."
    if change < 0:
        limit = gate.max_shrink + baseline.expected_loss(noun)
        advice = f"At most {limit:.0%} may go. Look for a load that stopped half way, or a delete."
    else:
        limit = max(gate.max_growth * baseline.leeway, 3 * baseline.turnover, TRIVIAL_RISE / before)
        advice = f"At most {limit:.0%} may be added in this time. Look for a load that ran twice, or for bots."
    return Check.at_most(COUNTS[noun], abs(change), limit, finding, f"{advice} {tonight.probe.by_day()}")


def _survival(name: str, tonight: Evidence, baseline: Baseline, gate: GateSettings) -> Check:
    lost, (noun, advice) = baseline.data.sketches[name].lost_from(tonight.id_keys[name]), SURVIVORS[name]
    usual = baseline.history.against_usual(f"{name}_ids")
    finding = f"About {lost:.0%} of the {noun} of {baseline.name} are no longer in the source{usual}."
    look = (
        tonight.probe.by_day()
        if name == "pair"
        else tonight.probe.vanished("user" if name == "user" else "item", tonight.schema)
    )
    return Check.at_most(
        f"{name}_ids", lost, gate.max_id_loss + baseline.expected_loss(f"{name}s"), finding, f"{advice} {look}"
    )


def check_sizes(tonight: Evidence, baseline: Baseline, gate: GateSettings) -> list[Check]:
    return [
        *(_volume(noun, tonight, baseline, gate) for noun in COUNTS),
        *(_survival(name, tonight, baseline, gate) for name in SURVIVORS),
    ]


def check_freshness(clock: float | None, now: float, gate: GateSettings) -> Check:
    if clock is None:
        return Check.skipped("fresh_source", NO_TIMES)
    age, limit = max(now - clock, 0.0), parse_duration(gate.stale_after)
    finding = f"The newest row is {format_duration(age)} old."
    if age <= limit:
        return Check("fresh_source", "passed", age, limit, finding)
    return Check("fresh_source", "warned", age, limit, f"{finding} The source looks stale: is it still being loaded?")
