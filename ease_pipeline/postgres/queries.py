"""This module loads the named queries in sql/queries, and quotes for the SQL that has to be composed."""

import re
from functools import cache
from pathlib import Path

SQL_FOLDER = Path(__file__).parent.parent / "sql"


@cache
def _queries() -> dict[str, str]:
    found: dict[str, str] = {}
    for path in (SQL_FOLDER / "queries").glob("*.sql"):
        pieces = re.split(r"^-- name: (\w+)\n(?:--.*\n)*", path.read_text(encoding="utf-8"), flags=re.MULTILINE)
        found |= {name: body.strip().removesuffix(";") for name, body in zip(pieces[1::2], pieces[2::2], strict=True)}
    return found


def query(name: str) -> str:
    return _queries()[name]


def identifier(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def literal(text: str) -> str:
    """Quote a text so that it means the same whatever standard_conforming_strings is."""
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def plain_literal(text: str) -> str:
    """Quote a text for SQL that people read, without the E where that is safe."""
    return literal(text) if "\\" in text else literal(text)[1:]
