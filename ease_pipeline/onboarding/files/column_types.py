"""Giving each column of text the type that all of its values have."""

import logging
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ease_pipeline.core.errors import UsageError
from ease_pipeline.onboarding.files.dates import as_dates, from_serial_days
from ease_pipeline.onboarding.files.numbers import as_numbers, possible_marks
from ease_pipeline.onboarding.files.options import FileOptions

log = logging.getLogger(__name__)

# In a column of text these stay as they are: NA is also Namibia.
NULL_WORDS = [
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "none",
    "\\n",
    "-",
    "–",
    "—",
    "?",
    "#value!",
    "#div/0!",
    "#ref!",
    "#num!",
]
UUID = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"


@dataclass(frozen=True)
class TypedColumn:
    name: str
    type_name: str
    values: pa.ChunkedArray


def _distinct(column: pa.ChunkedArray) -> pd.Series:
    """Indexed by the spelling in the file."""
    spellings = pd.Series(pc.unique(column).to_pylist(), dtype=object)
    values = spellings.set_axis(spellings)
    return values[~values.str.lower().isin([*NULL_WORDS, ""])]


def _assumed_mark(marks: list[set[str]], options: FileOptions) -> str | None:
    """For a column that reads either way: the flag, or what the other columns show."""
    shown = {mark for possible in marks if len(possible) == 1 for mark in possible}
    return options.decimal or (shown.pop() if len(shown) == 1 else None)


def _convert(
    values: pd.Series, name: str, marks: set[str], assumed: str | None, options: FileOptions
) -> tuple[pd.Series, str] | None:
    if values.empty or name in options.text:
        return None
    if options.decimal and marks and options.decimal not in marks:
        raise UsageError(
            f"The numbers in the column {name} do not fit --decimal {options.decimal}.\n"
            f"Drop that flag, or pass --text {name}."
        )
    if marks:
        numbers = as_numbers(values, name, marks, assumed)
        return from_serial_days(numbers[0], name) or numbers
    if values.str.lower().isin(["true", "false"]).all():
        return values, "boolean"
    if values.str.fullmatch(UUID).all():
        return values, "uuid"
    strays = values[~values.str.fullmatch(r"[-+]?[\d.,]+")]
    if 0 < len(strays) <= max(len(values) // 50, len(values) > 3):
        log.warning("The column %s is loaded as text, because %r is no number among numbers.", name, strays.iloc[0])
    return as_dates(values, name, options.date_order)


def type_columns(table: pa.Table, separator: str, options: FileOptions) -> list[TypedColumn]:
    # ="007" is how a spreadsheet is told to keep the zeros.
    columns = [pc.replace_substring_regex(column, r'^="(.*)"$', r"\1") for column in table.columns]
    distinct = [_distinct(column) for column in columns]
    marks = [possible_marks(values) for values in distinct]
    assumed, typed = _assumed_mark(marks, options), []
    for name, column, values, possible in zip(table.column_names, columns, distinct, marks, strict=True):
        # Between commas, 1.234 is a decimal by every convention.
        plain = "." if separator == "," and not values.str.contains(",").any() else None
        if converted := _convert(values, name, possible, assumed or plain, options):
            spellings, new = (pa.array(list(each), pa.large_string()) for each in (values.index, converted[0]))
            typed.append(TypedColumn(name, converted[1], new.take(pc.index_in(column, spellings))))
        else:
            typed.append(TypedColumn(name, "text", pc.if_else(pc.equal(column, ""), None, column)))
    return typed
