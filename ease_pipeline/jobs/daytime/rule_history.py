"""This module measures a change of the stock or the bans against the earlier ones, and remembers it for the next."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta
from operator import attrgetter

from ease_pipeline.core.broken_settings import BAN_KEYS, STOCK_KEYS
from ease_pipeline.core.redaction import text_digest
from ease_pipeline.gate.check import Measure
from ease_pipeline.gate.records import NIGHTS_REMEMBERED
from ease_pipeline.gate.stock import measure_bans, measure_stock
from ease_pipeline.jobs.session.job import Job
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.answers import BANS, STOCK
from ease_pipeline.publishing.changes import BanChange, StockChange
from ease_pipeline.publishing.rule_records import Figures, RuleRecord

NEEDED_KEYS = {BANS: BAN_KEYS, STOCK: STOCK_KEYS}
BAN_COUNT = "bans"  # Under this name, the figures have the most bans of each day.


def keys_in_use(job: Job, name: str) -> dict[str, str]:
    """Digest each key that shapes a rule and is set."""
    values = {key: attrgetter(key)(job.written_settings) for key in NEEDED_KEYS[name]}
    return {key: text_digest(value) for key, value in values.items() if value}


def _with_accepted(figures: Figures, values: Mapping[str, float], today: date) -> Figures:
    oldest = str(today - timedelta(days=NIGHTS_REMEMBERED))
    kept = {key: {day: value for day, value in days.items() if day >= oldest} for key, days in figures.items()}
    for key, value in values.items():
        if value > 0:
            days = kept.setdefault(key, {})
            days[str(today)] = max(float(value), days.get(str(today), 0))
    return {key: days for key, days in kept.items() if days}


def _bans_key(job: Job) -> str:
    """Name the figure that has the share of the live lists which new bans have taken. The next version fills them."""
    return f"taken from {job.registry.live_number}"


def _taken_by_bans(job: Job, record: RuleRecord) -> float:
    return max(record.figures.get(_bans_key(job), {}).values(), default=0.0)


def measure_change(
    transaction: Transaction, job: Job, record: RuleRecord, change: StockChange | BanChange
) -> list[Measure]:
    today = record.now.date()
    if isinstance(change, StockChange):
        measures = measure_stock(transaction, job.registry, change, is_refused=bool(record.refused))
    else:
        since = str(
            (record.changed_at if record.refused and record.changed_at else record.now).date() - timedelta(days=1)
        )
        most = max((count for day, count in record.figures.get(BAN_COUNT, {}).items() if day >= since), default=0)
        measures = measure_bans(
            transaction,
            job.registry,
            change,
            most_lately=round(most),
            taken_before=_taken_by_bans(job, record),
            is_edited=bool(record.asked) and record.asked != keys_in_use(job, BANS),
        )
    return [
        replace(found, earlier=[value for day, value in record.figures.get(found.key, {}).items() if day < str(today)])
        for found in measures
    ]


def figures_after(
    job: Job, record: RuleRecord, change: StockChange | BanChange, measures: list[Measure], is_forced: bool
) -> Figures:
    """Note an accepted change. After a forced one, later changes are judged against the state that it has left."""
    values = {measure.key: measure.value for measure in measures}
    figures = {
        key: days for key, days in record.figures.items() if not (is_forced and key in (BAN_COUNT, _bans_key(job)))
    }
    if isinstance(change, BanChange):
        taken, given = change.sizes
        values[BAN_COUNT] = max(change.before + taken - given, 0 if is_forced else change.before)
        if measures and taken > given and not is_forced:  # Bans that only replace others take nothing more.
            before = _taken_by_bans(job, record)
            values[_bans_key(job)] = before + (measures[0].value - before) * (taken - given) / taken
    return _with_accepted(figures, values, record.now.date())
