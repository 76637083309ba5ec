"""Each flag of `ease load` settles something that a file can leave open. The limits on a file stand here too."""

from dataclasses import dataclass, field
from typing import Literal

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.sizes import format_bytes

LARGEST_FILE = 4 * 2**30  # in bytes, once it is unpacked
LARGEST_CELL = 16 * 2**20
MOST_COLUMNS = 1600  # This is Postgres's limit.


@dataclass(frozen=True)
class FileOptions:
    """These are the flags of `ease load`. Where one is None, the file's content decides.

    Attributes:
        separator: What divides the cells. It may be named, as "tab" or "space".
        encoding: Python's name for the text's encoding.
        header: Whether the first row holds the names.
        columns: A name for each column, in place of the header's.
        skip_rows: How many lines to leave out at the top.
        skip_footer: How many to leave out at the bottom.
        decimal: The decimal mark.
        date_order: The order of day, month and year.
        text: The columns to keep as text.
        quotes: Whether quotes enclose cells, or are only text.
        backslashes: Whether a backslash escapes the quote or the separator after it.
        skip_lines: The numbers of single lines to leave out, from 1.
        sheet: The name of a workbook's sheet.
        numbers: The columns to load as numbers even if that loses something, such as a currency sign.
    """

    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    columns: list[str] = field(default_factory=list)
    skip_rows: int | None = None
    skip_footer: int | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    text: list[str] = field(default_factory=list)
    quotes: bool | None = None
    backslashes: bool | None = None
    skip_lines: list[int] = field(default_factory=list)
    sheet: str | None = None
    numbers: list[str] = field(default_factory=list)


def require_limits(*, size: int = 0, columns: int = 0) -> None:
    """Refuse a file that has too many bytes, or too many columns."""
    if size > LARGEST_FILE:
        raise UsageError(
            f"Unpacked, the file takes over {format_bytes(LARGEST_FILE)}.\nSplit it, or use psql's \\copy."
        )
    if columns > MOST_COLUMNS:
        raise UsageError(
            f"The file has over {MOST_COLUMNS:,} columns, as no table can.\nExport only those that you need."
        )
