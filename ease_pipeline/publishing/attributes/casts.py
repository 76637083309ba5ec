"""This module compiles CAST. A text that is no value of the wanted type gives NULL."""

from dataclasses import replace

from ease_pipeline.publishing.attributes import literals
from ease_pipeline.publishing.attributes.arithmetic import day_of
from ease_pipeline.publishing.attributes.kinds import DAY, MOMENTS, NUMBERS, TEXTS, AttributeType, Kind, RuleError
from ease_pipeline.publishing.attributes.terms import BOOLEAN, INTEGER, NUMBER, TEXT, TIME, Term, converted

SPELLS_A_NUMBER = literals.text_sql(f"^ *{literals.NUMBER} *$")


def _to_number(term: Term, wanted: AttributeType) -> Term | None:
    if term.kind in TEXTS:
        number = f"""CASE WHEN {term.sql} COLLATE "C" ~ {SPELLS_A_NUMBER} THEN {term.sql} END"""
        term = Term(f"CAST({number} AS numeric)", NUMBER)
    if term.kind == Kind.BOOLEAN:
        term = Term(f"CAST(CAST({term.sql} AS integer) AS numeric)", INTEGER)
    if term.kind not in NUMBERS:
        return None
    sql = f"round({term.sql})" if wanted == INTEGER else term.sql
    return Term(sql, wanted, digits=term.digits + 1)


def _changed(term: Term, wanted: AttributeType) -> Term | None:
    """Cast a single value that has another type, or give None if rules have no such cast."""
    if wanted in (INTEGER, NUMBER):
        return _to_number(term, wanted)
    if wanted == TEXT and term.kind == Kind.CASELESS:  # Its capitals were not copied, so it goes on ignoring them.
        return term
    if wanted == TEXT and term.kind in (*TEXTS, *NUMBERS, Kind.UUID, Kind.BOOLEAN):
        return Term(f"CAST({term.sql} AS text)", TEXT)
    if wanted == BOOLEAN and term.kind == Kind.INTEGER:
        return Term(f"({term.sql} <> 0)", BOOLEAN)
    if term.kind in MOMENTS and wanted == TIME:
        return Term(f"mod({term.sql} - {day_of(term).sql}, {DAY})", TIME, digits=term.digits)
    if term.kind in MOMENTS and wanted.kind in MOMENTS and not wanted.is_array:
        return day_of(term) if wanted.kind == Kind.DATE else replace(term, type=wanted)
    return None


def cast(term: Term, wanted: AttributeType, zone: str) -> Term:
    if term.type in (None, wanted):
        return converted(term, wanted, zone)
    if term.type and term.type.is_array and wanted.is_array:
        for family in (TEXTS, NUMBERS):
            if term.type.kind in family and wanted.kind in family and wanted.kind != Kind.INTEGER:
                return term if term.type.kind == Kind.CASELESS else replace(term, type=wanted)
    changed = _changed(term, wanted)
    if changed is None:
        raise RuleError(f"{term.described}, which a rule cannot cast to {wanted}. Cast the column in catalog.query.")
    return changed
