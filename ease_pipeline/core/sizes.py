"""This module reads and writes sizes in bytes as people do."""

from typing import Annotated

from pydantic import ByteSize, StringConstraints, TypeAdapter, ValidationError

# By itself ByteSize ignores what follows the first word, and so reads "1,5GB" as one byte.
_SPELLING = TypeAdapter[str](Annotated[str, StringConstraints(pattern=r"(?i)^\s*\d+(\.\d+)?\s*[a-z]*b\s*$")])
_SIZE = TypeAdapter(ByteSize)


def parse_size(text: str) -> int:
    try:
        return int(_SIZE.validate_python(_SPELLING.validate_python(text)))
    except ValidationError:
        raise ValueError('write a number and a unit, such as "8GB" or "512MiB"') from None


def format_bytes(count: float) -> str:
    return ByteSize(count).human_readable(separator=" ")
