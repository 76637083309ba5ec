"""Arrays of records are stored inside a profile's JSON as base64."""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic_core import CoreSchema, core_schema

from ease_pipeline.core.arrays import Array


@dataclass(frozen=True)
class Packed:
    """This marks such a field, with `Annotated`. The layout is part of the stored format."""

    layout: np.dtype[Any]

    def _read(self, given: str | Array) -> Array:
        return np.frombuffer(b64decode(given), self.layout) if isinstance(given, str) else given

    def __get_pydantic_core_schema__(self, _source: object, _handler: object) -> CoreSchema:
        write = core_schema.plain_serializer_function_ser_schema(lambda array: b64encode(array.tobytes()).decode())
        return core_schema.no_info_plain_validator_function(self._read, serialization=write)
