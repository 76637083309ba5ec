"""This module finds where the items are described."""

import re
from typing import Any

from ease_pipeline.onboarding.init.candidates import Candidate
from ease_pipeline.onboarding.init.roles import labels, options
from ease_pipeline.onboarding.init.tables import Table, letters

WORDS = re.compile(r"(product|item)?(brand|category|categories|department|genres?|tags|author|artist|type)(name)?")
FAMILY = re.compile(r"(parent|producttmpl|family|style)(id|sku|code)|family")
# Words are not taken from a larger source, since each night would have to group all its rows.
MOST_ROWS_FOR_WORDS = 20_000_000


def _described_in(table: Table, key: str) -> dict[str, Any]:
    name = labels(table)[0].name
    words = [field.name for field in table.fields if field.category == "S" and WORDS.fullmatch(letters(field.name))]
    catalog = {"table": table.sql, "item": key, "name": name, "text": list(dict.fromkeys([name, *words]))}
    families = [
        field.name
        for field in table.fields
        if FAMILY.fullmatch(letters(field.name)) and field.name != key and not field.is_key
    ]
    return catalog | ({"family": families[0]} if families else {})


def find_catalog(candidate: Candidate, tables: list[Table]) -> dict[str, Any]:
    """Propose the keys of [catalog], or none."""
    item = candidate.chosen["item"]
    home = item.path[0].parent if item.path else candidate.table
    if "item" in candidate.kinds:
        kind = letters(candidate.kinds["item"][1][0])
        named = [
            other
            for other in tables
            if letters(other.sql) in (kind, kind + "s") and "id" in [column.name for column in other.fields]
        ]
        return _described_in(named[0], "id") if named and labels(named[0]) else {}
    if (link := home.parents.get(item.column.name)) and labels(link.parent):
        return _described_in(link.parent, link.key.name)
    for table in sorted(tables, key=lambda table: table.rows):
        has_key = any(
            field.name == item.column.name and field.category == item.column.category for field in table.fields
        )
        names = [field for field in labels(table) if field.name != item.column.name] if has_key else []
        if table is not home and names and not options(table)["user"] and names[0] == labels(table)[0]:
            return _described_in(table, item.column.name)
    taken = [option.column for option in candidate.chosen.values()]
    if (
        names := [field for field in labels(home) if field not in taken and field.name.lower() != "name"]
    ) and home.rows <= MOST_ROWS_FOR_WORDS:
        key, name = item.column, names[0]  # its rows may spell a name in several ways
        sql = f"SELECT {key.sql}, mode() WITHIN GROUP (ORDER BY {name.sql}) AS {name.sql} FROM {home.sql} GROUP BY 1"
        return {"query": sql, "item": key.name, "name": name.name, "text": [name.name]}
    return {}
