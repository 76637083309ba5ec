"""Arrays are stored as .npy files.

A large one is cut into parts of whole rows, which move in parallel and are never copied.
"""

import io
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ease_pipeline.compute.kernels import in_threads
from ease_pipeline.core.arrays import Array
from ease_pipeline.core.checksums import Bytes
from ease_pipeline.core.files import CheckedReader, Folder

PART_BYTES = 1 << 27
PIECE_BYTES = 1 << 20
LENGTH_BYTES = 2  # A .npy header gives its own length in so many bytes, after its magic string.


def _bytes_of(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _pieces(array: Array) -> Iterator[Bytes]:
    header = io.BytesIO()
    npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(array))
    yield header.getvalue()
    content = _bytes_of(array)
    for start in range(0, len(content), PIECE_BYTES):
        yield content[start : start + PIECE_BYTES]


def write_array(folder: Folder, stem: str, array: Array) -> dict[str, Any]:
    """Write an array, and return the manifest's entry for it."""
    count = max(1, math.ceil(array.nbytes / PART_BYTES))
    edges = np.linspace(0, len(array), count + 1).astype(int).tolist()

    def write(number: int) -> dict[str, Any]:
        file = f"{stem}.{number}.npy"
        start = edges[number]
        stop = edges[number + 1]
        checksum = folder.write(file, _pieces(np.ascontiguousarray(array[start:stop])))
        return {"file": file, "checksum": checksum, "start": start, "stop": stop}

    return {"dtype": array.dtype.str, "shape": list(array.shape), "parts": in_threads(write, range(count))}


def _skip_header(reader: CheckedReader) -> None:
    """Skip a file's own header. The manifest says the same, and a damaged header would only mislead."""
    reader.read(npy.MAGIC_LEN)
    length = int.from_bytes(reader.read(LENGTH_BYTES), "little")
    reader.read(length)


def read_array(folder: Folder, entry: dict[str, Any], over: Array | None = None) -> Array:
    """Read an array.

    Args:
        folder: Where its files are.
        entry: What `write_array` returned.
        over: The array that was written. If it is given, its memory is used again.
    """
    array = over if over is not None and over.flags.carray else np.empty(entry["shape"], entry["dtype"])

    def read(part: dict[str, Any]) -> None:
        with folder.reading(part["file"], part["checksum"]) as reader:
            _skip_header(reader)
            reader.fill(_bytes_of(array[part["start"] : part["stop"]]))

    in_threads(read, entry["parts"])
    return array


def stream_rows(folder: Folder, entry: dict[str, Any]) -> list[Iterator[tuple[int, Array]]]:
    """Return an iterator for each part of a matrix, which yields pieces of rows with the number of the first.

    A piece is valid only until the next. A wrong checksum is raised after a part's last piece.
    """
    columns = entry["shape"][1]
    step = math.ceil(PIECE_BYTES / columns / np.dtype(entry["dtype"]).itemsize)

    def stream(part: dict[str, Any]) -> Iterator[tuple[int, Array]]:
        buffer = np.empty((step, columns), entry["dtype"])
        with folder.reading(part["file"], part["checksum"]) as reader:
            _skip_header(reader)
            for start in range(part["start"], part["stop"], step):
                piece = buffer[: part["stop"] - start]
                reader.fill(_bytes_of(piece))
                yield start, piece

    return [stream(part) for part in entry["parts"]]
