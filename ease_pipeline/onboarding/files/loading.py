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
from ease_pipeline.postgres.connections import connect
from ease_pipeline.postgres.faults import database_errors
from ease_pipeline.postgres.queries import identifier, query
from ease_pipeline.postgres.replication import published_columns, subscriber_change

ROWS_AT_ONCE = 100_000
SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
ROOM_FOR_NUMBER = 4  # A name that comes twice gets its column's number after it.
UNPACKED_AT_ONCE = 4 * 2**20

# A file's first bytes tell its kind.
GZIP_START = b"\x1f\x8b"
PARQUET_START = b"PAR1"
OLD_WORKBOOK_START = b"\xd0\xcf\x11\xe0"
ZIP_START = b"PK\x03\x04"
STARTS_AS_JSON_ARRAY = re.compile(rb"\s*\[\s*\{")


def _plain_name(name: str) -> str:
    """Make a name that SQL needs no quotes for."""
    words = re.sub(r"\W+", "_", unicodedata.normalize("NFC", name).lower()).strip("_")
    return words.encode()[: LONGEST_NAME - ROOM_FOR_NUMBER].decode(errors="ignore")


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
        unknown = set(wanted) - set(names)
        if unknown:
            raise UsageError(f"{flag} {min(unknown)} is no column of the file.\nIts columns are: {', '.join(names)}.")
    return table.rename_columns(names)


def _unpacked(path: Path) -> bytes:
    try:
        require_limits(size=path.stat().st_size)
        raw = path.read_bytes()
        if not raw.startswith(GZIP_START):
            return raw
        with gzip.open(io.BytesIO(raw)) as packed:  # Measure it first, so that too large a file takes no memory.
            while packed.read(UNPACKED_AT_ONCE):
                require_limits(size=packed.tell())
        return gzip.decompress(raw)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"{path} is damaged or cut short: {error}.\nCopy it again.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.\nCheck the file's name.") from None


def read_file(path: Path, options: FileOptions) -> list[TypedColumn]:
    """Read delimited text, JSON Lines, Parquet or a workbook, with or without gzip, and give each column its type."""
    raw = _unpacked(path)
    options = replace(
        options, text=list(map(_plain_name, options.text)), numbers=list(map(_plain_name, options.numbers))
    )
    if raw.startswith(PARQUET_START):
        return type_parquet_columns(_named(read_parquet(raw), options), options.text)
    if raw.startswith(OLD_WORKBOOK_START):
        raise UsageError(f"{path} is a workbook of the old kind, or has a password.\nSave it as .xlsx or as CSV.")
    separator = ","
    if raw.startswith(ZIP_START):
        table = read_workbook(raw, options)
    else:
        raw = as_utf8(raw, options.encoding)
        if STARTS_AS_JSON.match(raw) and not options.separator:
            table = read_json_lines(raw, options)
        elif STARTS_AS_JSON_ARRAY.match(raw):
            raise UsageError(f"{path} is one JSON array.\nWrite an object on each line, as `jq -c '.[]'` does.")
        else:
            table, separator = read_delimited(raw, options)
    del raw
    return type_columns(_named(table, options), separator, options)


def create_table(address: Address, name: str, columns: list[TypedColumn], allow_replication: bool = False) -> int:
    """Create and fill the table, and return the number of rows.

    Args:
        address: The database to load into.
        name: The table's name, perhaps with a schema, which is created if it is missing.
        columns: What `read_file` gave.
        allow_replication: Whether to go on though a publication would send the table to subscribers that lack it.
    """
    parts = name_parts(name, fold_case=True)
    table = identifier(*parts)
    rows = pa.table({column.name: column.values for column in columns})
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
        change = None if allow_replication else subscriber_change(before, published_columns(connection, schema))
        if change:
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
