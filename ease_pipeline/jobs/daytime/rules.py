"""The step `rules`, which is also `ease rules`, brings today's stock, bans and placements to readers.

It needs no run lock. The source is read outside any transaction of ours, and the difference is written in a short one.
"""

import logging
from collections.abc import Mapping
from dataclasses import asdict, replace
from types import MappingProxyType
from typing import NamedTuple

from ease_pipeline.core.errors import EaseError, UsageError
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.gate.check import Check, Measure, failures
from ease_pipeline.gate.judge import Judge, settings_fault, with_evidence
from ease_pipeline.gate.records import judge_for
from ease_pipeline.jobs.daytime.arrivals import apply_arrivals
from ease_pipeline.jobs.daytime.labels import apply_labels
from ease_pipeline.jobs.daytime.placements import apply_placements
from ease_pipeline.jobs.daytime.rule_history import NEEDED_KEYS, figures_after, keys_in_use, measure_change
from ease_pipeline.jobs.session.outcomes import PlacementChanges, RuleReading, RulesOutcome
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import RULING, RunLock, take_turn
from ease_pipeline.publishing.answers import BANS, STOCK, Answer, Question
from ease_pipeline.publishing.changes import BanChange, StockChange
from ease_pipeline.publishing.rule_records import LABELS, SETTINGS, RuleRecord, read_rule_records
from ease_pipeline.registry.installation import Installation

log = logging.getLogger(__name__)

NEEDS_CORRECTING = "needs correcting, and no night runs until then. `ease status` says where."
GROWTH_ACCEPTED = 0.1  # A refused change may have grown by this much when it is forced.


class Mode(NamedTuple):
    """This says how the rules are to be applied.

    Attributes:
        needs_answers: Fetch the stock and the bans even if they have not changed, as a night must to rank under them.
        force: Overrule the refusals that were reported.
        dry_run: Judge the changes, and write nothing.
        accepts: For each rule, the values of the refused measures that are overruled. `force` fills it in.
    """

    needs_answers: bool = False
    force: bool = False
    dry_run: bool = False
    accepts: Mapping[str, Mapping[str, float]] = MappingProxyType({})


class _Judgement(NamedTuple):
    checks: list[Check]
    refused: dict[str, float]  # the value of each measure that failed
    is_forced: bool  # whether a measure passed only because it was overruled


def _judged(judge: Judge, measures: list[Measure], accepts: Mapping[str, float]) -> _Judgement:
    checks = []
    refused = {}
    is_forced = False
    for measure in with_evidence(measures):
        [check] = judge.checks([measure])
        is_overruled = measure.key in accepts and measure.value <= accepts[measure.key] + GROWTH_ACCEPTED
        if check.outcome == "failed" and is_overruled:
            check = replace(check, outcome="warned", detail=f"{check.finding} This was accepted with --force.")
            is_forced = True
        if check.outcome == "failed":
            refused[measure.key] = float(measure.value)
        if check.outcome == "warned":
            log.warning("%s: %s", check.name, check.detail)
        checks.append(check)
    return _Judgement(checks, refused, is_forced)


def _change(
    transaction: Transaction, installation: Installation, record: RuleRecord, answer: Answer, mode: Mode
) -> RuleReading:
    """Judge the difference that an answer makes, and write as much of it as passes."""
    installation = installation.reloaded_in(transaction)
    kind = StockChange if record.name == STOCK else BanChange
    change = kind.to(answer, transaction, installation)
    measures = measure_change(transaction, installation.settings, installation.registry, record, change)
    checks, refused, is_forced = _judged(judge_for(installation, []), measures, mode.accepts.get(record.name, {}))
    reading = RuleReading(name=record.name, answer=answer, checks=checks, refused=refused)
    if mode.dry_run:
        return reading

    would_take, would_give = change.sizes
    # The first check judges what the change takes from readers. If it passes, that part is written whatever the rest.
    if not failures(checks[:1]):
        change.take_away(transaction)
        reading = replace(reading, taken=would_take)
    if refused:
        record = replace(
            record,
            trouble=" ".join(check.detail for check in failures(checks)),
            refused=refused,
            fingerprint=None if reading.taken else record.fingerprint,  # Half a change matches no answer.
        )
    else:
        change.give_back(transaction)
        reading = replace(reading, given=would_give)
        is_set = answer.columns is not None
        if record.name == STOCK:  # The first stock is no change from an earlier one.
            transaction.run("forget_stock_changes", everything=not (record.is_set and is_set))
            if is_forced:
                transaction.run("force_stock_changes")
        record = replace(
            record,
            fingerprint=answer.fingerprint,
            is_set=is_set,
            figures=figures_after(installation.registry, record, change, measures, is_forced=is_forced),
            refused={},
            asked=keys_in_use(installation.settings, record.name),
        )
    if reading.taken or reading.given:
        record = replace(record, changed_at=record.now)
    transaction.run("record_rule", **asdict(record))
    return reading


def _read(installation: Installation, name: str, mode: Mode) -> RuleReading:
    """Ask the source for the stock or the bans, and apply what has changed."""
    settings = installation.settings
    settings.require(*NEEDED_KEYS[name])
    question = Question.of(name, installation.addresses.source, settings, installation.registry)
    with installation.database.transaction() as transaction:
        before = read_rule_records(transaction)[name]
    asked = keys_in_use(settings, name)
    if settings.fault and before.asked.keys() - asked.keys():
        raise UsageError(settings.fault)  # A key has gone, and the mistake in the file may have swallowed it.
    must_ask = mode.needs_answers or question.fingerprint() != before.fingerprint
    answer = question.ask() if must_ask else None
    fingerprint = answer.fingerprint if answer else before.fingerprint
    with installation.lock.transaction() as transaction:
        take_turn(transaction, installation.database.schema, RULING)
        record = read_rule_records(transaction)[name]
        if record.read_at and record.read_at > before.now:
            return RuleReading(name, answer)  # A later reading has overtaken this one.
        record = replace(record, read_at=before.now, trouble=None)
        if record.fingerprint == fingerprint:
            if not mode.dry_run:
                transaction.run("record_rule", **asdict(replace(record, refused={}, asked=asked)))
            return RuleReading(name, answer)
        if answer:
            return _change(transaction, installation, record, answer, mode)
    # An earlier reading has just written another answer, so ours is needed after all.
    return _read(installation, name, mode)


def _what_force_accepts(installation: Installation) -> tuple[dict[str, dict[str, float]], bool]:
    """Return the refusals that `--force` overrules, by the name of their rule, and whether there is any refusal.

    Those are the ones that were reported. If none was, a single new one is taken to be what is meant. Of two, one
    could be a surprise.
    """
    with installation.database.transaction() as transaction:
        reported = {name: record.refused for name, record in read_rule_records(transaction).items() if record.refused}
    if reported:
        return reported, True
    new = {}
    for name in (BANS, STOCK):
        try:
            refused = _read(installation, name, Mode(dry_run=True)).refused
        except EaseError:
            continue  # The real reading reports it.
        if refused:
            new[name] = refused
    accepts = new if len(new) == 1 else {}
    return accepts, bool(new)


def _removable_by_force(accepts: Mapping[str, object], *, has_refusals: bool) -> set[str] | None:
    """Give the keys of the placements that `--force` removes even if they are in use. None stands for all."""
    if STOCK in accepts or BANS in accepts:  # Whoever forces the stock or the bans is not thinking of a placement.
        return set()
    return set(accepts) if has_refusals else None


def _record_failure(installation: Installation, name: str, error: EaseError) -> None:
    """Note why the stock or the bans were not read. The message on a fault may quote a value, so it is not stored."""
    if str(error) == installation.settings.fault:
        trouble = "Its settings need correcting."
    else:
        trouble = redacted_message(str(error), installation.registry.erased)
    with installation.lock.transaction() as transaction:
        transaction.run("record_rule_failure", name=name, trouble=trouble)


def _record_fault(lock: RunLock, fault: str | None) -> None:
    """Note whether the settings have a fault. Its message may quote a value, so that is not stored."""
    with lock.transaction() as transaction:
        if fault:
            transaction.run("record_rule_failure", name=SETTINGS, trouble=NEEDS_CORRECTING)
        else:
            transaction.run("drop_rule_record", name=SETTINGS)


def _with_labels(installation: Installation, changes: PlacementChanges) -> PlacementChanges:
    """Copy the labels. Their trouble fails `ease rules` only with api.fields, since names alone may have no reader."""
    labels = apply_labels(installation)
    changes = replace(changes, labels=labels.items)
    if not labels.trouble:
        return changes
    if installation.settings.api.fields:
        return replace(changes, troubles=changes.troubles | {LABELS: labels.trouble})
    return replace(changes, blank=changes.blank | {LABELS: labels.trouble})


def apply_rules(installation: Installation, mode: Mode) -> RulesOutcome:
    """Apply the bans, the stock, the placements, the arrivals and the labels. A fault in one holds up no other.

    The installation's settings must be those of the file, since a hold keeps back none of today's rules.
    """
    removable: set[str] | None = set()
    if mode.force:
        accepts, has_refusals = _what_force_accepts(installation)
        mode = mode._replace(accepts=accepts)
        removable = _removable_by_force(accepts, has_refusals=has_refusals)
    readings = {}
    errors = []
    for name in (BANS, STOCK):
        try:
            readings[name] = _read(installation, name, mode)
        except EaseError as error:
            errors.append(error)
            if not mode.dry_run:
                _record_failure(installation, name, error)
    placements = PlacementChanges() if mode.dry_run else apply_placements(installation, removable)
    if not mode.dry_run:
        apply_arrivals(installation)
        placements = _with_labels(installation, placements)
    fault = settings_fault(installation.settings)
    if not mode.dry_run:
        _record_fault(installation.lock, fault)
    if errors:
        raise errors[0]
    return RulesOutcome(bans=readings[BANS], stock=readings[STOCK], placements=placements, fault=fault)
