"""Arrays as .npy files, streamed, so that a large one is never copied. Nothing is pickled."""

import io
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ease_pipeline.files import Bytes, CheckedReader, Folder
from ease_pipeline.models.matrices import Array

PIECE_BYTES = 1 << 23


def _bytes_of(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _pieces(array: Array) -> Iterator[Bytes]:
    header = io.BytesIO()
    npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(array))
    yield header.getvalue()
    content = _bytes_of(array)
    for start in range(0, len(content), PIECE_BYTES):
        yield content[start : start + PIECE_BYTES]


def write_array(folder: Folder, file: str, array: Array) -> dict[str, Any]:
    """Returns the manifest's entry for it."""
    checksum = folder.write(file, _pieces(np.ascontiguousarray(array)))
    return {"file": file, "checksum": checksum, "dtype": array.dtype.str, "shape": list(array.shape)}


def _skip_header(reader: CheckedReader) -> None:
    """The manifest says what the header does, and a damaged header would only mislead."""
    reader.read(int.from_bytes(reader.read(npy.MAGIC_LEN + 2)[-2:], "little"))


def read_array(folder: Folder, entry: dict[str, Any]) -> Array:
    array = np.empty(entry["shape"], entry["dtype"])
    content = _bytes_of(array)
    with folder.reading(entry["file"], entry["checksum"]) as reader:
        _skip_header(reader)
        for start in range(0, len(content), PIECE_BYTES):
            reader.fill(content[start : start + PIECE_BYTES])
    return array


def stream_rows(folder: Folder, entry: dict[str, Any]) -> Iterator[Array]:
    """A matrix in pieces of rows, each valid until the next. A wrong checksum is raised after the last."""
    rows, columns = entry["shape"]
    buffer = np.empty((math.ceil(PIECE_BYTES / columns / np.dtype(entry["dtype"]).itemsize), columns), entry["dtype"])
    with folder.reading(entry["file"], entry["checksum"]) as reader:
        _skip_header(reader)
        for start in range(0, rows, len(buffer)):
            piece = buffer[: rows - start]
            reader.fill(_bytes_of(piece))
            yield piece
