"""This module turns delimited text into rows of cells."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.sizes import format_bytes
from ease_pipeline.onboarding.files.layout import LOOKS_LIKE_DATA, PADDING, QUOTED, Row, table_of
from ease_pipeline.onboarding.files.options import LARGEST_CELL, FileOptions

log = logging.getLogger(__name__)

SEPARATORS = ("\t", "::", ";", "|", ",")
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
STAND_IN = "\x1f"  # This replaces a separator of several characters, which no reader takes.
SAMPLE_BYTES, SAMPLE_ROWS = 1 << 18, 500


def _choose_separator(content: bytes) -> str:
    """Choose the separator that gives most rows the same width."""
    sample, fits = content[:SAMPLE_BYTES].decode(errors="ignore"), {}
    for candidate in SEPARATORS:
        rows = csv.reader(
            io.StringIO(sample.replace(candidate, STAND_IN), ""), delimiter=STAND_IN, skipinitialspace=True
        )
        widths = Counter(len(cells) for cells in islice(rows, SAMPLE_ROWS) if any(cells))
        most = max((count for width, count in widths.items() if width > 1), default=0)
        fits[candidate] = (most * 3 > widths.total(), most, most / max(widths.total(), 1))
    best, rival = sorted(fits, key=fits.__getitem__, reverse=True)[:2]
    if not fits[best][0]:
        raise UsageError(
            "No comma, semicolon, tab or bar divides the rows into columns.\nName the separator with --separator."
        )
    has_decimal_commas = (best, rival) == (";", ",") and not re.search(r"\D,|,\D", sample)
    if fits[best] == fits[rival] and best not in ("\t", "::") and not has_decimal_commas:
        raise UsageError(
            f"Both {best!r} and {rival!r} divide line 1 and the others evenly.\nName one with --separator."
        )
    return best


def _holds_rows(cells: list[str], separator: str) -> bool:
    """Say whether the lines of one quoted row would be rows of their own, were the quotes only text."""
    first, *others = (line.split(separator) for line in separator.join(cells).splitlines() if line)
    typed = [at for at, cell in enumerate(cells) if LOOKS_LIKE_DATA.fullmatch(cell.strip(QUOTED))]
    alike = [
        len(row) == len(cells) and all(LOOKS_LIKE_DATA.fullmatch(row[at].strip(QUOTED)) for at in typed)
        for row in others
    ]
    return len(first) == len(cells) and sum(alike) * 2 >= max(len(alike), 1)


def _rows(content: bytes, separator: str, first: int, options: FileOptions, backslashes: bool) -> Iterator[Row]:
    mark = re.escape(separator.encode())
    if backslashes:  # The reader would drop a backslash before any other character.
        content = re.sub(rb'(\\[\\"\n' + mark + rb"])|(\\)", rb"\1\2\2", content)
    padding = b"[" + PADDING.encode() + b"]"
    if (
        options.quotes is not False
        and separator != " "
        and re.search(b'"(?:%b|(?<=%b"))' % (padding, padding), content)
    ):
        inside = rb'(?:[^"\\]++|\\.|"")*+' if backslashes else rb'(?:[^"]++|"")*+'
        quoted = rb'"(?<![^ \r\n' + mark + rb']")(' + inside + rb')" *(?=[\r\n' + mark + rb"]|\Z)"
        content = re.sub(quoted, rb'"\0\1\0"', content, flags=re.DOTALL)
    reader = csv.reader(
        io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if options.quotes is False else csv.QUOTE_MINIMAL,
        escapechar="\\" if backslashes else None,
        skipinitialspace=separator != " " and b' "' in content,
        strict=True,
    )
    line, choice = first, "If quotes are only text in this file, pass --no-quotes."
    try:
        for cells in reader:
            if first + reader.line_num > line + 1 and options.quotes is None and _holds_rows(cells, separator):
                raise UsageError(
                    f"Line {line} opens a quote that ends on line {first + reader.line_num - 1}, and those lines look "
                    f"like rows.\n{choice} If they are one cell, pass --quotes."
                )
            yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        fault = "a quote that is never closed, or text after a closing one"
        fault = f"a cell of over {format_bytes(LARGEST_CELL)}" if "limit" in str(error) else fault
        raise UsageError(
            f"Line {line} has {fault}.\nCorrect it. {choice} If \\ escapes them, pass --backslashes."
        ) from None


def read_delimited(content: bytes, options: FileOptions) -> tuple[pa.Table, str]:
    """Return every cell as text, and the separator."""
    csv.field_size_limit(LARGEST_CELL)
    separator, skipped = SEPARATOR_NAMES.get(options.separator or "", options.separator), options.skip_rows or 0
    if ending := re.search(rb"\r*\n|\r", content):
        content = content.replace(ending[0], b"\n")
    content = content.split(b"\n", skipped)[-1]
    if options.skip_footer:
        content = content.rstrip().rsplit(b"\n", options.skip_footer)[0]
    if declared := re.match(rb'"?sep=(.)"?[,;\t]*\n', content):  # as Excel writes it
        separator, content, skipped = separator or declared[1].decode(), content[declared.end() :], skipped + 1
    if not content or content.isspace():
        raise UsageError("The file has no rows.\nCheck that it is the right one.")
    separator = mark = separator or _choose_separator(content)
    if len(separator.encode()) > 1:
        content, mark = content.replace(separator.encode(), STAND_IN.encode()), STAND_IN

    def read(backslashes: bool) -> pa.Table:
        return table_of(_rows(content, mark, skipped + 1, options, backslashes), options)

    try:
        table = read(bool(options.backslashes))
    except UsageError as refusal:
        if options.backslashes is not None or not re.search(rb'\\["' + re.escape(mark.encode()) + b"]", content):
            raise
        try:
            table = read(backslashes=True)
        except UsageError:
            raise refusal from None
        log.warning(
            "The file fits only if a backslash escapes the quote or separator after it, so it is read that way."
        )
    if mark != separator:
        table = pa.table(
            [pc.replace_substring(column, mark, separator) for column in table.columns], table.column_names
        )
    return table, separator
