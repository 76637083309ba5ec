"""This module finds the values inside a table's JSON and arrays, and offers them as fields like any other."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ease_pipeline.data.source.schema import Category, SourceSchema
from ease_pipeline.onboarding.init.roles import name_fit
from ease_pipeline.onboarding.init.sampling import bounded, sampled
from ease_pipeline.onboarding.init.tables import Field, Table, letters, link_by_name
from ease_pipeline.postgres.queries import plain_literal

JSON_TYPES = ("json", "jsonb")
JSON_AS_TEXT = re.compile(r"(line)?items|products|(event)?properties")  # Exports and warehouses keep these as text.
DOCUMENTS = 1000  # So many of a column's values are looked into.
DEEPEST = 3  # levels of keys
MOST_KEYS = 60  # on each level
MOST_DIGITS = 18  # Any number of so many digits fits bigint.
LARGEST_NUMBER = 1e15  # A larger float may have lost digits, so it stays text.
NUMBERS = {"bigint": f"^-?[0-9]{{1,{MOST_DIGITS}}}$", "numeric": "^-?[0-9]+([.][0-9]+)?$"}

Values = dict[tuple[str, ...], list[object]]  # by the keys that lead to them


def _gather(documents: list[object], path: tuple[str, ...] = ()) -> Values:
    """Collect the values that are no objects, under the commonest keys of each level."""
    inner = defaultdict[str, list[object]](list)
    found = Values()
    for document in documents:
        if isinstance(document, dict):
            for key, value in document.items():
                inner[key].append(value)
        elif document is not None:
            found.setdefault(path, []).append(document)
    if len(path) < DEEPEST:
        for key in sorted(inner, key=lambda key: -len(inner[key]))[:MOST_KEYS]:
            found |= _gather(inner[key], (*path, key))
    return found


def _name(outer: str, path: tuple[str, ...]) -> str:
    """Name a value after its key. A bare id is that of whatever holds it."""
    key = path[-1] if path else outer
    holder = path[-2] if len(path) > 1 else outer
    if key == "id":
        return f"{holder.removesuffix('s')}_id"
    return key if path else key.removesuffix("s")


def _is_whole(value: object) -> bool:
    """Say whether a value is spelled as a bigint is. Trackers send the same id as a number and as a string."""
    text = str(value)
    return text.removeprefix("-").isdecimal() and text == str(int(text)) and len(text) <= MOST_DIGITS


def _is_number(value: object) -> bool:
    return type(value) in (int, float) and abs(float(str(value))) < LARGEST_NUMBER


def _scalar(base: str, outer: str, path: tuple[str, ...], values: list[object]) -> Field:
    """Make a field of one value inside JSON.

    Args:
        base: The SQL of the JSON.
        outer: The name of the column or the array that holds it.
        path: The keys that lead to the value.
        values: A sample, which decides the type.
    """
    name = _name(outer, path)
    steps = "".join(f" -> {plain_literal(key)}" for key in path[:-1])
    text = f"({base}{steps} ->> {plain_literal(path[-1])})" if path else f"({base} #>> '{{}}')"
    if all(isinstance(value, bool) for value in values):
        return Field(name=name, expression=f"({text} = 'true')", type_name="boolean", category=Category.BOOLEAN)
    is_whole = all(map(_is_whole, values))
    if is_whole or all(map(_is_number, values)):
        is_id = name_fit(letters(name), "item") or name_fit(letters(name), "user")
        kind = "bigint" if is_whole and is_id else "numeric"
        # One odd value must not stop a night, so it becomes NULL.
        checked = f"CASE WHEN {text} ~ '{NUMBERS[kind]}' THEN CAST({text} AS {kind}) END"
        return Field(name=name, expression=checked, type_name=kind, category=Category.NUMBER)
    return Field(name=name, expression=text, type_name="text", category=Category.STRING)


def _scalars(base: str, outer: str, found: Values) -> list[Field]:
    return [
        _scalar(base, outer, path, values)
        for path, values in found.items()
        if not any(isinstance(value, list) for value in values)
    ]


def _documents(schema: SourceSchema, table: Table, column: Field) -> Values:
    rows = f"FROM {sampled(table)} AS line ORDER BY md5(CAST(line AS text)) LIMIT {DOCUMENTS}"
    sql = f"SELECT CAST(to_jsonb({column.sql()}) AS text) {rows}"
    found = bounded(schema, sql) or []
    return _gather([json.loads(text) for (text,) in found if text])


def first_text(schema: SourceSchema, table: Table, column: Field) -> Field | None:
    """Give the commonest value of a column that holds one for each language."""
    found = {path: values for path, values in _documents(schema, table, column).items() if len(path) == 1}
    path = max(found, key=lambda path: (len(found[path]), path[0].startswith("en")), default=None)
    return replace(_scalar(column.expression, column.name, path, [""]), name=column.name) if path else None


def _as_json(column: Field) -> Field:
    """Read a column of text as JSON if its name suggests that, and leave any other as it is."""
    if column.category != Category.STRING or not JSON_AS_TEXT.fullmatch(column.word):
        return column
    cast = f"CASE WHEN left({column.expression}, 1) IN ('[', '{{') THEN CAST({column.expression} AS jsonb) END"
    return Field(name=column.name, expression=f"({cast})", type_name="jsonb", category=Category.USER_DEFINED)


def _is_opened_text(column: Field, nested: dict[Field, Values]) -> bool:
    return column.category == Category.STRING and bool(nested.get(_as_json(column)))


def _with(table: Table, fields: list[Field], by_word: dict[str, list[Table]], unnesting: str = "") -> Table:
    links = {column.name: link for column in fields if (link := link_by_name(table, column, by_word))}
    return replace(table, fields=[*table.fields, *fields], parents=links | table.parents, unnesting=unnesting)


def opened(schema: SourceSchema, table: Table, by_word: dict[str, list[Table]]) -> Iterator[Table]:
    """Yield the table with the values in its JSON, and then once more for each array that holds items."""
    columns = [_as_json(column) for column in table.fields if is_nested(column)]
    nested = {column: _documents(schema, table, column) for column in columns}
    # A column of text that turned out to hold JSON is no id.
    table = replace(table, fields=[column for column in table.fields if not _is_opened_text(column, nested)])
    inner = [field for column, found in nested.items() for field in _scalars(column.expression, column.name, found)]
    table = _with(table, inner, by_word)
    yield table
    for column, found in nested.items():
        for path, arrays in found.items():
            elements = _gather([element for array in arrays if isinstance(array, list) for element in array])
            fields = _scalars("element", _name(column.name, path), elements)
            if not any(name_fit(field.word, "item") for field in fields):
                continue
            steps = "".join(f" -> {plain_literal(key)}" for key in path)
            array = f"to_jsonb({column.sql('line')}){steps}"
            checked = f"CASE jsonb_typeof({array}) WHEN 'array' THEN {array} END"
            yield _with(table, fields, by_word, f"CROSS JOIN jsonb_array_elements({checked}) AS elements (element)")


def is_nested(column: Field) -> bool:
    return _as_json(column).type_name in JSON_TYPES or column.category == Category.ARRAY
