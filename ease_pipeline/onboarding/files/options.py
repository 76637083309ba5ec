"""The flags of `ease load`. Each settles something that a file can leave open."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class FileOptions:
    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    columns: list[str] = field(default_factory=list)
    skip_rows: int | None = None
    skip_footer: int = 0
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    text: list[str] = field(default_factory=list)
