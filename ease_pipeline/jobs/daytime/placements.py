"""This module brings the placements, the segments and the experiments to readers, as part of the step `rules`.

Each query is applied by itself, so one that fails holds up no other, and no night. Readers keep its last answer.
"""

from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import datetime

from ease_pipeline.core.broken_settings import EXPERIMENT_KEYS, PLACEMENT_KEYS
from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.core.zones import for_postgres
from ease_pipeline.jobs.daytime.experiments import (
    apply_experiments,
    held_placements,
    held_variants,
    running_experiments,
)
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.outcomes import PlacementChanges
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import RULING, take_turn
from ease_pipeline.publishing.answers import BANS, STOCK
from ease_pipeline.publishing.placement_rules import TABLES, SideRule
from ease_pipeline.publishing.rule_records import PURGE, SETTINGS, RuleRecord, read_rule_records

KEPT_ELSEWHERE = (STOCK, BANS, SETTINGS, PURGE)
NOT_APPLIED = "was not applied, so readers keep what they had."
STILL_SERVED = (
    "is no longer in the settings, but pages may still ask for it, so it is served as it was. "
    "Put it back, or remove it with `ease rules --force`."
)


def _rules(job: Job, records: dict[str, RuleRecord]) -> Iterator[SideRule]:
    """Yield each query that is set now, or was when it was last read."""
    settings = job.written_settings
    rules = [SideRule(job, "segments", settings.publish.segments)] + [
        SideRule(job, key, getattr(placement, key), name)
        for name, placement in settings.placements.items()
        for key in TABLES
    ]
    return (rule for rule in rules if rule.sql or rule.name in records)


def _record_placement(transaction: Transaction, job: Job, name: str) -> bool:
    placement = job.written_settings.placements[name]
    values = placement.model_dump(include={"list", "k", "rest_after", "explore", "variant"}) | {
        "rest_for": placement.rest_for and parse_duration(placement.rest_for),
        "given_order": placement.order_weight,
        "timezone": for_postgres(job.written_settings.schedule.timezone),
    }
    if name in held_placements(transaction, job.written_settings):
        [recorded] = [row for row in transaction.rows("placements") if row["name"] == name]
        values |= {"list": recorded["list"], "variant": recorded["variant"]}
    return bool(transaction.value("record_placement", name=name, stock=f"placements.{name}.eligible_items", **values))


def _apply(job: Job, rule: SideRule, before: RuleRecord | None, began: datetime, is_served: bool) -> bool:
    """Read one query, write its answer if that has changed, and say whether it had."""
    is_same = before and not before.trouble and rule.fingerprint() == before.fingerprint
    fingerprint, columns, trouble = (None, None, None) if is_same else rule.ask()
    with job.lock.transaction() as transaction:
        take_turn(transaction, job.database.schema, RULING)
        record = read_rule_records(transaction).get(rule.name) or RuleRecord(rule.name, now=began)
        if record.read_at and record.read_at > began:
            return False  # A later reading has overtaken this one.
        record = replace(record, read_at=began, trouble=trouble)
        if fingerprint == record.fingerprint:
            columns = None
        if columns is not None:
            rule.write(transaction, columns)
            record = replace(record, fingerprint=fingerprint, is_set=bool(rule.sql), changed_at=record.now)
        transaction.run("record_rule", **asdict(record))
        if columns is not None and rule.placement and is_served:
            _record_placement(transaction, job, rule.placement)
    return columns is not None


def choose_explore_items(transaction: Transaction, names: list[str]) -> None:
    transaction.run("drop_explore_items", names=names)
    transaction.run("choose_explore_items", names=names)


def _kept_from_removal(transaction: Transaction, gone: set[str], has_newcomer: bool, refused: set[str]) -> set[str]:
    """Find the placements that the settings have lost, and that pages may still ask for.

    That is so if one was shown lately, or if another comes in its place, as when its name is misspelt.
    """
    shown = set(transaction.run("placements_shown_lately", names=sorted(gone)).scalars()) if gone else set()
    return {name for name in gone if has_newcomer or name in shown or f"placements.{name}" in refused}


def _apply_experiments(transaction: Transaction, job: Job) -> tuple[list[str], dict[str, str]]:
    settings = job.written_settings
    news, refusals = list[str](), dict[str, str]()
    if settings.are_sound(*EXPERIMENT_KEYS):
        news, refusals = apply_experiments(transaction, job)
        refusals |= {f"variants.{name}": why for name, why in held_variants(transaction, settings).items()}
    refusals |= {f"placements.{name}.list": why for name, why in held_placements(transaction, settings).items()}
    return news, {name: f"{NOT_APPLIED} {why}" for name, why in refusals.items()}


def apply_placements(job: Job, removable: set[str] | None) -> PlacementChanges:
    """Apply the placements, the segments and the experiments.

    `removable` has the keys of the placements that may go even if they are in use. None stands for all.
    """
    if not job.written_settings.are_sound(*PLACEMENT_KEYS):
        return PlacementChanges()
    with job.database.transaction() as transaction:
        records, served = read_rule_records(transaction), {row["name"] for row in transaction.rows("placements")}
    rules, changed, troubles = list(_rules(job, records)), set[str | None](), dict[str, str]()
    has_lost_some = served - job.written_settings.placements.keys() or not all(rule.sql for rule in rules)
    if job.written_settings.fault and has_lost_some:  # The mistake may have swallowed them.
        return PlacementChanges()
    failed = set[str | None]()
    for rule in rules:
        try:
            if _apply(job, rule, records.get(rule.name), records[STOCK].now, rule.placement in served):
                changed.add(rule.placement)
        except EaseError as error:
            troubles[rule.name] = f"{NOT_APPLIED} {redacted_message(str(error), job.registry.erased)}"
            failed.add(rule.placement)
    wanted = job.written_settings.placements
    # A new placement waits for all its rules, since it would otherwise show what they forbid.
    waiting = sorted(name for name in wanted.keys() - served if name in failed)
    with job.lock.transaction() as transaction:
        take_turn(transaction, job.database.schema, RULING)
        news, refusals = _apply_experiments(transaction, job)
        lost = served - wanted.keys()
        doubtful = {name for name in lost if removable is not None and f"placements.{name}" not in removable}
        staying = _kept_from_removal(transaction, doubtful, bool(wanted.keys() - served), set(records))
        refusals |= {f"placements.{name}": STILL_SERVED for name in staying}
        for experiment in running_experiments(transaction):
            for name in lost.intersection(experiment.placements):
                staying.add(name)
                refusals[f"placements.{name}"] = f"is served as it was, until the experiment {experiment.name} ends."
        for name, trouble in (troubles | refusals).items():
            transaction.run("record_rule_failure", name=name, trouble=trouble)
        for name in staying:
            transaction.run("record_refusal", name=f"placements.{name}")
        edited = [
            name
            for name in wanted
            if name not in waiting and (_record_placement(transaction, job, name) or name in changed)
        ]
        if edited:
            choose_explore_items(transaction, edited)
        with_rules = {name for name in records if name.startswith("placements.") and name.rpartition(".")[2] in TABLES}
        owners = {name: name.removeprefix("placements.").rpartition(".")[0] for name in with_rules}
        if gone := sorted({*served, *owners.values()} - wanted.keys() - staying):
            transaction.run("drop_other_placements", gone=gone)
        kept = [rule.name for rule in rules if rule.sql or rule.name in troubles]
        kept += [name for name, owner in owners.items() if owner in staying]
        transaction.run("drop_other_rule_records", names=[*KEPT_ELSEWHERE, *kept, *refusals])
        standing = {name: record.trouble for name, record in read_rule_records(transaction).items() if record.trouble}
        warned = {row["name"] for row in transaction.rows("standing_warnings")}
        blank = [row["name"] for row in transaction.rows("placements") if f"placements.{row['name']}.empty" in warned]
    return PlacementChanges(
        applied=edited,
        removed=sorted(lost - staying),
        has_new_segments=None in changed,
        waiting=waiting,
        troubles={name: trouble for name, trouble in standing.items() if name not in KEPT_ELSEWHERE},
        experiments=news,
        blank=blank,
    )
