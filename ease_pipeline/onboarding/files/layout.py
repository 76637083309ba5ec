"""This module finds the table among a file's rows: where it starts and ends, and whether it has a header."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from ease_pipeline.core.errors import UsageError
from ease_pipeline.onboarding.files.options import FileOptions, require_limits

log = logging.getLogger(__name__)

Row: TypeAlias = tuple[int, list[str]]  # its line, and its cells
QUOTED = "\0"  # This marks both ends of a cell whose outer spaces are its own.
PADDING = " \t\xa0\u200b\ufeff"
SAMPLE_ROWS = 500
SAMPLED_CHARACTERS = 200  # of each cell
CELLS_AT_ONCE = 200_000
LEAST_WIDTH = 0.7  # A row with no more than this share of the table's cells may be a title.
LOOKS_LIKE_DATA = re.compile(r"(?i)(?=\W*\d)[\d\W]+|\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}.*|[0-9a-f-]{32,36}")
COLUMN_NAME = re.compile(r"(?i)(user|item|customer|product|name|title|sku|id)s?([_ ]?(id|name))?")
TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|summe|gesamt\w*)\b(\W*(\d.*)?| (sales|amount|rows|count)\b.*)")


def _data_cells(cells: list[str]) -> int:
    return sum(bool(LOOKS_LIKE_DATA.fullmatch(cell)) for cell in cells)


def _first_row(rows: list[list[str]], width: int) -> int:
    """Skip the titles, which are narrower than the table, or mostly empty cells where a spreadsheet has padded them."""
    whole_rows = [cells for cells in rows if len(cells) == width]
    used_columns = sum(any(column) for column in zip(*whole_rows, strict=True))
    for number, cells in enumerate(rows):
        is_data = _data_cells(cells) > 1
        is_filled = sum(map(bool, cells)) > used_columns / 2 and len(cells) > width * LEAST_WIDTH
        is_comment = len(cells) != width and cells[0].startswith("#")
        if (is_filled or is_data) and not is_comment:
            return number
    return 0


def _has_header(line: int, first: list[str], rest: list[list[str]]) -> bool:
    """Say whether the first row is a header, and refuse to guess where nothing shows that."""
    alike = [cells for cells in rest if len(cells) == len(first) and cells != first]
    columns = list(zip(*alike, strict=True))
    named = [(name, column) for name, column in zip(first, columns, strict=False) if name]
    if not _data_cells(first) and any(_data_cells(list(column)) for _, column in named):
        return True
    if any(map(COLUMN_NAME.fullmatch, first)):
        return True
    if _data_cells(first) or any(name in column for name, column in named):
        return False
    raise UsageError(
        f"Line {line}, {', '.join(first)[:120]}, could be a header or data.\nPass --header or --no-header."
    )


def _refuse_units(line: int, cells: list[str], rest: list[list[str]]) -> None:
    """Refuse a row below the header that has words where all later rows have numbers."""
    numeric = [at for at in range(len(cells)) if all(_data_cells(row[at : at + 1]) for row in rest)]
    if len(rest) > 2 and len(numeric) > 1 and not _data_cells(cells) and any(cells[at] for at in numeric):
        raise UsageError(
            f"Line {line}, {','.join(cells)[:120]}, looks like units or a second header.\n"
            f"Pass --skip-line {line} to leave it out, or --header to keep it."
        )


def _fitting(rows: Iterable[Row], width: int, header: list[str]) -> Iterator[list[str]]:
    """Yield the cells of the rows that have the table's width. Leave out comments and headers, and refuse the rest."""
    for line, cells in rows:
        if len(cells) == width and cells != header:
            yield cells
        elif cells == header or (len(cells) == 1 and cells[0].startswith("# ")):
            log.warning("Left out line %d, which is a comment or the header again: %r", line, ",".join(cells)[:60])
        else:
            shown = ",".join(cells)[:120].replace(QUOTED, "")
            raise UsageError(
                f"Line {line} has {len(cells)} fields, and the table has {width}: {shown!r}\n"
                f"Correct it, or pass --separator. If it is no row, pass --skip-line {line} or --skip-footer."
            )


def _columns(rows: Iterator[list[str]], names: list[str]) -> list[pa.ChunkedArray]:
    pieces: list[list[pa.Array]] = [[] for _ in names]
    padded = set[str]()
    while batch := list(islice(rows, CELLS_AT_ONCE // len(names) + 1)):
        for at, cells in enumerate(zip(*batch, strict=True)):
            whole = pa.array(cells, pa.large_string())
            trimmed = pc.utf8_trim(whole, PADDING)
            if not trimmed.equals(whole):
                padded.add(names[at] or f"column {at + 1}")
            pieces[at].append(pc.replace_substring(trimmed, QUOTED, ""))
    if padded:
        log.info("Spaces around cells without quotes were dropped in: %s.", ", ".join(sorted(padded)))
    return [pa.chunked_array(chunks, pa.large_string()) for chunks in pieces]


def _refuse_total(columns: list[pa.ChunkedArray]) -> None:
    last = [cell for column in columns for cell in column[-1:].to_pylist()]
    label = next((cell for cell in last if cell), "")
    if "" in last and TOTAL.fullmatch(label):
        raise UsageError(
            f"The last row, {label!r}, looks like a total.\nPass --skip-footer 1 to leave it out, or 0 to keep it."
        )


def table_of(rows: Iterable[Row], options: FileOptions) -> pa.Table:
    """Make a table of the rows, leaving out those that hold nothing. Columns without a header have empty names."""
    filled = (
        (line, cells)
        for line, cells in rows
        if "".join(cells).strip(PADDING + QUOTED) and line not in options.skip_lines
    )
    head = list(islice(filled, SAMPLE_ROWS))
    if not head:
        raise UsageError("The file has no rows.\nCheck that it is the right one.")
    widths = Counter(len(cells) for _, cells in head if len(cells) > 1)
    width = max(widths, key=lambda count: (widths[count], count), default=1)
    require_limits(columns=width)
    sample = [[cell.strip(PADDING + QUOTED)[:SAMPLED_CHARACTERS] for cell in cells] for _, cells in head]
    start = _first_row(sample, width) if options.skip_rows is None else 0
    if start:
        log.warning(
            "Left out %d title row(s), from %r on. --skip-rows overrides that.", start, ",".join(sample[0])[:60]
        )
    line, header = head[start]
    names = [""] * width
    has_header = _has_header(line, sample[start], sample[start + 1 :]) if options.header is None else options.header
    if has_header:
        if any(sample[start][width:]):
            raise UsageError(
                f"The header has {len(header)} fields, and line {head[start + 1][0]} and most others have {width}.\n"
                "Correct that, or pass --separator."
            )
        names = [*sample[start], *names][:width]
        start += 1
        if start == len(head):
            raise UsageError("The file has a header, but no rows.\nCheck that it is the right one.")
        line, cells = head[start]
        if options.header is None and cells != header:
            _refuse_units(line, sample[start], sample[start + 1 :])
    columns = _columns(_fitting(chain(head[start:], filled), width, header if has_header else []), names)
    if options.skip_footer is None:
        _refuse_total(columns)
    used = [at for at, name in enumerate(names) if name or pc.any(pc.not_equal(columns[at], "")).as_py()]
    return pa.table([columns[at] for at in used], [names[at] for at in used])
