"""This module reads a Parquet file's columns, and gives them the Postgres types that match theirs."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ease_pipeline.core.errors import UsageError
from ease_pipeline.onboarding.files.column_types import TypedColumn
from ease_pipeline.onboarding.files.options import require_limits

TYPES = {
    pa.types.is_uint64: "numeric",
    pa.types.is_integer: "bigint",
    pa.types.is_floating: "double precision",
    pa.types.is_decimal: "numeric",
    pa.types.is_boolean: "boolean",
    pa.types.is_date: "date",
    pa.types.is_time: "time",
    pa.types.is_string: "text",
    pa.types.is_large_string: "text",
    pa.types.is_string_view: "text",
    pa.types.is_null: "text",
}
EXACT_INTEGERS = 2**53  # From here on, a float may be a rounded integer.


def read_parquet(raw: bytes) -> pa.Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(raw), coerce_int96_timestamp_unit="us")  # Nanoseconds end in 2262.
        size = sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups))
        cells = file.metadata.num_rows * file.metadata.num_columns  # Each will take at least a byte.
        require_limits(size=max(size, cells), columns=file.metadata.num_columns)
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise UsageError(f"The Parquet file is damaged: {error}\nExport or copy it again.") from None
    return table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])


def _are_integers(numbers: pa.ChunkedArray) -> bool:
    is_whole = pc.equal(numbers, pc.floor(numbers))
    is_exact = pc.less(pc.abs(numbers.cast(pa.float64())), float(EXACT_INTEGERS))
    return bool(pc.all(pc.and_(is_whole, is_exact)).as_py())


def _typed(name: str, column: pa.ChunkedArray, *, as_text: bool) -> TypedColumn:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_floating(column.type):
        # pandas keeps integer ids with gaps as floats, and the gaps as NaN.
        column = column.cast(pa.float64()) if pa.types.is_float16(column.type) else column
        numbers = pc.if_else(pc.is_nan(column), None, column)
        if _are_integers(numbers):
            column = numbers.cast(pa.int64(), safe=False)
    if column.type == pa.uuid():
        spelled = [None if value is None else str(value) for value in column.to_pylist()]
        texts = pa.chunked_array([spelled], pa.string())
        return TypedColumn(name, "text" if as_text else "uuid", texts)
    type_name = next((name for matches, name in TYPES.items() if matches(column.type)), None)
    if pa.types.is_timestamp(column.type):
        type_name = "timestamptz" if column.type.tz else "timestamp"
        column = column.cast(pa.timestamp(column.type.unit))  # This leaves UTC, which the load's session uses.
    if type_name is None:
        raise UsageError(
            f"The column {name} has the type {column.type}, which cannot be loaded.\nExport the file without it."
        )
    return TypedColumn(name, "text" if as_text else type_name, column.cast(pa.large_string()))


def type_parquet_columns(table: pa.Table, text: list[str]) -> list[TypedColumn]:
    """Give each column the Postgres type that matches its own. Those named in `text` become text."""
    columns = zip(table.column_names, table.columns, strict=True)
    return [_typed(name, column, as_text=name in text) for name, column in columns]
