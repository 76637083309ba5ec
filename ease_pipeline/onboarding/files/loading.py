"""A file is loaded into a new table in one transaction, so a load that fails leaves nothing."""

import gzip
import io
import re
import unicodedata
import zlib
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psycopg
import pyarrow as pa
from pyarrow import csv as arrow_csv

from ease_pipeline.core.errors import ReplicationError, UsageError
from ease_pipeline.core.setting_types import LONGEST_NAME
from ease_pipeline.data.source.schema import name_parts
from ease_pipeline.onboarding.files.column_types import TypedColumn, type_columns
from ease_pipeline.onboarding.files.decoding import as_utf8
from ease_pipeline.onboarding.files.delimited import read_delimited
from ease_pipeline.onboarding.files.json_lines import STARTS_AS_JSON, read_json_lines
from ease_pipeline.onboarding.files.options import FileOptions, require_limits
from ease_pipeline.onboarding.files.parquet import read_parquet, type_parquet_columns
from ease_pipeline.onboarding.files.workbook import read_workbook
from ease_pipeline.postgres.address import Address
from ease_pipeline.postgres.database import connect
from ease_pipeline.postgres.faults import database_errors
from ease_pipeline.postgres.queries import identifier, query
from ease_pipeline.postgres.replication import published_columns, subscriber_change

ROWS_AT_ONCE = 100_000
SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")


def _plain_name(name: str) -> str:
    """Make a name that SQL needs no quotes for."""
    words = re.sub(r"\W+", "_", unicodedata.normalize("NFC", name).lower()).strip("_")
    return words.encode()[: LONGEST_NAME - 4].decode(errors="ignore")


def _named(table: pa.Table, options: FileOptions) -> pa.Table:
    if options.columns and len(options.columns) != table.num_columns:
        raise UsageError(f"--columns gives {len(options.columns)} names, and the file has {table.num_columns} columns.")
    names: list[str] = []
    for number, given in enumerate(options.columns or table.column_names, start=1):
        name = _plain_name(given) or f"column{number}"
        while name in names or name in SYSTEM_COLUMNS:
            name += f"_{number}"
        names.append(name)
    for flag, wanted in (("--text", options.text), ("--number", options.numbers)):
        if unknown := set(wanted) - set(names):
            raise UsageError(f"{flag} {min(unknown)} is no column of the file.\nIts columns are: {', '.join(names)}.")
    return table.rename_columns(names)


def _unpacked(path: Path) -> bytes:
    try:
        require_limits(size=path.stat().st_size)
        if not (raw := path.read_bytes()).startswith(b"\x1f\x8b"):
            return raw
        with gzip.open(io.BytesIO(raw)) as packed:  # Measure it first, so that too large a file takes no memory.
            while packed.read(1 << 22):
                require_limits(size=packed.tell())
        return gzip.decompress(raw)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"{path} is damaged or cut short: {error}.\nCopy it again.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.\nCheck the file's name.") from None


def read_file(path: Path, options: FileOptions) -> list[TypedColumn]:
    raw, separator = _unpacked(path), ","
    options = replace(
        options, text=list(map(_plain_name, options.text)), numbers=list(map(_plain_name, options.numbers))
    )
    if raw.startswith(b"PAR1"):
        return type_parquet_columns(_named(read_parquet(raw), options), options.text)
    if raw.startswith(b"\xd0\xcf\x11\xe0"):
        raise UsageError(f"{path} is a workbook of the old kind, or has a password.\nSave it as .xlsx or as CSV.")
    if raw.startswith(b"PK\x03\x04"):
        table = read_workbook(raw, options)
    elif STARTS_AS_JSON.match(raw := as_utf8(raw, options.encoding)) and not options.separator:
        table = read_json_lines(raw, options)
    elif re.match(rb"\s*\[\s*\{", raw):
        raise UsageError(f"{path} is one JSON array.\nWrite an object on each line, as `jq -c '.[]'` does.")
    else:
        table, separator = read_delimited(raw, options)
    del raw
    return type_columns(_named(table, options), separator, options)


def create_table(address: Address, name: str, columns: list[TypedColumn], allow_replication: bool = False) -> int:
    """Create and fill the table, and return the number of rows."""
    parts = name_parts(name, fold_case=True)
    table, rows = identifier(*parts), pa.table({column.name: column.values for column in columns})
    definitions = ", ".join(f"{identifier(column.name)} {column.type_name}" for column in columns)
    with closing(connect(address)) as connection, database_errors(address), connection.transaction():
        connection.execute(query("set_up_session"))
        schema = parts[0] if len(parts) == 2 else None
        before = published_columns(connection, schema)
        if schema and connection.execute("SELECT to_regnamespace(%s)", [identifier(schema)]).fetchone() == (None,):
            connection.execute(f"CREATE SCHEMA {identifier(schema)}")
        try:
            connection.execute(f"CREATE TABLE {table} ({definitions})")
        except psycopg.errors.DuplicateTable:
            raise UsageError(f"{name} exists already, and is left as it is.\nChoose another --table.") from None
        if not allow_replication and (change := subscriber_change(before, published_columns(connection, schema))):
            raise ReplicationError(
                f"Nothing was loaded, because {change.publications} would send {name} to subscribers that lack it. "
                "That would stop all replication to those.\nName another database in EASE_DATABASE_URL. "
                f"Or run this on every subscriber, and then pass --allow-replication:\n{change.sql}"
            )
        with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
            for batch in rows.to_batches(ROWS_AT_ONCE):
                sink = pa.BufferOutputStream()
                arrow_csv.write_csv(batch, sink, arrow_csv.WriteOptions(include_header=False))
                copy.write(sink.getvalue().to_pybytes())
        connection.execute(f"ANALYZE {table}")
    return len(rows)
