"""This module compiles what a rule asks of two values: their order, a pattern, and whether an array holds them."""

from collections.abc import Sequence
from dataclasses import replace

from ease_pipeline.publishing.attributes.kinds import AttributeType, Kind, RuleError
from ease_pipeline.publishing.attributes.literals import text_sql
from ease_pipeline.publishing.attributes.terms import (
    BOOLEAN,
    TEXT,
    Term,
    alike,
    as_text,
    common_type,
    converted,
    members_of,
    quoted,
    sql_array,
)

ORDERS = ("<", "<=", ">", ">=")
LONGEST_PATTERN = 1_000  # Postgres goes one call deeper for each % of a pattern.
SHARES_A_MEMBER = text_sql("$[*] ? (@ == $other[*])")


def labels_sql(enum: AttributeType) -> str:
    return sql_array([quoted(label) for label in enum.labels], TEXT)


def sort_key(term: Term) -> str:
    """Write the SQL by which a term is ordered. An enum goes by the order of its labels."""
    assert term.type
    if term.type.is_array:
        raise RuleError(f"{term.described}, which has no order. Compare its size, as in cardinality({term.written}).")
    if term.kind == Kind.ENUM:
        return f"array_position({labels_sql(term.type)}, {term.sql})"
    return term.sql


def compared(operator: str, left: Term, right: Term, zone: str) -> Term:
    left, right = alike([left, right], zone)
    if operator in ORDERS:
        return Term(f"({sort_key(left)} {operator} {sort_key(right)})", BOOLEAN)
    return Term(f"({left.sql} {operator} {right.sql})", BOOLEAN)


def joined(word: str, conditions: Sequence[Term]) -> Term:
    """Join conditions with AND or with OR."""
    if not conditions:
        return Term("true" if word == "AND" else "false", BOOLEAN)
    return Term(f"({f' {word} '.join(condition.sql for condition in conditions)})", BOOLEAN)


def negated(condition: Term) -> Term:
    return Term(f"(NOT {condition.sql})", BOOLEAN)


def among(value: Term, members: Sequence[Term], zone: str) -> Term:
    """Compile `value IN (members)`."""
    value, *members = alike([value, *members], zone)
    assert value.type
    return Term(f"({value.sql} = ANY ({sql_array(members, value.type)}))", BOOLEAN)


def like(text: Term, pattern: Term, zone: str, *, ignores_case: bool, escape: str = "\\") -> Term:
    """Compile LIKE or ILIKE. A pattern that Postgres would refuse gives NULL, unless the rule spells it out."""
    text = as_text(text, zone)
    pattern = as_text(pattern, zone)
    safe = pattern.sql
    if pattern.quoted is not None:
        loose_escapes = len(pattern.quoted) - len(pattern.quoted.rstrip(escape))
        if loose_escapes % 2:
            raise RuleError(f"The pattern {pattern.written} ends in its escape character. Double that, or remove it.")
        if len(pattern.quoted) > LONGEST_PATTERN:
            raise RuleError(f"A pattern has over {LONGEST_PATTERN:,} characters. Shorten it.")
    else:
        length = f"length({pattern.sql})"
        loose = f"{length} - length(rtrim({pattern.sql}, {text_sql(escape)}))"
        safe = f"CASE WHEN {length} <= {LONGEST_PATTERN} AND mod({loose}, 2) = 0 THEN {pattern.sql} END"
    operator = "ILIKE" if ignores_case or Kind.CASELESS in (text.kind, pattern.kind) else "LIKE"
    return Term(f"({text.sql} {operator} {safe} ESCAPE {text_sql(escape)})", BOOLEAN)


def as_array(term: Term, zone: str) -> Term:
    if term.type is None:
        return converted(term, replace(TEXT, is_array=True), zone)
    if not term.type.is_array:
        raise RuleError(f"{term.described}, where an array is needed. Compare it with = or IN.")
    return term


def holds(array: Term, value: Term, zone: str) -> Term:
    """Compile `value = ANY (array)`."""
    members = members_of(array)
    if members is not None:
        return among(value, members, zone)
    array = as_array(array, zone)
    assert array.type
    element = common_type([value, replace(array, type=array.type.element)])
    value = converted(value, element, zone)
    array = converted(array, replace(element, is_array=True), zone)
    found = f"({array.sql} @> to_jsonb({value.sql}))"
    if value.quoted is not None:
        return Term(found, BOOLEAN)
    # An empty array holds nothing, so the answer is known even if the value is NULL.
    return Term(f"({found} AND {array.sql} <> CAST('[]' AS jsonb))", BOOLEAN)


def _arrays(one: Term, other: Term, zone: str) -> list[Term]:
    typed = [as_array(term, zone) if term.type else term for term in (one, other)]
    wanted = replace(common_type(typed), is_array=True)
    return [converted(term, wanted, zone) for term in typed]


def contains(whole: Term, part: Term, zone: str) -> Term:
    whole, part = _arrays(whole, part, zone)
    return Term(f"({whole.sql} @> {part.sql})", BOOLEAN)


def overlaps(one: Term, other: Term, zone: str) -> Term:
    for term in (one, other):
        if term.kind:
            raise RuleError(
                f"{term.described}, and && asks whether two arrays overlap. "
                "Join conditions with AND, and compare single values with = or IN."
            )
    one, other = _arrays(one, other, zone)
    # Unlike jsonb_build_object, jsonb_set gives NULL for an array that is NULL.
    variables = f"jsonb_set(CAST({text_sql('{}')} AS jsonb), ARRAY['other'], {other.sql})"
    return Term(f"jsonb_path_exists({one.sql}, CAST({SHARES_A_MEMBER} AS jsonpath), {variables}, true)", BOOLEAN)
