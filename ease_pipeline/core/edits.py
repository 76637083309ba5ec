"""This module finds the edits of ease.toml that would change what a version holds."""

from ease_pipeline.core.settings import Settings

SECTIONS = ("source", "catalog", "model", "publish")
# These say where and how a run works, or what may be shown now. None of them belongs to a version.
OUTSIDE_VERSIONS = {
    "schema",
    "reader_role",
    "allow_row_security",
    "allow_replication",
    "memory_limit",
    "time_limit",
    "dask_scheduler",
    "tune_every",
    "sync",
    "updated_at",
    "lookback",
    "verify_every",
    "revenue",
    "one_currency",
    "name",
    "image",
    "eligible_items",
    "exclude",
    "segments",
}


def edits_between(first: Settings, second: Settings) -> list[str]:
    """List the keys that differ, under names such as "publish.k"."""
    then, now = first.as_json(), second.as_json()
    return [
        f"{name}.{key}"
        for name in SECTIONS
        for key in sorted({*then[name], *now[name]} - OUTSIDE_VERSIONS)
        if then[name].get(key) != now[name].get(key)
    ]
