"""Settings of the interpreter, for the processes that are ours alone."""

import gc

OBJECTS_BETWEEN_COLLECTIONS = 20_000


def collect_garbage_less_often() -> None:
    """Importing Prefect makes many lasting objects, and by default a fifth of that time goes on scanning them."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
