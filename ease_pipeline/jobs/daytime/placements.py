"""This module brings the placements, the segments and the experiments to readers, as part of the step `rules`.

Each query is applied by itself, so one that fails holds up no other, and no night. Readers keep its last answer.
"""

from dataclasses import asdict, dataclass, field, replace
from datetime import datetime

from ease_pipeline.core.broken_settings import EXPERIMENT_KEYS, PLACEMENT_KEYS
from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.core.settings import Settings
from ease_pipeline.impact.experiments import running_experiments
from ease_pipeline.jobs.daytime.attributes import apply_attributes, attribute_records, drop_attribute_rules
from ease_pipeline.jobs.daytime.experiments import (
    apply_experiments,
    held_placements,
    held_variants,
)
from ease_pipeline.jobs.daytime.logged_kinds import apply_logged_kinds
from ease_pipeline.jobs.daytime.placement_records import (
    DOUBTED,
    REMOVAL_WAITS,
    placement_key,
    record_placement,
    record_served_placement,
)
from ease_pipeline.jobs.session.outcomes import PlacementChanges
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import RULING, take_turn
from ease_pipeline.publishing.answers import BANS, STOCK
from ease_pipeline.publishing.attributes.kinds import SETTING as ATTRIBUTES
from ease_pipeline.publishing.placement_rules import TABLES, SideRule
from ease_pipeline.publishing.rule_records import (
    LABELS,
    NOT_APPLIED,
    PURGE,
    SETTINGS,
    VISITORS,
    RuleRecord,
    read_rule_records,
)
from ease_pipeline.registry.installation import Installation

# These records stand in the same table as those of the placements' rules, but other modules look after them.
KEPT_ELSEWHERE = (STOCK, BANS, SETTINGS, PURGE, VISITORS, LABELS)
# Like the rules by attribute, these keep items out. So an edit may replace one of them with another.
RESTRICTIONS = ("eligible_items", "never_together")
STILL_SERVED = (
    "is no longer in the settings, but pages may still ask for it, so it is served as it was. "
    "Put it back, or remove it with `ease rules --force`."
)


@dataclass
class _Readings:
    """This is what came of asking the source for each query of the placements and the segments.

    Attributes:
        changed: The placements of which a rule has a new answer. None stands for the segments.
        failed: The placements of which a rule could not be read. None stands for the segments.
        unsure: The placements of which a rule that keeps items out was not applied.
        troubles: Why a query was not applied, by its key in the settings.
    """

    changed: set[str | None] = field(default_factory=set)
    failed: set[str | None] = field(default_factory=set)
    unsure: set[str] = field(default_factory=set)
    troubles: dict[str, str] = field(default_factory=dict)


def _rules(installation: Installation, records: dict[str, RuleRecord]) -> list[SideRule]:
    """List each query that is set now, or was when it was last read."""
    settings = installation.settings
    rules = [SideRule(installation, "segments", settings.publish.segments)]
    for name, placement in settings.placements.items():
        rules += [SideRule(installation, key, getattr(placement, key), name) for key in TABLES]
    return [rule for rule in rules if rule.sql or rule.name in records]


def _apply_rule(installation: Installation, rule: SideRule, before: RuleRecord | None, began: datetime) -> bool:
    """Read one query, write its answer if that has changed, and say whether it had."""
    fingerprint = columns = trouble = None
    if before is None or before.trouble or rule.fingerprint() != before.fingerprint:
        fingerprint, columns, trouble = rule.ask()
    with installation.lock.transaction() as transaction:
        take_turn(transaction, installation.database.schema, RULING)
        record = read_rule_records(transaction).get(rule.name) or RuleRecord(rule.name, now=began)
        if record.read_at and record.read_at > began:
            return False  # A later reading has overtaken this one.
        record = replace(record, read_at=began, trouble=trouble)
        if columns is None or fingerprint == record.fingerprint:
            transaction.run("record_rule", **asdict(record))
            return False
        rule.write(transaction, columns)
        record = replace(record, fingerprint=fingerprint, is_set=bool(rule.sql), changed_at=record.now)
        transaction.run("record_rule", **asdict(record))
        if rule.placement:
            record_served_placement(transaction, installation.settings, rule.placement)
    return True


def _apply_each_rule(
    installation: Installation, rules: list[SideRule], records: dict[str, RuleRecord], readings: _Readings
) -> None:
    """Apply some queries, and add what comes of that to the readings."""
    for rule in rules:
        began = records[STOCK].now  # Every record has the database's clock, and the stock always has a record.
        restricts = rule.key in RESTRICTIONS
        if restricts and not rule.sql and records[rule.name].is_set and rule.placement in readings.unsure:
            readings.troubles[rule.name] = f"{NOT_APPLIED} {REMOVAL_WAITS}"
            continue
        try:
            if _apply_rule(installation, rule, records.get(rule.name), began):
                readings.changed.add(rule.placement)
        except EaseError as error:
            readings.failed.add(rule.placement)
            if restricts and rule.placement:
                readings.unsure.add(rule.placement)
            readings.troubles[rule.name] = f"{NOT_APPLIED} {redacted_message(str(error), installation.registry.erased)}"


def choose_explore_items(transaction: Transaction, names: list[str]) -> None:
    """Choose anew the items that those placements explore."""
    transaction.run("drop_explore_items", names=names)
    transaction.run("choose_explore_items", names=names)


def _apply_experiments(
    transaction: Transaction, installation: Installation, coming: list[str]
) -> tuple[list[str], dict[str, str]]:
    """Return a sentence on each experiment that has changed, and why each edit that was refused was.

    `coming` has the placements that are served once this transaction ends.
    """
    if not installation.settings.are_sound(*EXPERIMENT_KEYS):
        return [], {}
    news, refusals = apply_experiments(transaction, installation, coming=coming)
    transaction.run("note_variants_without_lists")
    for name, why in held_variants(transaction, installation.settings).items():
        refusals[f"variants.{name}"] = why
    return news, refusals


def _kept_from_removal(
    transaction: Transaction,
    lost: set[str],
    removable: set[str] | None,
    records: dict[str, RuleRecord],
    *,
    has_newcomer: bool,
) -> dict[str, str]:
    """Find the placements that the settings have lost and that must stay, each with the reason.

    Pages may still ask for one that was shown lately, or in whose place another comes, as when its name is misspelt.
    One whose removal was refused before stays too, as does one that a running experiment needs.
    """
    staying = {}
    doubtful = [] if removable is None else sorted(name for name in lost if placement_key(name) not in removable)
    if doubtful:
        shown = set(transaction.run("placements_shown_lately", names=doubtful).scalars())
        for name in doubtful:
            if has_newcomer or name in shown or placement_key(name) in records:
                staying[name] = STILL_SERVED
    for experiment in running_experiments(transaction).values():
        for name in lost & experiment.needed_placements:
            staying[name] = f"is served as it was, until the experiment {experiment.name} ends."
    return staying


def _record_placements(
    transaction: Transaction, settings: Settings, names: list[str], held: dict[str, str], changed: set[str | None]
) -> list[str]:
    """Record those placements, and return the ones whose settings or whose rules' answers are new."""
    edited = []
    for name in names:
        has_new_settings = record_placement(transaction, settings, name, is_held=name in held)
        if has_new_settings or name in changed:
            edited.append(name)
    if edited:
        choose_explore_items(transaction, edited)
    return edited


def _owners(records: dict[str, RuleRecord]) -> dict[str, str]:
    """Give the placement that each recorded rule belongs to. Such a record is named placements.NAME.RULE."""
    owners = {}
    for key in records:
        placement, _, rule = key.removeprefix("placements.").rpartition(".")
        if key.startswith("placements.") and rule in TABLES:
            owners[key] = placement
    return owners


def _drop_placements(transaction: Transaction, served: set[str], owners: dict[str, str], remaining: set[str]) -> None:
    """Drop all but the remaining placements. One that had to wait has its rules' rows, though it was never served."""
    gone = {*served, *owners.values()} - remaining
    if gone:
        transaction.run("drop_other_placements", gone=sorted(gone))


def _standing_troubles(transaction: Transaction) -> dict[str, str]:
    records = read_rule_records(transaction)
    return {key: record.trouble for key, record in records.items() if record.trouble and key not in KEPT_ELSEWHERE}


def _empty_rules(transaction: Transaction) -> dict[str, str]:
    """Find each query of a placement that selects nothing that is on offer, with the rest of a sentence on that."""
    details = {row["empty_rule"]: row["detail"] for row in transaction.rows("standing_warnings") if row["empty_rule"]}
    return {key: details[key].removeprefix(f"{key} ") for key in sorted(details)}


def apply_placements(installation: Installation, removable: set[str] | None) -> PlacementChanges:
    """Apply the attributes, the placements, the segments, the experiments and the kinds of event that are logged.

    Args:
        installation: Its settings must be those of the file, whatever a hold keeps back.
        removable: The keys of the placements and the kinds that may go even if they are in use. None stands for
            all. The key of the attributes, if it is the only one, lets their values go.
    """
    settings = installation.settings
    # Whoever has another refusal to overrule may not be thinking of the attributes.
    is_forced = removable == {ATTRIBUTES}
    if not settings.are_sound(*PLACEMENT_KEYS):  # The attributes go with the stock, whatever else is wrong.
        return PlacementChanges(attributes=apply_attributes(installation, is_forced=is_forced).items)
    with installation.database.transaction() as transaction:
        records = read_rule_records(transaction)
        served = {row["name"] for row in transaction.rows("placements")}
    rules = _rules(installation, records)
    wanted = set(settings.placements)
    lost = served - wanted
    lost_rules = [rule for rule in rules if not rule.sql]
    if settings.fault and (lost or lost_rules):  # The mistake in the file may have swallowed them.
        attributes = apply_attributes(installation, is_forced=is_forced)
        return PlacementChanges(applied=sorted(attributes.changed & served), attributes=attributes.items)

    # Rules are lifted last, so that one which takes another's place is in force before that goes.
    readings = _Readings()
    _apply_each_rule(installation, [rule for rule in rules if rule.sql], records, readings)
    attributes = apply_attributes(installation, unsure=readings.unsure, is_forced=is_forced)
    readings.changed |= attributes.changed
    readings.failed |= attributes.failed
    readings.unsure |= attributes.failed
    _apply_each_rule(installation, lost_rules, records, readings)
    new = wanted - served
    # A new placement waits for all its rules, since it would otherwise show what they forbid.
    waiting = sorted(name for name in new if name in readings.failed)
    ready = [name for name in settings.placements if name not in waiting]

    with installation.lock.transaction() as transaction:
        take_turn(transaction, installation.database.schema, RULING)
        for key, trouble in readings.troubles.items():
            transaction.run("record_rule_failure", name=key, trouble=trouble)
        news, refused_edits = _apply_experiments(transaction, installation, ready)
        held = held_placements(transaction, settings)
        refused_edits |= {f"{placement_key(name)}.list": why for name, why in held.items()}
        staying = _kept_from_removal(transaction, lost, removable, records, has_newcomer=bool(new))
        kinds = apply_logged_kinds(transaction, settings, removable, refused_before=records)
        refused_removals = {placement_key(name): why for name, why in staying.items()} | kinds.staying

        troubles = {key: f"{NOT_APPLIED} {why}" for key, why in refused_edits.items()} | refused_removals
        for key, trouble in troubles.items():
            transaction.run("record_rule_failure", name=key, trouble=trouble)
        for key in refused_removals:
            transaction.run("record_refusal", name=key)

        edited = _record_placements(transaction, settings, ready, held, readings.changed)
        owners = _owners(records)
        _drop_placements(transaction, served, owners, remaining={*wanted, *staying})
        has_dropped_rules = drop_attribute_rules(transaction, remaining={*wanted, *staying})
        rules_in_use = [rule.name for rule in rules if rule.sql]
        rules_in_use += [key for key, owner in owners.items() if owner in staying]
        rules_in_use += attribute_records({*wanted, *staying})
        transaction.run(
            "drop_other_rule_records", names=[*KEPT_ELSEWHERE, *rules_in_use, *readings.troubles, *troubles]
        )
    if has_dropped_rules:  # They may have been the last that held an attribute.
        apply_attributes(installation, unsure=readings.unsure)
    with installation.database.transaction() as transaction:
        standing = _standing_troubles(transaction)
        doubted = {key: trouble for key, trouble in standing.items() if trouble.startswith(DOUBTED)}
        return PlacementChanges(
            applied=edited,
            removed=sorted(lost - staying.keys()),
            has_new_segments=None in readings.changed,
            waiting=waiting,
            troubles={key: trouble for key, trouble in standing.items() if key not in doubted},
            experiments=news,
            kinds=kinds.news,
            attributes=attributes.items,
            blank=_empty_rules(transaction) | doubted,
        )
