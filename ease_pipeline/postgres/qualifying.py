"""This module writes the schema before each of our own names in a text of SQL.

Our statements and functions can then run with only pg_catalog on their search path. If our schema were on it, anybody
who may create a function there could have it called in place of a built-in one, with our rights.
"""

import re
from functools import cache

from ease_pipeline.postgres.objects import FUNCTIONS, RELATIONS, TYPES, VIEWS

SAFE_PATH = "pg_catalog, pg_temp"
TOKEN = re.compile(
    r"""
      --[^\n]*
    | '(?P<quoted>\w+)'(?=\ AS\ reg(?:class|proc)\b)
    | '[^']*' | "[^"]*"
    | (?<![.\w$}])(?<![^:]:)(?P<name>\w+)(?P<call>(?=\())?
    """,
    re.VERBOSE,
)
BEFORE_VIEW = re.compile(r"(FROM|JOIN|VIEW|ON|INTO|COLUMN)\s+$")
TABLES_AND_TYPES = {*RELATIONS, *TYPES} - {*VIEWS}
# A value takes the type of one of these columns. An argument without a type could reach another role's overload.
TYPED = re.compile(r"\{\{(user|item|items) (\S+)\}\}")
TYPE_OF = {
    "user": "(CAST(NULL AS showing_records)).user_id",
    "item": "(CAST(NULL AS numbered_items)).item_id",
    "items": "(CAST(NULL AS showing_records)).item_ids",
}


def schema_name(schema: str) -> str:
    """Quote a name without any sign that a driver takes for a placeholder, or that could end a function's body."""
    if re.fullmatch(r"\w+", schema, re.ASCII):
        return f'"{schema}"'
    return 'U&"' + "".join(sign if sign.isalnum() else f"\\+{ord(sign):06X}" for sign in schema) + '"'


@cache
def qualified(sql: str, schema: str) -> str:
    prefix = f"{schema_name(schema)}."
    sql = TYPED.sub(lambda typed: f"coalesce({typed[2]}, {TYPE_OF[typed[1]]})", sql)

    def replace(token: re.Match[str]) -> str:
        if token["quoted"]:  # A name in a text is read by other rules, so Postgres is left to quote it.
            in_bytes = f"convert_from(decode('{schema.encode().hex()}', 'hex'), 'UTF8')"
            return f"quote_ident({in_bytes}) || '.{token['quoted']}'"
        name = token["name"]
        is_ours = (
            name in TABLES_AND_TYPES
            or (name in FUNCTIONS and token["call"] is not None)
            or (name in VIEWS and BEFORE_VIEW.search(sql, max(token.start() - 20, 0), token.start()))
        )
        return prefix + name if is_ours else token[0]

    return TOKEN.sub(replace, sql)
