"""This module reads a column of numbers, however they are punctuated."""

import re
from decimal import Decimal

import pandas as pd

from ease_pipeline.core.errors import UsageError

GROUPING = " \u00a0\u202f'\u2019"
# This maps the typographic minus and the full-width forms to ASCII.
PLAIN_SIGNS = {0x2212: "-"} | {0xFEE0 + ord(sign): sign for sign in "0123456789.,+-"}
CURRENCY = r"[$€£¥]"
LARGEST_BIGINT = str(2**63 - 1)
LARGE_EXPONENT = r"[eE]\+?(?:1[1-9]|[2-9]\d)$"  # A spreadsheet shows a number of twelve digits or more in this way.


def _group_signs(mark: str) -> str:
    """Give what may stand between thousands under that decimal mark, escaped for a regular expression."""
    return re.escape(GROUPING + ("," if mark == "." else "."))


def _pattern(mark: str) -> str:
    groups = _group_signs(mark)
    # The last form is the Indian one, as in 12,34,567.
    whole = rf"(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
    point = re.escape(mark)
    # A bare 1E5 is more likely a stock code than a number.
    scientific = rf"\d(?:{point}\d+)?[eE][-+]\d{{1,3}}|\d{point}\d+[eE]\d{{1,3}}"
    return rf"[-+]?(?:{whole}(?:{point}\d*)?|{point}\d+|{scientific})"


def _tidied(values: pd.Series) -> pd.Series:
    """Drop currency signs, and turn every way to write a negative number into a leading minus."""
    values = values.str.translate(PLAIN_SIGNS)
    values = values.str.replace(r"^\((.+)\)$", r"-\1", regex=True)
    values = values.str.replace(rf"^(-?){CURRENCY}\s?|\s?{CURRENCY}$", r"\1", regex=True)
    return values.str.replace(r"^(.+)-$", r"-\1", regex=True)


def possible_marks(values: pd.Series) -> set[str]:
    """Find the decimal marks under which every value is a number. A leading zero, as in 007, makes it text."""
    values = _tidied(values)
    return {mark for mark in ".," if values.str.fullmatch(_pattern(mark), flags=re.ASCII).all()}


def _choose_mark(values: pd.Series, name: str, marks: set[str], assumed: str | None) -> str:
    punctuated = values[values.str.contains("[.,]")]
    if len(marks) == 1 or punctuated.empty:
        return min(marks)
    if assumed is None:
        raise UsageError(
            f"In the column {name}, {punctuated.iloc[0]} could have a decimal mark or a thousands separator.\n"
            f"Pass --decimal . or --decimal , to name the decimal mark, or --text {name}."
        )
    return assumed


def as_numbers(values: pd.Series, name: str, marks: set[str], assumed: str | None) -> tuple[pd.Series, str]:
    """Return the values as Postgres reads them, and their type. 17850.0 counts as a whole number.

    Args:
        values: A column's distinct values.
        name: The column's name, for error messages.
        marks: What `possible_marks` found for them, which must not be empty.
        assumed: The decimal mark to take if both are possible. With None, such a column is refused.
    """
    values = _tidied(values)
    mark = _choose_mark(values, name, marks, assumed)
    values = values.str.replace(f"[{_group_signs(mark)}]|^\\+", "", regex=True).str.replace(mark, ".")
    rounded = values[values.str.contains(LARGE_EXPONENT)]
    if rounded.size and values.str.fullmatch(r"\d+").any():
        raise UsageError(
            f"In the column {name}, {rounded.iloc[0]} looks like an id that a spreadsheet has rounded.\n"
            f"Export it again as text, or pass --text {name} to keep it as it stands."
        )
    values = values.str.replace(r".+[eE][-+]?\d\d?$", lambda match: f"{Decimal(match[0]):f}", regex=True)
    whole = values.str.replace(r"\.0*$", "", regex=True).replace({"": "0", "-": "0"})
    digits = whole.str.lstrip("-").str.zfill(len(LARGEST_BIGINT))
    # Texts of one length compare as their numbers do.
    fits = digits.str.fullmatch(rf"\d{{{len(LARGEST_BIGINT)}}}") & (digits <= LARGEST_BIGINT)
    if fits.all():
        return whole, "bigint"
    has_fractions = whole.str.contains(".", regex=False).any()
    return values if has_fractions else whole, "numeric"
