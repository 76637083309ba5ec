"""This module reads JSON Lines as a table of text."""

import io
import json
import re
from itertools import islice

import pyarrow as pa

from ease_pipeline.core.errors import UsageError
from ease_pipeline.onboarding.files.options import FileOptions, require_limits

STARTS_AS_JSON = re.compile(rb'\s*\{\s*["}]')
LINES_AT_ONCE = 50_000


def _record(line: int, text: bytes) -> dict[str, str]:
    """Read one line's object. Numbers keep their spelling, and a list or an object stays JSON."""
    try:
        cells = json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
        for key, value in cells.items():
            if value is None:
                cells[key] = ""
            elif not isinstance(value, str):
                # The line is parsed again, since the numbers inside this value have been turned into strings.
                cells[key] = json.dumps(json.loads(text)[key], ensure_ascii=False)
        # Only an escape can give a NUL, or half of a surrogate pair, which fails to encode.
        if b"\\u" in text and b"\0" in "".join([*cells, *cells.values()]).encode():
            raise ValueError("it holds a NUL")
    except (ValueError, AttributeError, RecursionError) as error:
        raise UsageError(
            f"Line {line} is no JSON object that Postgres can hold ({error}).\n"
            f"Give each line one, or pass --skip-line {line}."
        ) from None
    return dict(cells)


def read_json_lines(content: bytes, options: FileOptions) -> pa.Table:
    """Return every cell as text. A key that a line lacks gives an empty cell."""
    lines = enumerate(io.BytesIO(content), start=1)
    pieces = []
    names = dict[str, None]()  # Unlike a set, this keeps the keys in the order in which they first came.
    while batch := list(islice(lines, LINES_AT_ONCE)):
        records = [_record(line, text) for line, text in batch if text.strip() and line not in options.skip_lines]
        names |= {name: None for record in records for name in record}
        require_limits(columns=len(names))
        pieces.append(pa.Table.from_pylist(records, pa.schema(dict.fromkeys(names, pa.large_string()))))
    table = pa.concat_tables(pieces, promote_options="default")
    return pa.table([column.fill_null("") for column in table.columns], table.column_names)
