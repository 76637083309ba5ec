"""This module reads JSON Lines and workbooks as tables of text."""

import io
import json
import re
import zipfile
from datetime import datetime, time
from itertools import islice

import pyarrow as pa

from ease_pipeline.core.errors import UsageError
from ease_pipeline.onboarding.files.layout import PADDING, QUOTED, table_of
from ease_pipeline.onboarding.files.options import FileOptions, require_limits

STARTS_AS_JSON = re.compile(rb'\s*\{\s*["}]')
LINES_AT_ONCE = 50_000


def _record(line: int, text: bytes) -> dict[str, str]:
    """Read one line's object. Numbers keep their spelling, and a list or an object stays JSON."""
    try:
        cells = json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
        cells = {
            k: v if isinstance(v, str) else "" if v is None else json.dumps(json.loads(text)[k], ensure_ascii=False)
            for k, v in cells.items()
        }
        if b"\\u" in text and b"\0" in "".join([*cells, *cells.values()]).encode():
            raise ValueError("it holds a NUL")
    except (ValueError, AttributeError, RecursionError) as error:
        raise UsageError(
            f"Line {line} is no JSON object that Postgres can hold ({error}).\n"
            f"Give each line one, or pass --skip-line {line}."
        ) from None
    return dict(cells)


def read_json_lines(content: bytes, options: FileOptions) -> pa.Table:
    lines, pieces, names = enumerate(io.BytesIO(content), start=1), [], dict[str, None]()
    while batch := list(islice(lines, LINES_AT_ONCE)):
        records = [_record(line, text) for line, text in batch if text.strip() and line not in options.skip_lines]
        names |= {name: None for record in records for name in record}
        require_limits(columns=len(names))
        pieces.append(pa.Table.from_pylist(records, pa.schema(dict.fromkeys(names, pa.large_string()))))
    table = pa.concat_tables(pieces, promote_options="default")
    return pa.table([column.fill_null("") for column in table.columns], table.column_names)


def _cell(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    text = "" if value is None else str(value)
    return text if text == text.strip(PADDING) else f"{QUOTED}{text}{QUOTED}"


def read_workbook(raw: bytes, options: FileOptions) -> pa.Table:
    import openpyxl  # slow to import

    try:
        require_limits(size=sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(raw)).infolist()))
        book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Programs often state a sheet's size wrongly.
        filled = [
            sheet.title
            for sheet in book.worksheets
            if sum(sum(map(bool, row)) > 1 for row in islice(sheet.values, 200)) > 1
        ]
        if (name := options.sheet or "".join(filled[:1] * (len(filled) == 1))) not in book.sheetnames:
            raise UsageError(
                f"The workbook's sheets that hold a table are: {', '.join(filled) or 'none'}.\nName one with --sheet."
            )
        rows = []
        for line, values in enumerate(book[name].values, start=1):
            if cells := list(
                map(_cell, values[: max((at + 1 for at, value in enumerate(values) if value is not None), default=0)])
            ):
                require_limits(columns=len(cells))
                if line > (options.skip_rows or 0):
                    rows.append((line, cells))
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise UsageError(
            f"The file is a zip archive, or a damaged workbook ({error}).\nUnpack it, or save it again."
        ) from None
    width, rows = (
        max((len(cells) for _, cells in rows), default=0),
        rows[: -options.skip_footer if options.skip_footer else None],
    )
    return table_of(((line, cells + [""] * (width - len(cells))) for line, cells in rows), options)
