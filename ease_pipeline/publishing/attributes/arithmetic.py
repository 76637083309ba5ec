"""This module compiles arithmetic on numbers, dates and intervals. What Postgres would refuse gives NULL.

All of it is done in numeric. Each term knows how many digits it can have, so a rule that could overflow is refused.
A guard stands inside the argument that it protects, since Postgres may work out a constant branch of a CASE early.
"""

import re
from dataclasses import replace

from ease_pipeline.publishing.attributes.kinds import DAY, MOMENTS, MONTH, NUMBERS, AttributeType, Kind, RuleError
from ease_pipeline.publishing.attributes.literals import text_sql
from ease_pipeline.publishing.attributes.terms import (
    DATE,
    INTEGER,
    INTERVAL,
    NUMBER,
    TIMESTAMP,
    Term,
    as_number,
    converted,
    required,
)

QUOTIENT_DIGITS = 20  # Postgres works out at least 16 digits of a quotient.
LARGEST_EXPONENT = 200  # A power may reach e to this, which has 87 digits.
CALENDAR = "BETWEEN -6e10 AND 3e11"  # These seconds are about the years 70 to 11,000.


def clock(zone: str) -> Term:
    """Give the time of the request, on the shop's clock."""
    return Term(f"extract(epoch FROM timezone({text_sql(zone)}, now()))", TIMESTAMP)


def day_of(moment: Term) -> Term:
    return Term(f"(floor({moment.sql} / {DAY}) * {DAY})", DATE, digits=moment.digits)


def in_calendar(moment: Term) -> str:
    """Write a moment as a timestamp. One that is too far away, such as 'infinity', gives NULL."""
    seconds = f"CASE WHEN {moment.sql} {CALENDAR} THEN round({moment.sql}, 6) END"
    return f"timezone('UTC', to_timestamp(CAST({seconds} AS float8)))"


def from_calendar(timestamp: str, otherwise: Term) -> Term:
    return Term(f"coalesce(extract(epoch FROM {timestamp}), {otherwise.sql})", TIMESTAMP, digits=otherwise.digits)


def _number_type(left: Term, right: Term) -> AttributeType:
    return INTEGER if left.kind == right.kind == Kind.INTEGER else NUMBER


def _typed_pair(left: Term, right: Term, zone: str) -> tuple[Term, Term]:
    """Type the quoted side of a sum. Beside a date it is an interval, unless it begins as a date does."""

    def beside(term: Term, other: Term) -> Term:
        if other.type and other.kind in MOMENTS and re.match(r"\d{4}-", term.quoted or ""):
            return term if term.type else converted(term, other.type, zone)
        is_time = other.kind in (*MOMENTS, Kind.INTERVAL)
        return term if term.type else converted(term, INTERVAL if is_time else NUMBER, zone)

    return beside(left, right), beside(right, left)


def _shifted(moment: Term, sign: str, interval: Term) -> Term:
    if interval.months is None:
        raise RuleError(
            f"{interval.written} may hold months, whose lengths differ, so it cannot be added to a date. "
            "Count in days, as in item.days * interval '1 day', or work the date out in catalog.query."
        )
    if interval.months:
        moment = from_calendar(f"{in_calendar(moment)} {sign} make_interval(0, {interval.months})", moment)
    rest = f"({interval.sql} - ({interval.months * MONTH}))" if interval.months else interval.sql
    return Term(f"({moment.sql} {sign} {rest})", TIMESTAMP, digits=max(moment.digits, interval.digits) + 1)


def summed(sign: str, left: Term, right: Term, zone: str) -> Term:
    """Compile + or -."""
    left, right = _typed_pair(left, right, zone)
    if sign == "+" and right.kind in MOMENTS:
        left, right = right, left
    sql = f"({left.sql} {sign} {right.sql})"
    digits = max(left.digits, right.digits) + 1
    if left.kind in MOMENTS and right.kind == Kind.INTERVAL:
        return _shifted(left, sign, right)
    if left.kind == Kind.DATE and right.kind == Kind.INTEGER:
        return Term(f"({left.sql} {sign} {right.sql} * {DAY})", DATE, digits=digits + len(str(DAY)))
    if sign == "-" and left.kind == right.kind == Kind.DATE:
        return Term(f"div({sql}, {DAY})", INTEGER, digits=digits)
    if sign == "-" and ({left.kind, right.kind} <= {*MOMENTS} or left.kind == right.kind == Kind.TIME):
        return Term(sql, INTERVAL, digits=digits, months=0)
    if left.kind == right.kind == Kind.INTERVAL:
        return Term(sql, INTERVAL, digits=digits, months=0 if left.months == right.months == 0 else None)
    if {left.kind, right.kind} & {*MOMENTS, Kind.TIME, Kind.INTERVAL}:
        raise RuleError(
            f"{left.described} and {right.described}, so {sign} cannot join them. "
            "Move a date by an interval, as in current_date - interval '30 days'."
        )
    return Term(sql, _number_type(as_number(left, zone), as_number(right, zone)), digits=digits)


def _scaled(sql: str, left: Term, right: Term) -> Term:
    digits = left.digits + right.digits + QUOTIENT_DIGITS
    if left.kind == Kind.INTERVAL:
        return Term(sql, INTERVAL, digits=digits, months=0 if left.months == 0 else None)
    return Term(sql, _number_type(left, right), digits=digits)


def _amount(term: Term, zone: str) -> Term:
    return required(term, (*NUMBERS[::-1], Kind.INTERVAL), zone)


def product(left: Term, right: Term, zone: str) -> Term:
    if right.kind == Kind.INTERVAL:
        left, right = right, left
    left = _amount(left, zone)
    right = as_number(right, zone)
    return _scaled(f"({left.sql} * {right.sql})", left, right)


def quotient(left: Term, right: Term, zone: str) -> Term:
    """Compile /. As in Postgres, one whole number divided by another loses the remainder."""
    left = _amount(left, zone)
    right = as_number(right, zone)
    divisor = f"nullif({right.sql}, 0)"
    is_whole = _number_type(left, right) == INTEGER
    return _scaled(f"div({left.sql}, {divisor})" if is_whole else f"({left.sql} / {divisor})", left, right)


def remainder(left: Term, right: Term, zone: str) -> Term:
    left = as_number(left, zone)
    right = as_number(right, zone)
    return _scaled(f"mod({left.sql}, nullif({right.sql}, 0))", left, right)


def opposite(term: Term, zone: str) -> Term:
    term = _amount(term, zone)
    return replace(term, sql=f"(- {term.sql})", quoted=None, months=term.months and -term.months)


def power(base: Term, exponent: Term, zone: str) -> Term:
    base = as_number(base, zone)
    exponent = as_number(exponent, zone)
    x = base.sql
    y = exponent.sql
    is_safe = (
        f"CASE WHEN {x} = 0 THEN {y} >= 0 WHEN {x} > 0 OR {y} = trunc({y}) "
        f"THEN abs({y} * ln(nullif(abs({x}), 0))) < {LARGEST_EXPONENT} END"
    )
    sql = f"power({x}, CASE WHEN abs({y}) <= 1000 AND {is_safe} THEN {y} END)"
    return Term(sql, NUMBER, digits=max(base.digits, exponent.digits) + QUOTIENT_DIGITS)


def of_one_number(name: str, term: Term, zone: str) -> Term:
    """Compile a function such as abs or ln."""
    term = as_number(term, zone)
    x = term.sql
    positive = f"nullif(greatest({x}, 0), 0)"
    guarded = {
        "ln": positive,
        "log": positive,
        "sqrt": f"CASE WHEN {x} >= 0 THEN {x} END",
        "exp": f"CASE WHEN {x} < {LARGEST_EXPONENT} THEN greatest({x}, -{LARGEST_EXPONENT}) END",
    }
    result = term.type if name == "abs" else NUMBER
    return Term(f"{name}({guarded.get(name, x)})", result, digits=term.digits + QUOTIENT_DIGITS)
