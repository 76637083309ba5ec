"""The gate's view of the registry: the accepted versions with their profiles, and the rejections that stand."""

from collections.abc import Iterable, Mapping

import numpy as np

from ease_pipeline.core.settings import Settings
from ease_pipeline.evaluation.metrics import NDCG
from ease_pipeline.gate.check import failures
from ease_pipeline.gate.history import NIGHTS_REMEMBERED, Accepted, History
from ease_pipeline.gate.profiles.profile import Profile
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.saved_sql import SavedSql
from ease_pipeline.registry.versions import Registry, Version, read_checks

Z_95 = 1.96


def read_profiles(transaction: Transaction, versions: Iterable[int]) -> dict[int, Profile]:
    """Of those that still have one."""
    return {row["version"]: Profile(**row["profile"]) for row in transaction.rows("profiles", versions=list(versions))}


def ndcg_with_errors(
    metrics: Mapping[str, Mapping[str, float]], intervals: Mapping[str, Mapping[str, tuple[float, float]]]
) -> dict[str, tuple[float, float]]:
    return {kind: (each[NDCG], float(np.ptp(intervals[kind][NDCG])) / 2 / Z_95) for kind, each in metrics.items()}


def remembered(registry: Registry) -> list[Version]:
    """The live version, and the latest form of each model that was accepted before it. Newest first."""
    by_model: dict[int, Version] = {}
    for version in reversed(registry.versions):
        if (
            version.status == "published"
            and not version.was_rolled_back
            and version.version <= (registry.live_number or 0)
        ):
            by_model.setdefault(version.trained_as, version)
    return list(by_model.values())[:NIGHTS_REMEMBERED]


def _accepted(version: Version, profile: Profile, saved: SavedSql) -> Accepted:
    return Accepted(
        version=version.version,
        trained_as=version.trained_as,
        was_promoted=version.was_promoted,
        is_kept=version.is_kept,
        pairs=version.interactions,
        settings=saved.settings_of(version),
        choices=version.choices,
        rules_digest=version.digests.rules,
        ndcg=ndcg_with_errors(version.metrics, version.intervals),
        profile=profile,
    )


def read_history(
    transaction: Transaction, registry: Registry, today: Settings, gate_digest: str, is_refresh: bool = False
) -> History:
    """A rejection stands while the limits and the live model are those that it met."""
    if (live := registry.live) is None:
        return History()
    later = [version for version in registry.versions if version.version > live.trained_as]
    accepted, saved = remembered(registry), SavedSql(today, registry)
    undone = [version for version in later if version.was_rolled_back and version.trained_as > live.trained_as]
    profiles = read_profiles(transaction, (version.version for version in (*accepted, *undone)))
    rejected = [version for version in later if version.status == "rejected" and version.digests.gate == gate_digest]
    return History(
        accepted=[_accepted(each, profiles[each.version], saved) for each in accepted if each.version in profiles],
        rolled_back=[
            _accepted(each, profiles[each.version], saved) for each in reversed(undone) if each.version in profiles
        ],
        standing=[
            (version.version, failures(read_checks(transaction, version.version)))
            for version in rejected
            if not is_refresh and version.trained_as == version.version
        ],
    )
