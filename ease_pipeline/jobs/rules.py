"""The step `rules`, which is also `ease rules`, brings today's stock, bans and placements to readers.

It needs no run lock. The source is read outside any transaction of ours, and the difference is written in a short one.
"""

import logging
from dataclasses import asdict, replace
from datetime import date, timedelta
from typing import NamedTuple

from ease_pipeline.core.errors import EaseError, UsageError
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.gate.check import Check, Measure, failures
from ease_pipeline.gate.judge import require_known_checks
from ease_pipeline.gate.records import NIGHTS_REMEMBERED, judge_for
from ease_pipeline.gate.stock import measure_change
from ease_pipeline.jobs.job import Job
from ease_pipeline.jobs.outcomes import PlacementChanges, RuleReading, RulesOutcome
from ease_pipeline.jobs.placements import apply_placements
from ease_pipeline.jobs.runner import Runner
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.postgres.lock import RULING, take_turn
from ease_pipeline.publishing.answers import BANS, STOCK, Answer, Question
from ease_pipeline.publishing.changes import BanChange, StockChange
from ease_pipeline.publishing.rule_records import Figures, RuleRecord, read_rule_records

log = logging.getLogger(__name__)


def _with_accepted(figures: Figures, measures: list[Measure], today: date) -> Figures:
    oldest = str(today - timedelta(days=NIGHTS_REMEMBERED))
    kept = {key: {day: value for day, value in days.items() if day >= oldest} for key, days in figures.items()}
    for measure in (measure for measure in measures if measure.value > 0):
        days = kept.setdefault(measure.key, {})
        days[str(today)] = max(float(measure.value), days.get(str(today), 0))
    return kept


class Mode(NamedTuple):
    needs_answers: bool = False  # A night ranks under them, so it reads them even if they have not changed.
    force: bool = False
    dry_run: bool = False


def _change(transaction: Transaction, job: Job, record: RuleRecord, answer: Answer, mode: Mode) -> RuleReading:
    """Judge the difference that an answer makes, and write as much of it as passes."""
    job = job.reloaded_in(transaction)
    change = (StockChange if record.name == STOCK else BanChange).to(answer, transaction, job)
    today, judge = record.now.date(), judge_for(job, [])
    measures = [
        replace(found, earlier=[value for day, value in record.figures.get(found.key, {}).items() if day < str(today)])
        for found in measure_change(transaction, job.registry, change, job.settings.gate.min_users)
    ]
    checks = [check for measure in measures for check in judge.checks([measure])]
    if mode.force:
        checks = [_forced(check) if check.outcome == "failed" else check for check in checks]
    for check in checks:
        if check.outcome == "warned":
            log.warning("%s: %s", check.name, check.detail)
    if mode.dry_run:
        return RuleReading(record.name, answer, checks)
    taken, given = 0, 0
    if not failures(checks[:1]):
        change.take_away(transaction)
        taken = change.sizes[0]
    if refusals := failures(checks):
        trouble = " ".join(check.detail for check in refusals)
        record = replace(record, trouble=trouble, fingerprint=None if taken else record.fingerprint)
    else:
        change.give_back(transaction)
        given, figures = change.sizes[1], _with_accepted(record.figures, measures, today)
        record = replace(record, fingerprint=answer.fingerprint, is_set=answer.columns is not None, figures=figures)
    transaction.run("record_rule", **asdict(replace(record, changed_at=record.now) if taken or given else record))
    return RuleReading(record.name, answer, checks, taken, given)


def _forced(check: Check) -> Check:
    return replace(check, outcome="warned", detail=f"{check.finding} This was accepted with --force.")


def _read(job: Job, name: str, mode: Mode) -> RuleReading:
    question = Question.of(name, job.addresses.source, job.written_settings, job.registry)
    with job.database.transaction() as transaction:
        before = read_rule_records(transaction)[name]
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
                transaction.run("record_rule", **asdict(record))
            return RuleReading(name, answer)
        if answer:
            return _change(transaction, job, record, answer, mode)
    return _read(job, name, mode)  # An earlier reading has just written another answer, so ours is needed after all.


def apply_rules(job: Job, mode: Mode) -> RulesOutcome:
    """Apply the bans, the stock and then the placements. Whatever goes wrong with one does not hold up the others."""
    require_known_checks(job.settings.gate)
    readings, errors = [], []
    for name in (BANS, STOCK):
        try:
            readings.append(_read(job, name, mode))
        except EaseError as error:
            errors.append(error)
            if not mode.dry_run:
                with job.lock.transaction() as transaction:
                    trouble = redacted_message(str(error), job.registry.erased)
                    transaction.run("record_rule_failure", name=name, trouble=trouble)
    placements = PlacementChanges() if mode.dry_run else apply_placements(job)
    if errors:
        raise errors[0]
    return RulesOutcome(readings[0], readings[1], placements)


def run_rules(job: Job, runner: Runner, force: bool = False) -> RulesOutcome:
    """Do the work of `ease rules`. Only a change or a refusal gets a line in the run history."""
    job.registry.require_installed()
    outcome = runner.judge(lambda: apply_rules(job, Mode(force=force)), lambda found: found.checks, "rules")
    if outcome.placements.troubles and outcome.status != "rejected":
        raise UsageError(outcome.detail)
    if outcome.status != "unchanged":
        with job.lock.transaction() as transaction:
            job.record(transaction, outcome.status, None, outcome.detail, runner.cost)
    return runner.finish(outcome)
