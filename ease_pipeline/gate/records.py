"""The gate keeps each version's checks and profile in Postgres, and reads its history from them."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict

import numpy as np

from ease_pipeline.core.checksums import digest
from ease_pipeline.evaluation.metrics import NDCG
from ease_pipeline.gate.check import Check, failures
from ease_pipeline.gate.history import NIGHTS_REMEMBERED, Accepted, History
from ease_pipeline.gate.profiles.profile import Profile
from ease_pipeline.gate.verdict import Verdict
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.saved_sql import SavedSql
from ease_pipeline.registry.versions import Registry, Version

Z_95 = 1.96


def record_version(transaction: Transaction, version: Version, verdict: Verdict) -> None:
    row = version.model_dump(mode="json") | {"profile": verdict.profile.model_dump(mode="json")}
    transaction.run("record_version", row=row)
    for position, check in enumerate(verdict.checks):
        transaction.run("record_check", version=version.version, position=position, **asdict(check))


def read_checks(transaction: Transaction, version: int) -> list[Check]:
    return [Check(**row) for row in transaction.rows("checks_of", version=version)]


def checks_of(installation: Installation, version: Version) -> list[Check]:
    with installation.database.transaction() as transaction:
        return read_checks(transaction, version.version)


def gate_digest(installation: Installation) -> str:
    """Digest the gate's limits, the live model and any rollback. A rejection stands only while this is the same."""
    live = installation.registry.live
    return digest(installation.settings.gate.model_dump(), live and live.trained_as, *installation.registry.undone)


def read_profiles(transaction: Transaction, versions: Iterable[int]) -> dict[int, Profile]:
    """Read those versions' profiles. An expired version has none once the gate no longer remembers it."""
    return {row["version"]: Profile(**row["profile"]) for row in transaction.rows("profiles", versions=list(versions))}


def ndcg_with_errors(
    metrics: Mapping[str, Mapping[str, float]], intervals: Mapping[str, Mapping[str, tuple[float, float]]]
) -> dict[str, tuple[float, float]]:
    return {kind: (values[NDCG], float(np.ptp(intervals[kind][NDCG])) / 2 / Z_95) for kind, values in metrics.items()}


def remembered(registry: Registry) -> list[Version]:
    """List the live version, and the latest refresh of each model that was accepted before it, newest first."""
    by_model: dict[int, Version] = {}
    for version in reversed(registry.versions):
        if (
            version.status == "published"
            and not version.was_rolled_back
            and version.version <= (registry.live_number or 0)
        ):
            by_model.setdefault(version.trained_as, version)
    return list(by_model.values())[:NIGHTS_REMEMBERED]


def _accepted(version: Version, profile: Profile, saved: SavedSql, registry: Registry) -> Accepted:
    same_model = [other for other in registry.versions if other.trained_as == version.trained_as]
    return Accepted(
        version=version.version,
        trained_as=version.trained_as,
        was_promoted=any(other.was_promoted and other.version <= version.version for other in same_model),
        is_kept=version.is_kept,
        pairs=version.interactions,
        settings=saved.settings_of(version),
        choices=version.choices,
        rule_digests=(version.digests.rules, version.digests.offer),
        ndcg=ndcg_with_errors(version.metrics, version.intervals),
        profile=profile,
    )


def read_history(transaction: Transaction, installation: Installation, is_refresh: bool = False) -> History:
    """Read what the gate remembers. For a refresh, earlier rejections of data are left out, since it trains nothing."""
    registry, saved = installation.registry, installation.saved_sql
    if (live := registry.live) is None:
        return History()
    later = [version for version in registry.versions if version.version > live.trained_as]
    versions = remembered(registry)
    profiles = read_profiles(transaction, (version.version for version in versions))
    accepted = [
        _accepted(version, profiles[version.version], saved, registry)
        for version in versions
        if version.version in profiles
    ]
    standing = [
        (version.version, failures(read_checks(transaction, version.version)))
        for version in ([] if is_refresh else later)
        if version.status == "rejected" and version.trained_as == version.version
        if version.digests.gate == gate_digest(installation)
    ]
    return History(accepted, standing)
