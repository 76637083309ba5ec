"""Finding the table in a text file: its separator, where it starts, and whether it has a header."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Callable
from functools import reduce
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from ease_pipeline.core.errors import UsageError
from ease_pipeline.onboarding.files.options import FileOptions

log = logging.getLogger(__name__)

SEPARATORS = (",", ";", "\t", "|")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
OPEN_QUOTE = "A cell opens a quote that is never closed, so it swallows the rows after it.\nClose or remove that quote."
SAMPLE_BYTES = 1 << 18
SAMPLE_ROWS = 500
LOOKS_LIKE_DATA = re.compile(
    r"[-+(]?[\d\W]*\d[\d\W]*|\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}.*|[0-9a-f-]{32,36}", re.IGNORECASE
)


def _sample(content: bytes, separator: str) -> list[tuple[int, list[str]]]:
    """The first rows that hold anything, each with the number of lines before it."""
    reader = csv.reader(io.StringIO(content[:SAMPLE_BYTES].decode(errors="ignore")), delimiter=separator)
    rows, lines = [], 0
    try:
        for cells in islice(reader, SAMPLE_ROWS):
            if any(cell.strip() for cell in cells):
                rows.append((lines, [cell.strip() for cell in cells]))
            lines = reader.line_num
    except csv.Error:
        pass  # a wrong separator can leave a quote open for longer than the reader allows
    return rows


def _usual_width(rows: list[tuple[int, list[str]]]) -> tuple[int, int]:
    """How many rows have the most common width above 1, and that width."""
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _choose_separator(content: bytes) -> str:
    # Of two that fit every row, the rarer character is the separator: commas are then decimal commas.
    fits = {each: (_usual_width(_sample(content, each))[0], each != ",") for each in SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    if fits[best][0] <= len(_sample(content, best)) / 3:
        raise UsageError(
            "No comma, semicolon, tab or bar divides the rows into columns.\nName the separator with --separator."
        )
    return best


def _is_filled(cells: list[str], usual: int) -> bool:
    return sum(map(bool, cells)) > usual / 2


def _first_row(rows: list[tuple[int, list[str]]], width: int) -> int:
    """Titles are narrower than the table, or mostly empty cells where a spreadsheet has padded them."""
    used = sum(any(cells[at] for _, cells in rows if len(cells) == width) for at in range(width))
    for number, (_, cells) in enumerate(rows):
        is_comment = cells[0].startswith("#") and len(cells) != width
        is_data = sum(bool(LOOKS_LIKE_DATA.fullmatch(cell)) for cell in cells) > 1
        if (
            not is_comment
            and (_is_filled(cells, used) or is_data)
            and (len(cells) == width or is_data or len(cells) > width * 0.7)
        ):
            return number
    return 0


def _has_header(first: list[str], rest: list[list[str]]) -> bool:
    if any(LOOKS_LIKE_DATA.fullmatch(cell) for cell in first):
        return False
    columns = list(zip(*(cells for cells in rest if len(cells) == len(first) and cells != first), strict=True))
    if any(name and any(map(LOOKS_LIKE_DATA.fullmatch, column)) for name, column in zip(first, columns, strict=False)):
        return True
    if any(name and name in column for name, column in zip(first, columns, strict=False)):
        return False
    if any(
        re.search(r"(?i)^(user|item|customer|product|name|title|sku|id)s?([_ ]?(id|name))?$", name) for name in first
    ):
        return True
    raise UsageError(f"The first row, {', '.join(first)}, could be a header or data.\nPass --header or --no-header.")


def _parse(content: bytes, separator: str, width: int, lines_before: int) -> pa.Table:
    wrong: list[tuple[int, str]] = []

    def on_wrong_width(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(separator + " \t\xa0") and not row.text.startswith("#"):
            wrong.append((row.actual_columns, row.text))
            return "error"
        return "skip"

    names = [str(number) for number in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(content + separator.join(['""'] * width).encode()),  # an open quote swallows this row
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_wrong_width),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        if not wrong or "\n" in wrong[0][1]:
            raise UsageError(OPEN_QUOTE) from None
        cells, text = wrong[0]
        line = lines_before + (b"\n" + content + b"\n").partition(f"\n{text}\n".encode())[0].count(b"\n") + 1
        raise UsageError(
            f"Line {line} has {cells} fields, and the table has {width}: {text[:120]!r}\n"
            "Correct it, or pass --skip-rows or --skip-footer if it is no part of the table, or --separator."
        ) from None
    if not len(table) or any(column[-1].as_py() for column in table.columns):
        raise UsageError(OPEN_QUOTE)
    return table


def _each_row(table: pa.Table, test: Callable[[int, pa.ChunkedArray], pa.ChunkedArray]) -> pa.ChunkedArray:
    return reduce(pc.and_, (test(at, column) for at, column in enumerate(table.columns)))


def _refuse_footer(table: pa.Table) -> None:
    last = [column[-1].as_py() for column in table.columns] if len(table) else []
    label = next(filter(None, last), "")
    if re.match(r"(?i)(grand |sub)?totals?\b|sum\b|summe\b|gesamt", label) and "" in last:
        raise UsageError(f"The last row, {label!r}, looks like a total.\nPass --skip-footer 1 to leave it out.")


def read_delimited(content: bytes, options: FileOptions) -> tuple[pa.Table, str]:
    """Every cell as trimmed text, and the separator. Columns without a header have empty names."""
    separator, lines_before = SEPARATOR_NAMES.get(options.separator or "", options.separator), options.skip_rows or 0
    content = content.split(b"\n", lines_before)[-1]
    if options.skip_footer:
        content = content.rstrip().rsplit(b"\n", options.skip_footer)[0]
    if declared := re.match(rb'"?sep=(.)"?[,;\t]*\n', content):  # as Excel writes it
        separator, content, lines_before = (
            separator or declared[1].decode(),
            content[declared.end() :],
            lines_before + 1,
        )
    if not content.strip():
        raise UsageError("The file has no rows.\nCheck that it is the right one.")
    separator = separator or _choose_separator(content)
    if len(separator.encode()) > 1:  # such as "::", which no reader takes
        content, separator = content.replace(separator.encode(), b"\x1f"), "\x1f"
    content = (
        re.sub(b"(?<=" + re.escape(separator.encode()) + b') +(?=")', b"", content) if separator != " " else content
    )
    rows = _sample(content, separator)
    if not rows:
        raise UsageError("The file has no rows.\nCheck that it is the right one.")
    width = _usual_width(rows)[1]
    start = 0 if options.skip_rows is not None else _first_row(rows, width)
    if start:
        log.info("Skipped %d title row(s), from %r on. --skip-rows overrides that.", start, rows[0][1][0][:60])
    skipped, first = rows[start]
    has_header = (
        _has_header(first, [cells for _, cells in rows[start + 1 :]]) if options.header is None else options.header
    )
    names = [*first, *[""] * width][:width] if has_header else [""] * width
    if has_header and any(first[width:]):
        raise UsageError(
            f"The header has {len(first)} fields, and most rows have {width}.\nCorrect it, or pass --separator."
        )
    if has_header:
        skipped = rows[start + 1][0] if start + 1 < len(rows) else content.count(b"\n") + 1
    body = (content + b"\n").split(b"\n", skipped)[-1]
    if not body.strip():
        raise UsageError("The file has a header, but no rows.\nCheck that it is the right one.")
    table = _parse(body, separator, width, lines_before + skipped)
    table = pa.table([pc.utf8_trim(column, " \t\xa0\u200b\ufeff") for column in table.columns], table.column_names)
    is_empty = _each_row(table, lambda _, column: pc.equal(column, ""))
    repeats_header = _each_row(table, lambda at, column: pc.equal(column, names[at]))
    table = table.filter(pc.invert(pc.or_(is_empty, repeats_header)))
    _refuse_footer(table)
    used = [at for at, name in enumerate(names) if name or pc.any(pc.not_equal(table[at], "")).as_py()]
    return table.select(used).rename_columns([names[at] for at in used]), separator
