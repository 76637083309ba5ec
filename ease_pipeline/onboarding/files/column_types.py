"""This module gives each column of text the type that all of its values have."""

import logging
import re
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ease_pipeline.core.errors import UsageError
from ease_pipeline.onboarding.files.dates import SPELLING, as_dates, from_serial_days
from ease_pipeline.onboarding.files.numbers import CURRENCY, as_numbers, possible_marks
from ease_pipeline.onboarding.files.options import FileOptions

log = logging.getLogger(__name__)

# In a column of text these stay as they are: NA is also Namibia.
NULL_WORDS = r"(?i)|n/?a|#n/a|nan|null|none|\\n|[-–—?]|#(value|div/0|ref|num)!"
UUID = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
CODE_NAME = re.compile(
    r"((?<!pa)id|code|sku|key|isbn|ean|zip|phone|version)$|(^|_)(no|nr|number|ref|user|customer|item|product|article)$"
)
AMOUNT_NAME = re.compile(
    r"price|amount|total|cost|revenue|qty|quantity|rating|score|weight|value|tax|discount|paid|fee"
)
KINDS = {"dates": SPELLING.pattern, "numbers": r"[-+(]?[$€£¥]?[\d.,]+[$€£¥)]?", "uuids": UUID, "booleans": "true|false"}
KEPT_AS_TEXT = r'^="(.*)"$'  # ="007" is how a spreadsheet is told to keep the zeros.
HAS_FRACTION = r"\.\d*[1-9]"
# A column of text nearly had a type if its odd cells are no more than this share of all, or this many.
ODD_SHARE = 0.05
ODD_SHARE_OF_DATES = 0.4
FEW_ODD_CELLS = 3
CELLS_SHOWN = 5


@dataclass(frozen=True)
class TypedColumn:
    """This is a column that is ready to be loaded.

    Attributes:
        name: Its name in the new table.
        type_name: Its Postgres type.
        values: Its cells, as text that Postgres reads as that type, or null.
    """

    name: str
    type_name: str
    values: pa.ChunkedArray


def _distinct(column: pa.ChunkedArray) -> pd.Series:
    """Give a column's distinct values without those that mean NULL, indexed by their spelling in the file."""
    spellings = pd.Series(pc.unique(column).to_pylist(), dtype=object)
    values = spellings.set_axis(spellings).str.strip()
    return values[~values.str.fullmatch(NULL_WORDS)]


def _report_odd_cells(name: str, column: pa.ChunkedArray) -> None:
    """Warn of a column of text that would have had a type but for a few cells."""
    counts = pc.value_counts(column)
    rows = pd.Series(counts.field("counts"), counts.field("values").to_pylist()).drop("", errors="ignore")
    for kind, pattern in KINDS.items():
        fits = rows.index.astype(str).str.lower().str.fullmatch(pattern)
        if not fits.any():
            continue
        odd = rows[~fits & ~rows.index.str.fullmatch(NULL_WORDS)]
        share = ODD_SHARE_OF_DATES if kind == "dates" else ODD_SHARE
        most = max(rows.sum() * share, FEW_ODD_CELLS)
        if 0 < odd.sum() <= most and odd.sum() < rows[fits].sum():
            shown = ", ".join(repr(cell[:40]) for cell in odd.index[:CELLS_SHOWN])
            log.warning(
                "The column %s is loaded as text, because %d cell(s) are no %s: %s.", name, odd.sum(), kind, shown
            )
            return


def _assumed_mark(marks: list[set[str]], options: FileOptions) -> str | None:
    """Choose the decimal mark for a column that reads either way: the flag's, or the one that other columns show."""
    shown = {min(possible) for possible in marks if len(possible) == 1}
    return options.decimal or (shown.pop() if len(shown) == 1 else None)


def _loss(values: pd.Series, numbers: pd.Series, name: str) -> str | None:
    """Say what would be lost if these cells became those numbers."""
    signs = values.str.extract(f"({CURRENCY})")[0].dropna().unique()
    if len(signs) > 1:
        return f"it mixes {' and '.join(signs)}"
    if AMOUNT_NAME.search(name) and not CODE_NAME.search(name):
        return None
    has_fraction = numbers.str.contains(HAS_FRACTION)
    if CODE_NAME.search(name):
        is_odd = has_fraction | values.str.contains(r"^[+(]|-$")
        if is_odd.any():
            return f"{values[is_odd].iloc[0]} looks like a code"
    shortest = numbers[has_fraction].str.rstrip("0")
    spellings = numbers[shortest.index].groupby(shortest).unique()
    merged = [cells for cells in spellings if len(cells) > 1]
    return f"{' and '.join(merged[0])} would become one number" if merged else None


def _convert(
    values: pd.Series, name: str, marks: set[str], assumed: str | None, options: FileOptions
) -> tuple[pd.Series, str] | None:
    """Return a column's distinct values as Postgres reads them, and their type. None leaves the column as text."""
    if values.empty or name in options.text:
        return None
    if options.decimal and marks and options.decimal not in marks:
        raise UsageError(
            f"The numbers in the column {name} do not fit --decimal {options.decimal}.\n"
            f"Drop that flag, or pass --text {name}."
        )
    if marks:
        numbers, type_name = as_numbers(values, name, marks, assumed)
        loss = None if name in options.numbers else _loss(values, numbers, name)
        if loss:
            log.warning("The column %s is loaded as text, because %s. --number %s overrides that.", name, loss, name)
            return None
        return from_serial_days(numbers, name) or (numbers, type_name)
    if values.str.lower().isin(["true", "false"]).all():
        return values, "boolean"
    if values.str.fullmatch(UUID).all():
        return values, "uuid"
    return as_dates(values, name, options.date_order)


def type_columns(table: pa.Table, separator: str, options: FileOptions) -> list[TypedColumn]:
    """Give each column of a table of text its type.

    Args:
        table: The file's cells, under their final names.
        separator: What divided the cells, which is a hint at the decimal mark.
        options: The flags of `ease load`.
    """
    columns = [pc.replace_substring_regex(column, KEPT_AS_TEXT, r"\1") for column in table.columns]
    distinct = [_distinct(column) for column in columns]
    marks = [possible_marks(values) for values in distinct]
    assumed = _assumed_mark(marks, options)
    typed = []
    for name, column, values, possible in zip(table.column_names, columns, distinct, marks, strict=True):
        # Between commas, 1.234 is a decimal by every convention.
        plain = "." if separator == "," and not values.str.contains(",").any() else None
        if converted := _convert(values, name, possible, assumed or plain, options):
            texts, type_name = converted
            spellings = pa.array(list(values.index), pa.large_string())
            cells = pa.array(list(texts), pa.large_string()).take(pc.index_in(column, spellings))
            typed.append(TypedColumn(name, type_name, cells))
            words = [word for word in pc.unique(column.filter(cells.is_null())).to_pylist() if word]
            if words:
                log.info("In the column %s, %s became NULL.", name, ", ".join(map(repr, words[:CELLS_SHOWN])))
        else:
            if name not in options.text:
                _report_odd_cells(name, column)
            typed.append(TypedColumn(name, "text", pc.if_else(pc.equal(column, ""), None, column)))
    return typed
