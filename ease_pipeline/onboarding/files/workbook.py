"""This module reads a sheet of a workbook as a table of text, with each cell as the sheet shows it."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from itertools import islice
from typing import Any

import pyarrow as pa

from ease_pipeline.core.errors import UsageError
from ease_pipeline.onboarding.files.layout import PADDING, QUOTED, table_of
from ease_pipeline.onboarding.files.options import FileOptions, require_limits

PADDED = re.compile(r"0(?:0|\\?[- ])*0")  # This is a number format such as 00000 or 000-0000.
HAS_FORMULA = re.compile(rb"<(\w+:)?f[ >]")
SAMPLE_ROWS = 200


def _padded(number: int, pattern: str) -> str:
    """Write a number's digits over a format's zeros, from the right. Any that are left over go in front."""
    digits = list(str(number).zfill(pattern.count("0")))
    shown = [digits.pop() if sign == "0" else sign for sign in reversed(pattern.replace("\\", ""))]
    return "".join([*digits, *reversed(shown)])


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    is_natural = type(value) in (int, float) and value >= 0 and value % 1 == 0
    if is_natural and PADDED.fullmatch(cell.number_format):
        return _padded(int(value), cell.number_format)
    text = "" if value is None else str(value)
    return text if text == text.strip(PADDING) else f"{QUOTED}{text}{QUOTED}"


def _open(raw: bytes, *, with_formulas: bool) -> Any:
    import openpyxl  # It is slow to import.

    book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=not with_formulas)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Programs often state a sheet's size wrongly.
    return book


def _holds_table(sheet: Any) -> bool:
    """Say whether several of a sheet's first rows have several cells."""
    filled_cells = [sum(map(bool, row)) for row in islice(sheet.values, SAMPLE_ROWS)]
    return sum(count > 1 for count in filled_cells) > 1


def _sheet_name(book: Any, options: FileOptions) -> str:
    filled = [sheet.title for sheet in book.worksheets if _holds_table(sheet)]
    only_one = filled[0] if len(filled) == 1 else ""
    name = options.sheet or only_one
    if name not in book.sheetnames:
        raise UsageError(
            f"The workbook's sheets that hold a table are: {', '.join(filled) or 'none'}.\nName one with --sheet."
        )
    return str(name)


def _require_results(raw: bytes, sheet: Any, options: FileOptions, *, is_uncalculated: bool) -> None:
    """Refuse a formula that has no stored result. A program that does not calculate stores none, or else 0."""
    with_formulas = _open(raw, with_formulas=True)[sheet.title]
    skipped = options.skip_rows or 0
    results = []
    for formula_row, result_row in zip(with_formulas.rows, sheet.rows, strict=True):
        for formula, result in zip(formula_row, result_row, strict=True):
            if formula.data_type == "f" and formula.row not in options.skip_lines and formula.row > skipped:
                results.append(result)
    missing = [result for result in results if result.value is None and result.data_type == "n"]
    if missing or (results and is_uncalculated and not any(result.value for result in results)):
        cell = (missing or results)[0]
        raise UsageError(
            f"The cell {cell.coordinate} is a formula whose result was never stored.\n"
            f"Save it again in a spreadsheet program. If that row is no data, pass --skip-line {cell.row}."
        )


def _merged_downwards(markup: bytes) -> Iterator[tuple[int, int, int]]:
    """Yield the column, the first row and the last row of each merged range. A sheet that is streamed lacks them."""
    from openpyxl.utils import range_boundaries

    for reference in re.findall(rb'<(?:\w+:)?mergeCell [^>]*ref="([A-Z]+\d+:[A-Z]+\d+)"', markup):
        column, first, _, last = range_boundaries(reference.decode())
        yield column - 1, first, last


def read_workbook(raw: bytes, options: FileOptions) -> pa.Table:
    try:
        archive = zipfile.ZipFile(io.BytesIO(raw))
        require_limits(size=sum(member.file_size for member in archive.infolist()))
        book = _open(raw, with_formulas=False)
        sheet = book[_sheet_name(book, options)]
        rows = dict[int, list[str]]()
        for line, cells in enumerate(sheet.rows, start=1):
            width = max((at + 1 for at, cell in enumerate(cells) if cell.value is not None), default=0)
            if width:
                require_limits(columns=width)
                rows[line] = list(map(_text, cells[:width]))
        markup = archive.read(sheet._worksheet_path)
        if HAS_FORMULA.search(markup):
            is_uncalculated = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
            _require_results(raw, sheet, options, is_uncalculated=is_uncalculated)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise UsageError(
            f"The file is a zip archive, or a damaged workbook ({error}).\nUnpack it, or save it again."
        ) from None
    width = max(map(len, rows.values()), default=0)
    rows = {line: cells + [""] * (width - len(cells)) for line, cells in rows.items()}
    for column, first, last in _merged_downwards(markup):
        if first not in rows or column >= width:
            continue
        for line in range(first + 1, last + 1):
            if line in rows:
                rows[line][column] = rows[first][column]
    kept = [(line, cells) for line, cells in rows.items() if line > (options.skip_rows or 0)]
    if options.skip_footer:
        kept = kept[: -options.skip_footer]
    return table_of(kept, options)
