"""Recommendations from a Postgres table. docs/python.md lists the public names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ease_pipeline.models.estimators import EASE, ItemKNN, Popularity, UserKNN

__all__ = ["EASE", "ItemKNN", "Popularity", "UserKNN"]


def __getattr__(name: str) -> Any:
    # The models are imported on first use, so that `ease --help` does not wait for SciPy and numba.
    if name in __all__:
        estimators = import_module("ease_pipeline.models.estimators")
        return getattr(estimators, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
