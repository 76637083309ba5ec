"""This module writes rows in COPY's binary format, a column at a time with Arrow.

A cell is a length and that many bytes. Everything here is an Arrow array of byte strings, one for each row. Where all
have one length it is of a fixed size, which is several times quicker to take from.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ease_pipeline.core.arrays import Array
from ease_pipeline.data.ids import BIGINT, TEXT, Ids
from ease_pipeline.postgres.database import Transaction

HEADER = b"PGCOPY\n\xff\r\n\x00" + bytes(8)
TRAILER = b"\xff\xff"
INTEGER_OID = 23
REAL_OID = 700
DOUBLE_OID = 701
LENGTH_BYTES = 4  # A cell begins with its length, and a varbit with its number of bits.
ARRAY_HEADER_BYTES = 20
BYTES = pa.large_binary()
IDS_AT_ONCE = 100_000


def _strings(offsets: Array, content: pa.Buffer) -> pa.Array:
    return pa.Array.from_buffers(BYTES, len(offsets) - 1, [None, pa.py_buffer(offsets.astype(np.int64)), content])


def _offsets(strings: pa.Array) -> Array:
    return np.frombuffer(strings.buffers()[1], np.int64)[strings.offset : strings.offset + len(strings) + 1]


def _records(count: int, layout: str, *fields: Array | int) -> pa.Array:
    """Make so many byte strings of one NumPy layout. A field is an array, or one number for all."""
    records = np.empty(count, np.dtype(layout))
    for name, field in zip(records.dtype.names or (), fields, strict=True):
        records[name] = field
    return pa.Array.from_buffers(pa.binary(records.itemsize), count, [None, pa.py_buffer(records.view(np.uint8))])


def _joined(*columns: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*(column.cast(BYTES) for column in columns), pa.scalar(b"", BYTES))


def numbers(values: Array, layout: str) -> pa.Array:
    """Encode each value as a cell of a NumPy type, such as "i4"."""
    return _records(len(values), f">i4,>{layout}", np.dtype(layout).itemsize, values)


def id_cells(transaction: Transaction, ids: Ids) -> pa.Array:
    """Encode each id as a cell of its own Postgres type."""
    if ids.type_name == BIGINT:
        return numbers(ids.values.to_numpy(), "i8")
    content = ids.values.cast(BYTES)
    if ids.type_name != TEXT:  # Only Postgres knows each type's binary form.
        found: list[bytes | None] = []
        for start in range(0, len(ids), IDS_AT_ONCE):
            result = transaction.driver.execute(
                f"SELECT CAST(id AS {ids.type_name.replace('%', '%%')}) "
                "FROM unnest(CAST(%s AS text[])) WITH ORDINALITY AS given (id, place) ORDER BY place",
                [ids.values[start : start + IDS_AT_ONCE].to_pylist()],
                binary=True,
            ).pgresult
            assert result is not None
            found += [result.get_value(row, 0) for row in range(result.ntuples)]
        content = pa.array(found, BYTES)
    return strings(content)


def strings(content: pa.Array) -> pa.Array:
    """Encode each byte string as a cell."""
    sizes = np.diff(_offsets(content))
    cells = _joined(_records(len(content), ">i4,", sizes), content)
    return cells.cast(pa.binary(LENGTH_BYTES + sizes[0])) if len(np.unique(sizes)) == 1 else cells


def packed(values: Array, sizes: Array, width: int) -> pa.Array:
    """Make one varbit cell from each run of `sizes` numbers, each of which takes `width` bits of whole bytes."""
    content = np.empty((len(values), width // 8), np.uint8)
    for place in range(width // 8):  # NumPy is slow to copy rows that are this short.
        lower_bits = width - 8 * (place + 1)
        content[:, place] = values >> lower_bits
    header = _records(len(sizes), ">i4,>i4", sizes * width // 8 + LENGTH_BYTES, sizes * width)
    offsets = np.append(0, np.cumsum(sizes)) * width // 8
    return _joined(header, _strings(offsets, pa.py_buffer(content.reshape(-1))))


def arrays(elements: pa.Array, sizes: Array, element_oid: int) -> pa.Array:
    """Make one array cell from each run of `sizes` element cells."""
    starts = np.append(0, np.cumsum(sizes))
    offsets = _offsets(elements)[starts] if elements.type == BYTES else starts * elements.type.byte_width
    lengths = np.diff(offsets) + ARRAY_HEADER_BYTES
    # The fields are the length, the dimensions, whether NULLs may occur, the type, the size and the first index.
    header = _records(len(sizes), ">i4,>i4,>i4,>u4,>i4,>i4", lengths, 1, 1, element_oid, sizes, 1)
    return _joined(header, _strings(offsets, elements.buffers()[-1]))


def rows(*cells: pa.Array) -> memoryview:
    """Join columns of cells into the bytes of whole rows."""
    joined = _joined(_records(len(cells[0]), ">i2,", len(cells)), *cells)
    return memoryview(joined.buffers()[2])[: _offsets(joined)[-1]]


def copy(transaction: Transaction, table: str, columns: Iterable[str], pieces: Iterable[memoryview]) -> int:
    """Copy rows into those columns of one of our tables, and return the number of bytes sent."""
    sent = 0
    statement = f"COPY {transaction.named(table)} ({', '.join(columns)}) FROM STDIN (FORMAT binary)"
    with transaction.driver.cursor().copy(statement) as stream:
        stream.write(HEADER)
        for piece in pieces:
            stream.write(piece)
            sent += len(piece)
        stream.write(TRAILER)
    return sent
