"""This module reads the quoted values of a rule as the types that they meet, so that no request has to cast one."""

import csv
import re
from datetime import datetime, time, timedelta
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

from ease_pipeline.core.settings_file import suggestion
from ease_pipeline.publishing.attributes.kinds import DAY, FOREVER, MONTH, AttributeType, Kind, RuleError

NUMBER = r"[+-]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([eE][+-]?[0-9]{1,2})?"  # Postgres reads it alike.
EPOCH = datetime.fromisoformat("1970-01-01")
BOOLEANS = dict.fromkeys(("t", "true", "y", "yes", "on", "1"), "true")
BOOLEANS |= dict.fromkeys(("f", "false", "n", "no", "off", "0"), "false")
SECONDS_IN = {"second": 1, "sec": 1, "minute": 60, "min": 60, "hour": 3600, "day": DAY, "week": 7 * DAY}
MONTHS_IN = {"month": 1, "mon": 1, "year": 12}
INTERVAL_PART = re.compile(r"([+-]?[0-9]{1,12}(?:\.[0-9]{1,6})?) *([a-z]+?)s?\b *")
MOST_MONTHS = 12_000
EXAMPLES = {
    Kind.UUID: "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'",
    Kind.INTEGER: "20",
    Kind.NUMBER: "19.99, with at most 30 digits on each side of the point",
    Kind.BOOLEAN: "true or false",
    Kind.DATE: "'2027-03-31', or current_date for today",
    Kind.TIMESTAMP: "'2027-03-31 18:00', or now()",
    Kind.TIME: "'18:30'",
    Kind.INTERVAL: "'30 days', '12 hours' or '1 year 6 months'",
}


def text_sql(text: str) -> str:
    """Quote a text, with no sign left that a driver takes for a placeholder, or that could end a function's body."""
    escaped = "".join(
        sign if sign.isalnum() or sign == " " or not sign.isascii() else f"\\x{ord(sign):02x}" for sign in text
    )
    return f"CAST(E'{escaped}' AS text)"


def number_sql(number: Decimal | int) -> str:
    return f"CAST({Decimal(number):f} AS numeric)"


def _misspelt(text: str, kind: Kind) -> RuleError:
    return RuleError(f"{text!r} cannot be read as {AttributeType(kind)}. Write it as in {EXAMPLES[kind]}.")


def _seconds(span: timedelta) -> Decimal:
    return Decimal(span // timedelta(microseconds=1)) / 1_000_000


def _moment(text: str, kind: Kind, zone: str) -> Decimal:
    if text.lower() in ("infinity", "-infinity"):
        return Decimal(-FOREVER if text.startswith("-") else FOREVER)
    moment = datetime.fromisoformat(text)
    if kind == Kind.DATE:
        moment = datetime.combine(moment.date(), time())
    elif moment.tzinfo:
        moment = moment.astimezone(ZoneInfo(zone)).replace(tzinfo=None)
    return _seconds(moment - EPOCH)


def interval_of(text: str) -> tuple[Decimal, int]:
    """Give an interval's whole length in seconds, and how many months of the calendar are part of that."""
    spelled = text.strip().lower()
    if not spelled or INTERVAL_PART.sub("", spelled):
        raise _misspelt(text, Kind.INTERVAL)
    seconds = Decimal(0)
    months = Decimal(0)
    for count, unit in INTERVAL_PART.findall(spelled):
        if unit not in SECONDS_IN | MONTHS_IN:
            raise _misspelt(text, Kind.INTERVAL)
        seconds += Decimal(count) * SECONDS_IN.get(unit, 0)
        months += Decimal(count) * MONTHS_IN.get(unit, 0)
    if months % 1 or abs(months) > MOST_MONTHS:
        raise RuleError(f"{text!r} must have whole months, and at most {MOST_MONTHS // 12:,} years. Write it in days.")
    return seconds + months * MONTH, int(months)


def _plain_sql(text: str, kind: Kind, zone: str) -> str:
    """Write a value of any kind but text and intervals. A bad one raises Python's own error."""
    if kind == Kind.BOOLEAN:
        return BOOLEANS[text.lower()]
    if kind == Kind.UUID:
        return text_sql(str(UUID(text)))
    if kind == Kind.TIME:
        return number_sql(_seconds(datetime.combine(EPOCH.date(), time.fromisoformat(text), None) - EPOCH))
    if kind in (Kind.DATE, Kind.TIMESTAMP):
        return number_sql(_moment(text, kind, zone))
    if not re.fullmatch(NUMBER, text) or (kind == Kind.INTEGER and not text.lstrip("+-").isdigit()):
        raise ValueError(text)
    return number_sql(Decimal(text))


def value_sql(text: str, wanted: AttributeType, zone: str) -> str:
    """Write the SQL of a quoted value, as one of a type that is neither an array nor an interval."""
    if wanted.kind == Kind.ENUM and text not in wanted.labels:
        raise RuleError(
            f"{text!r} is no label of that enum.{suggestion(text, wanted.labels)} "
            f"Its labels are: {', '.join(wanted.labels)}."
        )
    if wanted.kind == Kind.CASELESS:
        return f"lower({text_sql(text)})"
    if wanted.kind in (Kind.TEXT, Kind.ENUM):
        return text_sql(text)
    try:
        return _plain_sql(text.strip(), wanted.kind, zone)
    except (KeyError, ValueError, OverflowError):
        raise _misspelt(text, wanted.kind) from None


def array_members(text: str) -> list[str | None]:
    """Split an array that is written as '{a,b}'. None stands for NULL."""
    inside = re.fullmatch(r"\s*\{([^{}\r\n]*)\}\s*", text)
    if not inside:
        raise RuleError(f"{text!r} cannot be read as an array. Write ARRAY['a', 'b'], or 'a' = ANY (item.tags).")
    if not inside[1].strip():
        return []
    [members] = csv.reader([inside[1]], escapechar="\\", skipinitialspace=True)
    return [None if member.upper() == "NULL" else member.strip() for member in members]
