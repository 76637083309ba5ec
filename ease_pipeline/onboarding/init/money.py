"""This module settles what credit and experiments must know of the rows: their time zone and their currency."""

import re
from zoneinfo import available_timezones

from ease_pipeline.data.source.currencies import CURRENCY_NAME
from ease_pipeline.data.source.schema import SourceSchema
from ease_pipeline.data.source.times import TimeColumn
from ease_pipeline.onboarding.init.draft import Answers, Draft, Question
from ease_pipeline.onboarding.init.sampling import Option
from ease_pipeline.postgres.queries import query

IN_NAMED_ZONE = re.compile(r"timezone\('([^']+)'|AT TIME ZONE '([^']+)'", re.IGNORECASE)
BY_THE_CLOCK = re.compile(r"now\(\)|current_(timestamp|date)|localtimestamp|_timestamp\(\)", re.IGNORECASE)


def _zone_named(name: str) -> str | None:
    known = {zone.lower(): zone for zone in available_timezones() - {"localtime"}}
    return "UTC" if name.lower() in ("utc", "etc/utc", "gmt") else known.get(name.lower())


def _evidence(schema: SourceSchema, draft: Draft) -> tuple[str | None, str]:
    """Return the zone that the database speaks for, if any, and why."""
    time = draft.candidate.chosen["time"]
    table = time.home(draft.candidate.table)
    column = {"table": table.sql if table.is_stored else None, "column": time.column.name}
    [(default, session_zone)] = schema.connection.execute(query("zone_evidence"), column).fetchall()
    if named := IN_NAMED_ZONE.search(default):
        return _zone_named(named[1] or named[2]), "which its default names"
    zone = _zone_named(session_zone)
    # A server is often left at UTC whatever the application writes, so that alone says nothing.
    if zone == "UTC" and not BY_THE_CLOCK.search(default):
        zone = None
    return zone, "which is the database's zone"


def propose_zone(schema: SourceSchema, draft: Draft, time: TimeColumn | None, answers: Answers) -> None:
    """Set or suggest source.timezone, if the time column's values have no zone of their own."""
    if not (time and time.needs_zone):
        return
    if answers.zone:
        draft.keys["timezone"] = answers.zone
        return
    zone, why = _evidence(schema, draft)
    opening = f"{draft.keys['time']} has no time zone"
    if zone:
        draft.keys["timezone"] = zone
        draft.notes.append(f"{opening}. It is read as {zone}, {why}. Correct that if your application writes another.")
    else:
        draft.suggestions["timezone"] = "UTC"
        draft.notes.append(
            f"{opening}. The lists need none, but what they earned is worked out only once timezone is set."
        )
    if answers.zone is None:
        draft.questions.append(Question(draft.keys["time"], [zone or ""], kind="zone"))


def keep_to_one_currency(draft: Draft, telling: list[Option]) -> None:
    """Propose no revenue that is in several currencies. A single one is selected, so that a run notices another."""
    named = [option for option in telling if CURRENCY_NAME.search(option.column.name) and option in draft.sample]
    if not (draft.revenue and named):
        return
    currency = max(named, key=lambda option: draft.values(option).nunique())
    draft.name(currency)
    counts = draft.values(currency).str.strip().str.upper().replace("", None).value_counts()
    if len(counts) > 1:
        draft.revenue = []
        draft.notes.append(
            f"{draft.counted(currency, counts)} Those cannot be added up, so there is no revenue. To count it, convert "
            "it to one currency in source.query, name that column as revenue, and set one_currency = true."
        )
