"""These are the arrays that pass between packages. Each name stands for an element type and a shape.

Users and items are positions: a user is a row of R, and an item is a column.
"""

from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]  # inside a package, and for helpers that take any

Positions: TypeAlias = Annotated[npt.NDArray[np.integer[Any]], "(n,): rows or columns; -1 where there is none"]
Mask: TypeAlias = Annotated[npt.NDArray[np.bool_], "(n,): one for each row, column or entry in question"]
Keys: TypeAlias = Annotated[npt.NDArray[np.uint64], "(n,): a hash of each id"]

ItemMask: TypeAlias = Annotated[npt.NDArray[np.bool_], "(items,)"]
ItemValues: TypeAlias = Annotated[npt.NDArray[np.float32], "(items,)"]
ItemTotals: TypeAlias = Annotated[npt.NDArray[np.float64], "(items,)"]
ItemGroups: TypeAlias = Annotated[npt.NDArray[np.int32], "(items,): each item's group, or -1"]
UserValues: TypeAlias = Annotated[npt.NDArray[np.float64], "(users,)"]
EntryValues: TypeAlias = Annotated[npt.NDArray[np.floating[Any]], "(entries,): in the order of a sparse matrix's data"]

ScoreTable: TypeAlias = Annotated[npt.NDArray[np.float32], "(users, items)"]
Weights: TypeAlias = Annotated[npt.NDArray[np.float32], "(items, items)"]
ListItems: TypeAlias = Annotated[npt.NDArray[np.int32], "(users, k): items, best first; -1 pads a short list"]
ListScores: TypeAlias = Annotated[npt.NDArray[np.float32], "(users, k): -inf pads a short list"]

EventPositions: TypeAlias = Annotated[npt.NDArray[np.integer[Any]], "(events,): a position for each source row"]
EventValues: TypeAlias = Annotated[npt.NDArray[np.float64], "(events,)"]

NamedArrays: TypeAlias = Mapping[str, Array]  # any shapes and types: an artifact's manifest records them
