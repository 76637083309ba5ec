"""This module turns delimited text into rows of cells."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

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
SAMPLE_BYTES = 256 * 2**10
SAMPLE_ROWS = 500
DECLARED_SEPARATOR = re.compile(rb'"?sep=(.)"?[,;\t]*\n')  # Excel writes and obeys such a first line.


class _Fit(NamedTuple):
    """This says how well a separator divides some rows. The larger tuple is the better fit.

    Attributes:
        is_usable: Whether over a third of the rows have the commonest width of two or more cells.
        rows: How many have that width.
        share: Their share of all rows.
    """

    is_usable: bool
    rows: int
    share: float


def _fit(sample: str, separator: str) -> _Fit:
    text = io.StringIO(sample.replace(separator, STAND_IN), newline="")
    rows = csv.reader(text, delimiter=STAND_IN, skipinitialspace=True)
    widths = Counter(len(cells) for cells in islice(rows, SAMPLE_ROWS) if any(cells))
    most = max((count for width, count in widths.items() if width > 1), default=0)
    return _Fit(is_usable=most * 3 > widths.total(), rows=most, share=most / max(widths.total(), 1))


def _choose_separator(content: bytes) -> str:
    """Choose the separator that gives most rows the same width."""
    sample = content[:SAMPLE_BYTES].decode(errors="ignore")
    fits = {candidate: _fit(sample, candidate) for candidate in SEPARATORS}
    best, rival = sorted(fits, key=fits.__getitem__, reverse=True)[:2]
    if not fits[best].is_usable:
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


def _has_padding_at_quotes(content: bytes) -> bool:
    padding = b"[" + PADDING.encode() + b"]"
    return bool(re.search(b'"(?:%b|(?<=%b"))' % (padding, padding), content))


def _mark_quoted_cells(content: bytes, mark: bytes, *, backslashes: bool) -> bytes:
    """Put QUOTED at both ends of each quoted cell, since the reader does not tell which cells had quotes.

    `mark` is the separator, escaped for a regular expression.
    """
    opening = rb'"(?<![^ \r\n' + mark + rb']")'
    inside = rb'(?:[^"\\]++|\\.|"")*+' if backslashes else rb'(?:[^"]++|"")*+'
    closing = rb'" *(?=[\r\n' + mark + rb"]|\Z)"
    return re.sub(opening + b"(" + inside + b")" + closing, rb'"\0\1\0"', content, flags=re.DOTALL)


def _rows(content: bytes, separator: str, first: int, options: FileOptions, *, backslashes: bool) -> Iterator[Row]:
    """Yield each row with the number of its line in the file, where the content starts on line `first`."""
    mark = re.escape(separator.encode())
    if backslashes:
        # A backslash that escapes nothing is doubled, since the reader would drop it.
        content = re.sub(rb'(\\[\\"\n' + mark + rb"])|(\\)", rb"\1\2\2", content)
    if options.quotes is not False and separator != " " and _has_padding_at_quotes(content):
        content = _mark_quoted_cells(content, mark, backslashes=backslashes)
    reader = csv.reader(
        io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if options.quotes is False else csv.QUOTE_MINIMAL,
        escapechar="\\" if backslashes else None,
        skipinitialspace=separator != " " and b' "' in content,
        strict=True,
    )
    line = first
    choice = "If quotes are only text in this file, pass --no-quotes."
    try:
        for cells in reader:
            last_line = first + reader.line_num - 1
            if last_line > line and options.quotes is None and _holds_rows(cells, separator):
                raise UsageError(
                    f"Line {line} opens a quote that ends on line {last_line}, and those lines look "
                    f"like rows.\n{choice} If they are one cell, pass --quotes."
                )
            yield line, cells
            line = last_line + 1
    except csv.Error as error:
        if "limit" in str(error):
            fault = f"a cell of over {format_bytes(LARGEST_CELL)}"
        else:
            fault = "a quote that is never closed, or text after a closing one"
        raise UsageError(
            f"Line {line} has {fault}.\nCorrect it. {choice} If \\ escapes them, pass --backslashes."
        ) from None


def read_delimited(content: bytes, options: FileOptions) -> tuple[pa.Table, str]:
    """Return every cell as text, and the separator."""
    csv.field_size_limit(LARGEST_CELL)
    separator = SEPARATOR_NAMES.get(options.separator or "", options.separator)
    skipped = options.skip_rows or 0
    if ending := re.search(rb"\r*\n|\r", content):
        content = content.replace(ending[0], b"\n")
    content = content.split(b"\n", skipped)[-1]
    if options.skip_footer:
        content = content.rstrip().rsplit(b"\n", options.skip_footer)[0]
    if declared := DECLARED_SEPARATOR.match(content):
        separator = separator or declared[1].decode()
        content = content[declared.end() :]
        skipped += 1
    if not content or content.isspace():
        raise UsageError("The file has no rows.\nCheck that it is the right one.")
    separator = separator or _choose_separator(content)
    mark = separator
    if len(separator.encode()) > 1:
        content = content.replace(separator.encode(), STAND_IN.encode())
        mark = STAND_IN

    def read(*, backslashes: bool) -> pa.Table:
        return table_of(_rows(content, mark, skipped + 1, options, backslashes=backslashes), options)

    try:
        table = read(backslashes=bool(options.backslashes))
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
