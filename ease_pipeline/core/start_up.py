"""Settings of the interpreter, for the processes that are ours alone."""

import gc
import sys
from importlib.abc import MetaPathFinder

OBJECTS_BETWEEN_COLLECTIONS = 200_000


def collect_garbage_less_often() -> None:
    """Importing Prefect makes many lasting objects, and by default a fifth of that time goes on scanning them."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)


class _WithoutPandas(MetaPathFinder):
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def keep_arrow_from_importing_pandas() -> None:
    """Arrow tries that once, only to recognise pandas' types among its arguments. It tries again if it needs more."""
    import pyarrow as pa

    sys.meta_path.insert(0, finder := _WithoutPandas())
    try:
        pa.array([0])
    finally:
        sys.meta_path.remove(finder)
