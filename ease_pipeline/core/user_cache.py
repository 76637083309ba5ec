"""The folders for what all of a user's projects can share."""

from pathlib import Path

from platformdirs import PlatformDirs
from platformdirs.unix import Unix

NAME = "ease-pipeline"


def user_cache() -> Path:
    """The first release used the Unix folder on every system, so that one stays in use where it exists."""
    try:
        released = Unix(NAME).user_cache_path
        return released if released.exists() else PlatformDirs(NAME).user_cache_path
    except RuntimeError:
        raise FileNotFoundError("this account has no home folder; set XDG_CACHE_HOME") from None


def machine_cache() -> Path:
    return Unix(NAME).site_cache_path
