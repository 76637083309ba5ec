"""These are the functions that a rule may call."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from sqlglot import exp

from ease_pipeline.publishing.attributes.arithmetic import from_calendar, in_calendar, of_one_number
from ease_pipeline.publishing.attributes.casts import cast
from ease_pipeline.publishing.attributes.comparisons import as_array, labels_sql, sort_key
from ease_pipeline.publishing.attributes.kinds import DAY, MOMENTS, AttributeType, Kind, RuleError
from ease_pipeline.publishing.attributes.terms import (
    BOOLEAN,
    INTEGER,
    NUMBER,
    TEXT,
    Term,
    alike,
    as_number,
    as_text,
    common_type,
    one_of,
    required,
)

FIELDS = ("year", "quarter", "month", "week", "day", "hour", "minute")
FURTHER_FIELDS = ("dow", "isodow", "doy")


class Function(NamedTuple):
    """This says how a call is compiled.

    Attributes:
        step: It takes the terms of the arguments, and the zone.
        arguments: The names under which sqlglot keeps the arguments, in their order.
        flags: The further parts that sqlglot notes, and that change nothing in Postgres.
    """

    step: Callable[[Sequence[Term], str], Term]
    arguments: tuple[str, ...] = ("this",)
    flags: tuple[str, ...] = ()


def _small_integer(term: Term, zone: str, limit: int) -> str:
    """Write a whole number as an integer. One beyond the limit, on either side, counts as the limit."""
    number = required(term, (Kind.INTEGER,), zone).sql
    return f"CAST(sign({number}) * least(abs({number}), {limit}) AS integer)"


def _of_one_number(name: str, arguments: Sequence[Term], zone: str) -> Term:
    return of_one_number(name, arguments[0], zone)


def _round(arguments: Sequence[Term], zone: str) -> Term:
    number = as_number(arguments[0], zone)
    decimals = _small_integer(arguments[1], zone, 100) if arguments[1:] else "0"
    return Term(f"round({number.sql}, {decimals})", NUMBER, digits=number.digits + 1)


def _coalesce(arguments: Sequence[Term], zone: str) -> Term:
    choices = alike(arguments, zone)
    return one_of(f"coalesce({', '.join(choice.sql for choice in choices)})", choices)


def _nullif(arguments: Sequence[Term], zone: str) -> Term:
    value, other = alike(arguments, zone)
    return one_of(f"nullif({value.sql}, {other.sql})", [value])


def _extreme(name: str, arguments: Sequence[Term], zone: str) -> Term:
    choices = alike(arguments, zone)
    sql = f"{name}({', '.join(map(sort_key, choices))})"
    found = common_type(choices)
    return one_of(f"({labels_sql(found)})[{sql}]" if found.kind == Kind.ENUM else sql, choices)


def _text_type(text: Term) -> AttributeType:
    """Give the type of a part of a text, which goes on ignoring case if the whole does."""
    return AttributeType(Kind.CASELESS) if text.kind == Kind.CASELESS else TEXT


def _recased(name: str, arguments: Sequence[Term], zone: str) -> Term:
    return Term(f"{name}({as_text(arguments[0], zone).sql})", TEXT)


def _trim(arguments: Sequence[Term], zone: str) -> Term:
    texts = [as_text(argument, zone) for argument in arguments]
    return Term(f"btrim({', '.join(text.sql for text in texts)})", _text_type(texts[0]))


def _length(arguments: Sequence[Term], zone: str) -> Term:
    return Term(f"CAST(length({as_text(arguments[0], zone).sql}) AS numeric)", INTEGER)


def _end_of_text(name: str, arguments: Sequence[Term], zone: str) -> Term:
    text = as_text(arguments[0], zone)
    return Term(f"{name}({text.sql}, {_small_integer(arguments[1], zone, 10**9)})", _text_type(text))


def _two_texts(arguments: Sequence[Term], zone: str) -> list[Term]:
    return alike([cast(as_text(argument, zone), TEXT, zone) for argument in arguments[:2]], zone)


def _split_part(arguments: Sequence[Term], zone: str) -> Term:
    if len(arguments) != 3:
        raise RuleError("split_part takes three arguments. Write it as in split_part(item.path, '/', 1).")
    text, separator = _two_texts(arguments, zone)
    place = f"nullif({_small_integer(arguments[2], zone, 10**9)}, 0)"
    return Term(f"split_part({text.sql}, {separator.sql}, {place})", text.type)


def _starts_with(arguments: Sequence[Term], zone: str) -> Term:
    text, start = _two_texts(arguments, zone)
    return Term(f"starts_with({text.sql}, {start.sql})", BOOLEAN)


def _joined_texts(arguments: Sequence[Term], zone: str) -> Term:
    texts = alike([cast(argument, TEXT, zone) for argument in arguments], zone)
    return Term(f"({' || '.join(text.sql for text in texts)})", texts[0].type)


def _size(arguments: Sequence[Term], zone: str) -> Term:
    """Compile cardinality, or array_length, which has a second argument and gives NULL for an empty array."""
    size = f"CAST(jsonb_array_length({as_array(arguments[0], zone).sql}) AS numeric)"
    if arguments[1:]:
        size = f"CASE WHEN {as_number(arguments[1], zone).sql} = 1 THEN nullif({size}, 0) END"
    return Term(size, INTEGER)


def _field(name: str, known: Sequence[str]) -> str:
    if name.lower() not in known:
        raise RuleError(f"A rule cannot take {name.lower()!r} of a date. Use one of: {', '.join(known)}.")
    return name.lower()


def extracted(field: str, term: Term, zone: str) -> Term:
    """Compile extract and date_part."""
    if term.kind == Kind.INTERVAL:
        if term.months != 0 or field.lower() not in ("epoch", "day"):
            raise RuleError(f"A rule cannot take that part of {term.written}. Compare it, as in < interval '30 days'.")
        return Term(term.sql if field.lower() == "epoch" else f"div({term.sql}, {DAY})", NUMBER, digits=term.digits)
    moment = required(term, (*MOMENTS[::-1], Kind.TIME), zone)
    return Term(f"extract({_field(field, FIELDS + FURTHER_FIELDS)} FROM {in_calendar(moment)})", NUMBER)


def truncated(field: str, term: Term, zone: str) -> Term:
    """Compile date_trunc."""
    moment = required(term, MOMENTS[::-1], zone)
    return from_calendar(f"date_trunc('{_field(field, FIELDS)}', {in_calendar(moment)})", moment)


TWO = ("this", "expression")
MANY = ("this", "expressions")
FUNCTIONS: dict[type, Function] = {
    exp.Abs: Function(partial(_of_one_number, "abs")),
    exp.Sign: Function(partial(_of_one_number, "sign")),
    exp.Floor: Function(partial(_of_one_number, "floor")),
    exp.Ceil: Function(partial(_of_one_number, "ceil")),
    exp.Sqrt: Function(partial(_of_one_number, "sqrt")),
    exp.Ln: Function(partial(_of_one_number, "ln")),
    exp.Log: Function(partial(_of_one_number, "log")),
    exp.Exp: Function(partial(_of_one_number, "exp")),
    exp.Round: Function(_round, ("this", "decimals")),
    exp.Coalesce: Function(_coalesce, MANY),
    exp.Nullif: Function(_nullif, TWO),
    exp.Least: Function(partial(_extreme, "least"), MANY, ("ignore_nulls",)),
    exp.Greatest: Function(partial(_extreme, "greatest"), MANY, ("ignore_nulls",)),
    exp.Lower: Function(partial(_recased, "lower")),
    exp.Upper: Function(partial(_recased, "upper")),
    exp.Trim: Function(_trim, TWO),
    exp.Length: Function(_length),
    exp.Left: Function(partial(_end_of_text, "left"), TWO),
    exp.Right: Function(partial(_end_of_text, "right"), TWO),
    exp.SplitPart: Function(_split_part, ("this", "delimiter", "part_index")),
    exp.StartsWith: Function(_starts_with, TWO),
    exp.DPipe: Function(_joined_texts, TWO, ("safe",)),
    exp.ArraySize: Function(_size, TWO),
}
