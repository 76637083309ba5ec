"""The gate keeps each version's checks and profile in Postgres. The accepted ones say what is usual for this shop."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from ease_pipeline.core.checksums import digest
from ease_pipeline.gate.check import Check, failures
from ease_pipeline.gate.judge import Judge
from ease_pipeline.gate.profile import Profile
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.names import item_names
from ease_pipeline.registry.installation import Installation
from ease_pipeline.registry.versions import Registry, Version

NIGHTS_REMEMBERED = 30


@dataclass(frozen=True)
class Verdict:
    """This is the gate's answer on a version, with the profile by which later versions are judged."""

    checks: list[Check]
    profile: Profile
    has_lists: bool = True  # A version whose weights failed has none, so it cannot be promoted.

    @property
    def passed(self) -> bool:
        return not failures(self.checks)

    def including(self, checks: Iterable[Check]) -> "Verdict":
        return replace(self, checks=[*self.checks, *checks])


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


def limits_digest(gate: dict[str, Any], registry: Registry) -> str:
    """Digest the keys under [gate], together with the live model and any rollback."""
    live_model = registry.live.trained_as if registry.live else None
    return digest(gate, live_model, *registry.undone)


def gate_digest(installation: Installation) -> str:
    """Digest what tonight's verdict depends on, besides the version. A rejection stands only while this is the same."""
    return limits_digest(installation.settings.gate.model_dump(), installation.registry)


def read_profiles(transaction: Transaction, versions: Iterable[int]) -> dict[int, Profile]:
    """Read those versions' profiles. An expired version has none once the gate no longer remembers it."""
    return {row["version"]: Profile(**row["profile"]) for row in transaction.rows("profiles", versions=list(versions))}


def remembered(registry: Registry) -> list[Version]:
    """List the live version, and the latest refresh of each model that was accepted before it, newest first."""
    by_model: dict[int, Version] = {}
    for version in registry.once_live:
        by_model.setdefault(version.trained_as, version)
    return list(by_model.values())[:NIGHTS_REMEMBERED]


def read_history(installation: Installation) -> list[tuple[Version, Profile]]:
    """Read the remembered versions with their profiles, beginning with the live one."""
    versions = remembered(installation.registry)
    with installation.database.transaction() as transaction:
        profiles = read_profiles(transaction, (version.version for version in versions))
    return [(version, profiles[version.version]) for version in versions if version.version in profiles]


def judge_for(installation: Installation, history: list[tuple[Version, Profile]]) -> Judge:
    """Make a judge who knows what is usual from that history, which `read_history` gives."""
    settings = installation.settings
    profiles = [profile for _, profile in history]
    return Judge(
        gate=settings.gate,
        names=partial(item_names, installation.addresses.source, settings, registry=installation.registry),
        nights=[profile.figures for profile in profiles],
        accepted=profiles[0].beyond if profiles else {},
    )
