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
from ease_pipeline.gate.check import failures
from ease_pipeline.gate.judge import settings_fault
from ease_pipeline.gate.records import judge_for
from ease_pipeline.jobs.daytime.placements import apply_placements
from ease_pipeline.jobs.daytime.rule_history import NEEDED_KEYS, figures_after, keys_in_use, measure_change
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.jobs.session.outcomes import PlacementChanges, RuleReading, RulesOutcome
from ease_pipeline.jobs.session.runner import Runner
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import RULING, take_turn
from ease_pipeline.publishing.answers import BANS, STOCK, Answer, Question
from ease_pipeline.publishing.changes import BanChange, StockChange
from ease_pipeline.publishing.rule_records import SETTINGS, RuleRecord, read_rule_records

log = logging.getLogger(__name__)

NEEDS_CORRECTING = "needs correcting, and no night runs until then. `ease status` says where."
GROWTH_ACCEPTED = 0.1  # A refused change may have grown by this much when it is forced.


class Mode(NamedTuple):
    needs_answers: bool = False  # A night ranks under them, so it reads them even if they have not changed.
    force: bool = False
    dry_run: bool = False
    accepts: Mapping[str, Mapping[str, float]] = MappingProxyType({})  # for each rule, the refusals that are overruled


def _change(transaction: Transaction, job: Job, record: RuleRecord, answer: Answer, mode: Mode) -> RuleReading:
    """Judge the difference that an answer makes, and write as much of it as passes."""
    job = job.reloaded_in(transaction)
    change = (StockChange if record.name == STOCK else BanChange).to(answer, transaction, job)
    measures = measure_change(transaction, job, record, change)
    judge = judge_for(job, [])
    accepts = mode.accepts.get(record.name, {})
    checks, refused, is_forced = [], {}, False
    for measure in measures:
        [check] = judge.checks([measure])
        if check.outcome == "failed" and measure.value <= accepts.get(measure.key, -1) + GROWTH_ACCEPTED:
            check = replace(check, outcome="warned", detail=f"{check.finding} This was accepted with --force.")
            is_forced = True
        if check.outcome == "failed":
            refused[measure.key] = float(measure.value)
        if check.outcome == "warned":
            log.warning("%s: %s", check.name, check.detail)
        checks.append(check)
    if mode.dry_run:
        return RuleReading(record.name, answer, checks, refused=refused)

    taken, given = 0, 0
    if not failures(checks[:1]):
        change.take_away(transaction)
        taken = change.sizes[0]
    if refused:
        trouble = " ".join(check.detail for check in failures(checks))
        record = replace(record, trouble=trouble, refused=refused, fingerprint=None if taken else record.fingerprint)
    else:
        change.give_back(transaction)
        given = change.sizes[1]
        figures = figures_after(job, record, change, measures, is_forced)
        is_set = answer.columns is not None
        if record.name == STOCK:  # The first stock is no change from an earlier one.
            transaction.run("forget_stock_changes", everything=not (record.is_set and is_set))
            if is_forced:
                transaction.run("force_stock_changes")
        record = replace(record, fingerprint=answer.fingerprint, is_set=is_set, figures=figures, refused={})
        record = replace(record, asked=keys_in_use(job, record.name))
    transaction.run("record_rule", **asdict(replace(record, changed_at=record.now) if taken or given else record))
    return RuleReading(record.name, answer, checks, taken, given, refused)


def _read(job: Job, name: str, mode: Mode) -> RuleReading:
    job.written_settings.require(*NEEDED_KEYS[name])
    question = Question.of(name, job.addresses.source, job.written_settings, job.registry)
    with job.database.transaction() as transaction:
        before = read_rule_records(transaction)[name]
    if job.written_settings.fault and before.asked.keys() - keys_in_use(job, name).keys():
        raise UsageError(job.written_settings.fault)  # The mistake may have swallowed that key.
    is_same = not mode.needs_answers and question.fingerprint() == before.fingerprint
    answer = None if is_same else question.ask()
    with job.lock.transaction() as transaction:
        take_turn(transaction, job.database.schema, RULING)
        record = read_rule_records(transaction)[name]
        if record.read_at and record.read_at > before.now:
            return RuleReading(name, answer)  # A later reading has overtaken this one.
        record = replace(record, read_at=before.now, trouble=None)
        if record.fingerprint == (answer or before).fingerprint:
            if not mode.dry_run:
                transaction.run("record_rule", **asdict(replace(record, refused={}, asked=keys_in_use(job, name))))
            return RuleReading(name, answer)
        if answer:
            return _change(transaction, job, record, answer, mode)
    return _read(job, name, mode)  # An earlier reading has just written another answer, so ours is needed after all.


def _what_force_accepts(job: Job) -> tuple[dict[str, dict[str, float]], bool]:
    """Return the refusals that were reported, and whether any rule has one that was.

    If none was, a single new one is taken to be what is meant. Of two, one could be a surprise.
    """
    with job.database.transaction() as transaction:
        reported = {name: record.refused for name, record in read_rule_records(transaction).items() if record.refused}
    if reported:
        return reported, True
    new = {}
    for name in (BANS, STOCK):
        try:
            refused = _read(job, name, Mode(dry_run=True)).refused
        except EaseError:
            continue  # The real reading reports it.
        if refused:
            new[name] = refused
    return new if len(new) == 1 else {}, bool(new)


def _record_fault(job: Job, fault: str | None) -> None:
    """Note whether the settings have a fault. Its message may quote a value, so that is not stored."""
    with job.lock.transaction() as transaction:
        if fault:
            transaction.run("record_rule_failure", name=SETTINGS, trouble=NEEDS_CORRECTING)
        else:
            transaction.run("drop_rule_record", name=SETTINGS)


def apply_rules(job: Job, mode: Mode) -> RulesOutcome:
    """Apply the bans, the stock and then the placements. Whatever goes wrong with one does not hold up the others."""
    removable: set[str] | None = set()
    if mode.force:
        accepts, has_refusals = _what_force_accepts(job)
        mode = mode._replace(accepts=accepts)
        # Whoever forces the stock or the bans is not thinking of a placement.
        removable = set() if accepts.keys() & {STOCK, BANS} else set(accepts) if has_refusals else None
    readings, errors = [], []
    for name in (BANS, STOCK):
        try:
            readings.append(_read(job, name, mode))
        except EaseError as error:
            errors.append(error)
            if not mode.dry_run:
                with job.lock.transaction() as transaction:
                    is_settings = str(error) == job.written_settings.fault
                    trouble = (
                        "Its settings need correcting."
                        if is_settings
                        else redacted_message(str(error), job.registry.erased)
                    )
                    transaction.run("record_rule_failure", name=name, trouble=trouble)
    placements = PlacementChanges() if mode.dry_run else apply_placements(job, removable)
    fault = settings_fault(job.written_settings)
    if not mode.dry_run:
        _record_fault(job, fault)
    if errors:
        raise errors[0]
    return RulesOutcome(readings[0], readings[1], placements, fault)


def run_rules(job: Job, runner: Runner, force: bool = False) -> RulesOutcome:
    """Do the work of `ease rules`. Only a change or a refusal gets a line in the run history."""
    job.registry.require_installed()
    outcome = runner.judge(lambda: apply_rules(job, Mode(force=force)), lambda found: found.checks, "rules")
    if (outcome.placements.troubles or outcome.fault) and outcome.status != "rejected":
        raise UsageError(outcome.detail)
    if outcome.status != "unchanged":
        with job.lock.transaction() as transaction:
            job.record(transaction, outcome.status, None, replace(outcome, fault=None).detail, runner.cost)
    return runner.finish(outcome)
