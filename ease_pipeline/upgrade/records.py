"""This module converts an earlier release's rows, in the transaction that migrates its tables."""

from typing import Any

from ease_pipeline.core.checksums import digest
from ease_pipeline.core.redaction import HIDDEN, text_digest, without_passwords
from ease_pipeline.core.settings import Settings, hide_sql, sql_in
from ease_pipeline.gate.source import data_digest
from ease_pipeline.postgres.database import Database, Transaction
from ease_pipeline.registry.home import Home, settle_in
from ease_pipeline.registry.saved_sql import SavedSql
from ease_pipeline.registry.versions import Registry
from ease_pipeline.upgrade.formats import converted_choices, converted_profile

RELEASED_SQL_KEYS = ("query", "where", "positive", "eligible_items", "exclude", "categories", "item_names")


def convert_home(transaction: Transaction, database: Database) -> None:
    """Add the login to the recorded address.

    Earlier releases recorded neither it nor which artifacts they had begun.
    """
    recorded, here = transaction.rows("home")[0]["home"], Home.here(transaction, database)
    if recorded and digest(database.address.place) in recorded["addresses"]:
        transaction.run("record_home", home=recorded | {"addresses": here.addresses})
    if recorded and recorded["started"] != here.started:  # This may be a clone, so unknown files are not ours.
        transaction.run("mark_folders_cleared")
    settle_in(transaction, database)


def _sql_texts(version: dict[str, Any], today: Settings) -> dict[str, str]:
    """Recover the SQL that a version was made with.

    A text that was recorded as hidden is today's, if the version's digests show that.
    """
    recorded = version["settings"]
    texts = sql_in(recorded)
    if HIDDEN not in texts.values():
        return texts
    guessed = {name: today.sql_texts().get(name, text) if text == HIDDEN else text for name, text in texts.items()}
    then = Settings.model_validate(
        {
            name: {key: guessed.get(f"{name}.{key}", value) for key, value in keys.items()}
            for name, keys in recorded.items()
            if name != "gate"
        }
    )
    queries = digest([getattr(then.publish, key, None) for key in RELEASED_SQL_KEYS], then.catalog.query)
    same_source, same_rules = data_digest(then) == version["data_digest"], queries == version["digests"].get("queries")
    return {
        name: guessed[name] if (same_source if name.startswith("source.") else same_rules) else text
        for name, text in texts.items()
    }


def convert_records(transaction: Transaction, database: Database, today: Settings) -> None:
    """Rewrite versions, profiles, tunings and failures.

    Earlier releases recorded the user's SQL as text, and the first one recorded passwords in errors too.
    """
    wanted: set[str] = set()
    for version in transaction.rows("released_versions"):
        texts = _sql_texts(version, today)
        digests = {name: value for name, value in version["digests"].items() if name != "queries"}
        digests["sql"] = {name: text_digest(text) for name, text in texts.items()}
        settings, choices = hide_sql(version["settings"]), converted_choices(version["choices"])
        transaction.run(
            "rewrite_version", version=version["version"], settings=settings, digests=digests, choices=choices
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
