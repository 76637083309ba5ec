"""Each flag of `ease load` settles something that a file can leave open. The limits on a file stand here too."""

from dataclasses import dataclass, field
from typing import Literal

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.sizes import format_bytes

LARGEST_FILE, LARGEST_CELL, MOST_COLUMNS = 4 * 2**30, 16 * 2**20, 1600


@dataclass(frozen=True)
class FileOptions:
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


def require_limits(size: int = 0, columns: int = 0) -> None:
    if size > LARGEST_FILE:
        raise UsageError(
            f"Unpacked, the file takes over {format_bytes(LARGEST_FILE)}.\nSplit it, or use psql's \\copy."
        )
    if columns > MOST_COLUMNS:
        raise UsageError(
            f"The file has over {MOST_COLUMNS:,} columns, as no table can.\nExport only those that you need."
        )
