"""This module loads the named queries in sql/queries, and quotes for the SQL that has to be composed."""

import re
from functools import cache
from pathlib import Path

SQL_FOLDER = Path(__file__).parent.parent / "sql"
HEADING = re.compile(r"^-- name: (\w+)\n(?:--.*\n)*", re.MULTILINE)  # This matches a query's name and its comment.


@cache
def _queries() -> dict[str, str]:
    found: dict[str, str] = {}
    for path in (SQL_FOLDER / "queries").glob("*.sql"):
        _, *pieces = HEADING.split(path.read_text(encoding="utf-8"))
        names = pieces[0::2]
        bodies = pieces[1::2]
        for name, body in zip(names, bodies, strict=True):
            found[name] = body.strip().removesuffix(";")
    return found


def query(name: str) -> str:
    """Give a query as it is written, without our schema before our names."""
    return _queries()[name]


def identifier(*parts: str) -> str:
    """Quote a name, or the parts of one such as a schema and a table."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def literal(text: str) -> str:
    """Quote a text so that it means the same whatever standard_conforming_strings is."""
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def plain_literal(text: str) -> str:
    """Quote a text for SQL that people read, without the E where that is safe."""
    quoted = literal(text)
    return quoted if "\\" in text else quoted.removeprefix("E")
