"""This module measures a change of the stock or the bans against the earlier ones, and remembers it for the next."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta
from operator import attrgetter

from ease_pipeline.core.broken_settings import BAN_KEYS, STOCK_KEYS
from ease_pipeline.core.redaction import text_digest
from ease_pipeline.core.settings import Settings
from ease_pipeline.gate.check import Measure
from ease_pipeline.gate.records import NIGHTS_REMEMBERED
from ease_pipeline.gate.stock import measure_bans, measure_stock
from ease_pipeline.postgres.database import Transaction
from ease_pipeline.publishing.answers import BANS, STOCK
from ease_pipeline.publishing.changes import BanChange, StockChange
from ease_pipeline.publishing.rule_records import Figures, RuleRecord
from ease_pipeline.registry.versions import Registry

NEEDED_KEYS = {BANS: BAN_KEYS, STOCK: STOCK_KEYS}
BAN_COUNT = "bans"  # Under this name, the figures have the most bans of each day.


def keys_in_use(settings: Settings, name: str) -> dict[str, str]:
    """Digest each key that is set, of those that shape the rule of that name."""
    values = {key: attrgetter(key)(settings) for key in NEEDED_KEYS[name]}
    return {key: text_digest(value) for key, value in values.items() if value}


def _with_accepted(figures: Figures, values: Mapping[str, float], today: date) -> Figures:
    """Add today's values to the figures, and forget the days that are too long ago."""
    oldest = str(today - timedelta(days=NIGHTS_REMEMBERED))
    kept: Figures = {}
    for key, days in figures.items():
        kept[key] = {day: value for day, value in days.items() if day >= oldest}
    for key, value in values.items():
        if value > 0:
            days = kept.setdefault(key, {})
            days[str(today)] = max(float(value), days.get(str(today), 0))
    return {key: days for key, days in kept.items() if days}


def _bans_key(registry: Registry) -> str:
    """Name the figure that has the share of the live lists which new bans have taken. The next version fills them."""
    return f"taken from {registry.live_number}"


def _taken_by_bans(registry: Registry, record: RuleRecord) -> float:
    return max(record.figures.get(_bans_key(registry), {}).values(), default=0.0)


def _most_bans_lately(record: RuleRecord) -> int:
    """Give the most bans since yesterday. While a refusal stands, count from the day before the last change."""
    latest = record.changed_at if record.refused and record.changed_at else record.now
    since = str(latest.date() - timedelta(days=1))
    counts = [count for day, count in record.figures.get(BAN_COUNT, {}).items() if day >= since]
    return round(max(counts, default=0))


def _earlier_values(record: RuleRecord, key: str) -> list[float]:
    today = str(record.now.date())
    return [value for day, value in record.figures.get(key, {}).items() if day < today]


def measure_change(
    transaction: Transaction,
    settings: Settings,
    registry: Registry,
    record: RuleRecord,
    change: StockChange | BanChange,
) -> list[Measure]:
    """Measure a change, and give each measure the values that it had on earlier days."""
    if isinstance(change, StockChange):
        measures = measure_stock(transaction, registry, change, is_refused=bool(record.refused))
    else:
        measures = measure_bans(
            transaction,
            registry,
            change,
            most_lately=_most_bans_lately(record),
            taken_before=_taken_by_bans(registry, record),
            is_edited=bool(record.asked) and record.asked != keys_in_use(settings, BANS),
        )
    return [replace(measure, earlier=_earlier_values(record, measure.key)) for measure in measures]


def figures_after(
    registry: Registry, record: RuleRecord, change: StockChange | BanChange, measures: list[Measure], *, is_forced: bool
) -> Figures:
    """Note an accepted change. After a forced one, later changes are judged against the state that it has left."""
    figures = dict(record.figures)
    if is_forced:
        figures.pop(BAN_COUNT, None)
        figures.pop(_bans_key(registry), None)
    values = {measure.key: measure.value for measure in measures}
    if isinstance(change, BanChange):
        added, lifted = change.sizes
        bans_now = change.before + added - lifted
        values[BAN_COUNT] = max(bans_now, 0 if is_forced else change.before)
        if measures and added > lifted and not is_forced:  # Bans that only replace others take nothing more.
            before = _taken_by_bans(registry, record)
            values[_bans_key(registry)] = before + (measures[0].value - before) * (added - lifted) / added
    return _with_accepted(figures, values, record.now.date())
