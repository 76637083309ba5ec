"""A copy of Prefect's freshly migrated database spares each new store the seconds that its migrations take."""

import os
import sqlite3
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path

from ease_pipeline.core.user_cache import user_cache


def _template() -> Path:
    return user_cache() / f"prefect-{version('prefect')}.db"


def _copy(source: Path, target: Path) -> None:
    draft = target.with_suffix(f".{os.getpid()}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with (
            closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as old,
            closing(sqlite3.connect(draft)) as new,
        ):
            old.backup(new)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def start_from_template(database: Path) -> bool:
    """Copy the template if there is no database, and return whether the server will have to create one itself."""
    if not database.exists():
        with suppress(OSError, sqlite3.Error):
            _copy(_template(), database)
    return not database.exists()


def keep_as_template(database: Path) -> None:
    """Keep a database in which no flow has run yet. It is only a shortcut, so a failure is no error."""
    with suppress(OSError, sqlite3.Error):
        _copy(database, _template())
