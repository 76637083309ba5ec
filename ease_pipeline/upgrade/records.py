"""This module converts an earlier release's rows, in the transaction that migrates its tables."""

from typing import Any

from ease_pipeline.core.checksums import digest
from ease_pipeline.core.hidden_settings import hide, sql_in, with_sql
from ease_pipeline.core.redaction import HIDDEN, text_digest, without_passwords
from ease_pipeline.core.removed_settings import CHECK_OF_REMOVED_KEY
from ease_pipeline.core.settings import EVERY_KIND, GateSettings, Settings
from ease_pipeline.gate.records import limits_digest
from ease_pipeline.gate.source import data_digest
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.registry.home import Home, settle_in
from ease_pipeline.registry.saved_sql import SavedSql
from ease_pipeline.registry.versions import Registry
from ease_pipeline.upgrade.formats import converted_choices, converted_gate, converted_profile

# Release 0.2.0 digested these keys of [publish] in this order, with None for those that the section does not have.
RELEASED_SQL_KEYS = ("query", "where", "positive", "eligible_items", "exclude", "categories", "item_names")


def convert_home(transaction: Transaction, database: Database) -> None:
    """Add the login to the recorded address.

    Earlier releases recorded neither it nor which artifacts they had begun.
    """
    recorded = transaction.rows("home")[0]["home"]
    here = Home.here(transaction, database)
    if recorded and digest(database.address.place) in recorded["addresses"]:
        transaction.run("record_home", home=recorded | {"addresses": here.addresses})
    if recorded and recorded["started"] != here.started:  # This may be a clone, so unknown files are not ours.
        transaction.run("mark_folders_cleared")
    settle_in(transaction, database)


def convert_goals(transaction: Transaction) -> None:
    """Record that the earlier releases took every weighted kind of event for the goal.

    The gate and a hold then read those versions' rows as they were read, and take the new meaning for an edit.
    """
    for version in transaction.rows("released_versions"):
        settings = version["settings"]
        source = settings["source"]
        liked = {weight for weight in source.get("weights", {}).values() if weight > 0}
        if source.get("time") and len(liked) > 1:
            transaction.run(
                "rewrite_version",
                version=version["version"],
                settings=settings | {"source": source | {"goal": [EVERY_KIND]}},
                digests=version["digests"],
                choices=version["choices"],
            )


def _sql_texts(version: dict[str, Any], today: Settings) -> dict[str, str]:
    """Recover the SQL that a version was made with.

    A text that was recorded as hidden is today's, if the version's digests show that.
    """
    recorded = version["settings"]
    texts = sql_in(Settings, recorded)
    if HIDDEN not in texts.values():
        return texts
    todays_texts = today.sql_texts()
    guesses = {name: todays_texts.get(name, HIDDEN) for name, text in texts.items() if text == HIDDEN}
    sections = {name: keys for name, keys in recorded.items() if name != "gate"}
    guessed = Settings.model_validate(with_sql(Settings, sections, guesses))
    queries = digest([getattr(guessed.publish, key, None) for key in RELEASED_SQL_KEYS], guessed.catalog.query)
    is_same_source = data_digest(guessed) == version["data_digest"]
    are_same_rules = queries == version["digests"].get("queries")
    for name, guess in guesses.items():
        is_confirmed = is_same_source if name.startswith("source.") else are_same_rules
        if is_confirmed:
            texts[name] = guess
    return texts


def _has_limits(gate: dict[str, Any]) -> bool:
    """Say whether release 0.3.0 recorded that [gate]. The `max_` keys of earlier ones meant other things."""
    return "limits" in gate


def _gate_digests(gates: list[dict[str, Any]], registry: Registry) -> dict[str, str]:
    """Map the digest that release 0.3.0 would give each recorded [gate] now to the one that it has today."""
    unset = dict.fromkeys(CHECK_OF_REMOVED_KEY)
    digests = {}
    for gate in gates:
        converted = GateSettings.model_validate(converted_gate(gate))
        digests[limits_digest(unset | gate, registry)] = limits_digest(converted.model_dump(), registry)
    return digests


def convert_settings(transaction: Transaction, database: Database, today: Settings) -> None:
    """Hide the secrets in what versions recorded, and turn the gate's `max_` keys into its `limits`.

    The gate's digests follow, so that a rejection still stands and its night is not trained again.
    """
    versions = transaction.rows("released_versions")
    recorded_gates = [version["settings"].get("gate", {}) for version in versions]
    # A refresh records the [gate] of the version that it follows, so its own may be only in today's settings.
    gates = [today.gate.model_dump(), *filter(_has_limits, recorded_gates)]
    new_digests = _gate_digests(gates, Registry.read(transaction, database))
    for version, gate in zip(versions, recorded_gates, strict=True):
        settings = hide(Settings, version["settings"])
        if _has_limits(gate):
            settings["gate"] = converted_gate(gate)
        digests = dict(version["digests"])
        digests["gate"] = new_digests.get(digests["gate"], digests["gate"])
        if settings != version["settings"] or digests != version["digests"]:
            transaction.run(
                "rewrite_version",
                version=version["version"],
                settings=settings,
                digests=digests,
                choices=version["choices"],
            )


def convert_records(transaction: Transaction, database: Database, today: Settings) -> None:
    """Rewrite versions, profiles, tunings and failures.

    Earlier releases recorded the user's SQL as text, and the first one recorded passwords in errors too.
    """
    wanted: set[str] = set()
    for version in transaction.rows("released_versions"):
        texts = _sql_texts(version, today)
        digests = {name: value for name, value in version["digests"].items() if name != "queries"}
        digests["sql"] = {name: text_digest(text) for name, text in texts.items()}
        transaction.run(
            "rewrite_version",
            version=version["version"],
            settings=hide(Settings, version["settings"]),
            digests=digests,
            choices=converted_choices(version["choices"]),
        )
        if version["is_kept"]:
            wanted.update(texts.values())
    for row in transaction.rows("released_profiles"):
        profile = converted_profile(row["profile"], row["interactions"], row["settings"])
        transaction.run("rewrite_profile", version=row["version"], profile=profile)
    for row in transaction.rows("released_tunings"):
        transaction.run("rewrite_tuning", **row | {"choices": converted_choices(row["choices"])})
    for run in transaction.rows("failed_runs"):
        transaction.run("rewrite_run", run=run["run"], detail=without_passwords(run["detail"]))
    SavedSql(today, Registry.read(transaction, database)).save(wanted - {HIDDEN})
