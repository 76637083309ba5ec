"""What is live, how fresh it is, and the history."""

from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from ease_pipeline.core.settings import Settings
from ease_pipeline.registry.versions import Registry, Version, read_checks
from ease_pipeline.runs.job import inspecting

TIME_TO_RUN = timedelta(hours=3)
NextTick: TypeAlias = Callable[[datetime], datetime]


def _summary(version: Version, registry: Registry) -> dict[str, Any]:
    hidden = {"digests", "settings", "intervals", "has_lists", "predates_erasure", "trained_at"}
    summary = version.model_dump(mode="json", exclude=hidden)
    summary |= {"is_live": version.version == registry.live_number, "is_pinned": version.version in registry.pinned}
    return summary if version.is_kept else summary | {"artifact": None}


def list_versions(settings: Settings) -> list[dict[str, Any]]:
    with inspecting(settings) as (transaction, registry):
        rejected = [
            version.version for version in registry.versions if version.status == "rejected" or version.was_promoted
        ]
        checks = {number: read_checks(transaction, number) for number in rejected}
    failed = {number: [check.name for check in each if check.outcome == "failed"] for number, each in checks.items()}
    return [
        _summary(version, registry) | {"failed_checks": failed.get(version.version, [])}
        for version in registry.versions
    ]


def is_stale(confirmed: datetime, now: datetime, max_age: float | None, next_tick: NextTick) -> bool:
    return (
        now - confirmed > timedelta(seconds=max_age)
        if max_age is not None
        else next_tick(confirmed) + TIME_TO_RUN < now
    )


def read_status(settings: Settings, max_age: float | None, next_tick: NextTick) -> dict[str, Any]:
    with inspecting(settings) as (transaction, registry):
        live, now = registry.live, registry.now
        runs = transaction.rows("last_run") if registry.installation else []
        confirmed = transaction.value("last_confirmation") if live else None
        checks = read_checks(transaction, live.version) if live else []
    if live:
        confirmed = max(confirmed or live.trained_at, live.trained_at)
    stale = confirmed is None or is_stale(confirmed, now, max_age, next_tick)
    return {
        "status": "stale" if stale else "fresh",
        "schema": registry.schema,
        "version": registry.live_number,
        "live": live and _summary(live, registry),
        "age_seconds": live and (now - live.trained_at).total_seconds(),
        "confirmed_at": confirmed and confirmed.astimezone(UTC).isoformat(timespec="seconds"),
        "held": registry.is_held,
        "warnings": [asdict(check) for check in checks if check.outcome == "warned"],
        "last_run": runs[0] | {"finished_at": runs[0]["finished_at"].isoformat(timespec="seconds")} if runs else None,
        "next_run": next_tick(now).isoformat(timespec="seconds"),
    }
