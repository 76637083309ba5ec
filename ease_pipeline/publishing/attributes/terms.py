"""A term is a compiled part of a rule. This module gives terms their types, and brings several to one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ease_pipeline.publishing.attributes.kinds import (
    DIGITS,
    MOMENTS,
    NUMBERS,
    TEXTS,
    AttributeType,
    Kind,
    RuleError,
)
from ease_pipeline.publishing.attributes.literals import array_members, interval_of, number_sql, text_sql, value_sql

TEXT = AttributeType(Kind.TEXT)
INTEGER = AttributeType(Kind.INTEGER)
NUMBER = AttributeType(Kind.NUMBER)
BOOLEAN = AttributeType(Kind.BOOLEAN)
DATE = AttributeType(Kind.DATE)
TIMESTAMP = AttributeType(Kind.TIMESTAMP)
TIME = AttributeType(Kind.TIME)
INTERVAL = AttributeType(Kind.INTERVAL)
# Kinds of one family can be compared. They then become the one that stands first.
FAMILIES = ((Kind.CASELESS, Kind.TEXT, Kind.ENUM), NUMBERS[::-1], MOMENTS[::-1])
USUAL_DIGITS = DIGITS + 30  # This also covers the largest number that a rule can spell.


@dataclass(frozen=True)
class Term:
    """This is a part of a rule, as SQL that cannot raise an error.

    Attributes:
        sql: It can stand anywhere without further parentheses, and has the `sql_type` of its type.
        type: It is None for NULL, for a quoted value and for an array of those. They take the type of what they meet.
        written: The part as a person would write it, for messages.
        quoted: The text of a quoted value.
        members: The terms of an ARRAY[...].
        digits: A number has at most this many digits on each side of its point.
        months: How many months of the calendar an interval holds, if that is known.
    """

    sql: str
    type: AttributeType | None
    written: str = ""
    quoted: str | None = None
    members: tuple["Term", ...] | None = None
    digits: int = USUAL_DIGITS
    months: int | None = None

    @property
    def kind(self) -> Kind | None:
        """Give the kind of a single value. An array has none."""
        return self.type.kind if self.type and not self.type.is_array else None

    @property
    def described(self) -> str:
        untyped = "an array" if self.members is not None else "NULL" if self.quoted is None else "text"
        return f"{self.written} is {self.type or untyped}"


def quoted(text: str) -> Term:
    return Term(text_sql(text), None, written=repr(text), quoted=text)


def null() -> Term:
    return Term("NULL", None, written="NULL")


def from_json(value: str, found: AttributeType) -> Term:
    """Read a jsonb value. One of another type is NULL, so that a rule also survives a copy that it was not made for."""
    if found.sql_type == "text":
        return Term(f"({value} #>> CAST(ARRAY[] AS text[]))", found)
    json_type = {"jsonb": "array", "numeric": "number", "boolean": "boolean"}[found.sql_type]
    return Term(f"CASE WHEN jsonb_typeof({value}) = '{json_type}' THEN CAST({value} AS {found.sql_type}) END", found)


def array_of(members: Sequence[Term], element: AttributeType) -> Term:
    """Make an array of terms that have that type already."""
    sql = f"to_jsonb({sql_array(members, element)})"
    digits = max((member.digits for member in members), default=USUAL_DIGITS)
    return Term(sql, replace(element, is_array=True), members=tuple(members), digits=digits)


def sql_array(members: Sequence[Term], element: AttributeType) -> str:
    return f"CAST(ARRAY[{', '.join(member.sql for member in members)}] AS {element.sql_type}[])"


def members_of(term: Term) -> Sequence[Term] | None:
    """Give the members of an array that the rule spells out, or None for any other term."""
    if term.type is None and term.quoted is not None:
        return [null() if text is None else quoted(text) for text in array_members(term.quoted)]
    return term.members


def _merged(one: AttributeType, other: AttributeType) -> AttributeType | None:
    if one == other:
        return one
    if one.is_array != other.is_array or one.kind == other.kind:  # Two enums have no order in common.
        return None
    for family in FAMILIES:
        if one.kind in family and other.kind in family:
            return AttributeType(min(one.kind, other.kind, key=family.index), one.is_array)
    return None


def mismatch(one: Term, other: Term) -> RuleError:
    fix = "Use values of one type, or change a column's type in catalog.query."
    kinds = {one.kind, other.kind}
    if any(term.members is not None or (term.type and term.type.is_array) for term in (one, other)):
        fix = "Write 'a' = ANY (item.tags) for one value, and item.tags && page.tags for two arrays of one type."
    elif kinds & {*TEXTS} and kinds & {*NUMBERS}:
        fix = "Put a text in single quotes, or read a number from a text with CAST(... AS numeric)."
    elif Kind.BOOLEAN in kinds:
        fix = "Compare a boolean with true or false, and make a number of it with CASE WHEN ... THEN 2 ELSE 1 END."
    return RuleError(f"{one.described} and {other.described}, and those do not go together. {fix}")


def common_type(terms: Sequence[Term]) -> AttributeType:
    """Find the type that some terms can all take. Quoted values alone are text."""
    typed = [term for term in terms if term.type]
    if not typed:
        return replace(TEXT, is_array=any(term.members is not None for term in terms))
    found = typed[0].type
    for term in typed:
        assert found
        assert term.type
        found = _merged(found, term.type)
        if found is None:
            raise mismatch(typed[0], term)
    assert found
    return found


def _typed(term: Term, wanted: AttributeType, zone: str) -> Term:
    """Give a type to a term that has none."""
    if term.quoted is None and term.members is None:
        return Term(f"CAST(NULL AS {wanted.sql_type})", wanted, months=0)
    if wanted.is_array:
        members = [converted(member, wanted.element, zone) for member in members_of(term) or []]
        return array_of(members, wanted.element)
    if term.quoted is None:
        raise RuleError(f"{term.described}, where {wanted} is needed. Write ... = ANY ({term.written}), or use IN.")
    if wanted.kind == Kind.INTERVAL:
        seconds, months = interval_of(term.quoted)
        return Term(number_sql(seconds), wanted, months=months)
    return Term(value_sql(term.quoted, wanted, zone), wanted, quoted=term.quoted)


def converted(term: Term, wanted: AttributeType, zone: str) -> Term:
    """Give a term a type that it can take, such as the one that `common_type` has found."""
    if term.type is None:
        return replace(_typed(term, wanted, zone), written=term.written)
    if wanted.kind != Kind.CASELESS or term.type.kind == Kind.CASELESS:
        return replace(term, type=wanted)
    if not wanted.is_array:
        return replace(term, sql=f"lower({term.sql})", type=wanted)
    if term.members is None:
        raise RuleError(f"{term.described}, and the other array ignores case. Give both one type in catalog.query.")
    return array_of([converted(member, wanted.element, zone) for member in term.members], wanted.element)


def alike(terms: Sequence[Term], zone: str) -> list[Term]:
    """Bring some terms to one type."""
    wanted = common_type(terms)
    return [converted(term, wanted, zone) for term in terms]


def one_of(sql: str, choices: Sequence[Term]) -> Term:
    """Make the term for SQL whose value is that of one of some terms, which have one type."""
    months = 0 if all(choice.months == 0 for choice in choices) else None
    return Term(sql, choices[0].type, digits=max(choice.digits for choice in choices), months=months)


def required(term: Term, kinds: Sequence[Kind], zone: str) -> Term:
    """Refuse a term that has none of those kinds. One without a type takes the first."""
    wanted = AttributeType(kinds[0])
    if term.type is None:
        return converted(term, wanted, zone)
    if term.kind in kinds:
        return term
    fix = "Use another attribute, or change this one's type in catalog.query."
    if wanted == BOOLEAN:
        fix = "Compare it with something, as in item.price > 0 or item.brand = page.brand."
    elif term.type == BOOLEAN and wanted.kind in NUMBERS:
        fix = f"Write CASE WHEN {term.written} THEN 2 ELSE 1 END."
    elif term.kind in TEXTS and wanted.kind in NUMBERS:
        fix = f"If it holds numbers, write CAST({term.written} AS numeric)."
    elif term.kind in NUMBERS and wanted == TEXT:
        fix = f"Write CAST({term.written} AS text)."
    raise RuleError(f"{term.described}, where {wanted} is needed. {fix}")


def as_number(term: Term, zone: str) -> Term:
    return required(term, (Kind.NUMBER, Kind.INTEGER), zone)


def as_text(term: Term, zone: str) -> Term:
    return required(term, TEXTS, zone)


def as_boolean(term: Term, zone: str) -> Term:
    return required(term, (Kind.BOOLEAN,), zone)
