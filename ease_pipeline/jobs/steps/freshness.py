"""This notice says that the source has stopped getting rows. It stands with the gate's checks, but only ever warns."""

from ease_pipeline.core.durations import format_duration, parse_duration
from ease_pipeline.core.settings import GateSettings
from ease_pipeline.gate.check import Check


def check_freshness(clock: float, now: float, gate: GateSettings) -> Check:
    age, limit = max(now - clock, 0.0), parse_duration(gate.stale_after)
    finding = f"The newest row is {format_duration(age)} old."
    if age <= limit:
        return Check("fresh_source", "passed", age, limit, finding)
    return Check("fresh_source", "warned", age, limit, f"{finding} The source looks stale: is it still being loaded?")
