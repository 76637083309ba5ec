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
        cells = {
            k: v if isinstance(v, str) else "" if v is None else json.dumps(json.loads(text)[k], ensure_ascii=False)
            for k, v in cells.items()
        }
        if b"\\u" in text and b"\0" in "".join([*cells, *cells.values()]).encode():
            raise ValueError("it holds a NUL")
    except (ValueError, AttributeError, RecursionError) as error:
        raise UsageError(
            f"Line {line} is no JSON object that Postgres can hold ({error}).\n"
            f"Give each line one, or pass --skip-line {line}."
        ) from None
    return dict(cells)


def read_json_lines(content: bytes, options: FileOptions) -> pa.Table:
    lines, pieces, names = enumerate(io.BytesIO(content), start=1), [], dict[str, None]()
    while batch := list(islice(lines, LINES_AT_ONCE)):
        records = [_record(line, text) for line, text in batch if text.strip() and line not in options.skip_lines]
        names |= {name: None for record in records for name in record}
        require_limits(columns=len(names))
        pieces.append(pa.Table.from_pylist(records, pa.schema(dict.fromkeys(names, pa.large_string()))))
    table = pa.concat_tables(pieces, promote_options="default")
    return pa.table([column.fill_null("") for column in table.columns], table.column_names)
