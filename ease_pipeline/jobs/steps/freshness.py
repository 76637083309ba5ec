"""This notice says that the source has stopped getting rows. It stands with the gate's checks, but only ever warns."""

from itertools import takewhile

from ease_pipeline.core.durations import format_duration, parse_duration
from ease_pipeline.core.settings import GateSettings
from ease_pipeline.gate.check import Check
from ease_pipeline.jobs.steps.prepare import Inputs
from ease_pipeline.registry.versions import Registry


def _check_age(newest_row: float, now: float, gate: GateSettings) -> Check:
    """Judge the time of the newest row. Both times are in seconds since 1970."""
    age = max(now - newest_row, 0.0)
    limit = parse_duration(gate.stale_after)
    finding = f"The newest row is {format_duration(age)} old."
    if age <= limit:
        return Check(name="fresh_source", outcome="passed", value=age, limit=limit, detail=finding)
    detail = f"{finding} The source looks stale: is it still being loaded?"
    return Check(name="fresh_source", outcome="warned", value=age, limit=limit, detail=detail)


def source_freshness(gate: GateSettings, registry: Registry, inputs: Inputs) -> Check:
    """Check that the source still gets rows.

    Rows without times are as old as the first version that was trained on just these.
    """
    if inputs.data.clock is not None:
        return _check_age(inputs.data.clock, inputs.extraction.now, gate)
    same = takewhile(lambda version: version.digests.data == inputs.digests.data, reversed(registry.versions))
    since = min((version.trained_at for version in same), default=registry.now)
    return _check_age(since.timestamp(), registry.now.timestamp(), gate)
