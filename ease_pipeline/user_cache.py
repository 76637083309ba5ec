"""The folder for what all of a user's projects can share."""

import os
from pathlib import Path


def user_cache() -> Path:
    home_cache = os.path.expanduser("~/.cache")  # noqa: PTH111 (Path.home raises for an account with no home)
    return Path(os.environ.get("XDG_CACHE_HOME") or home_cache).absolute() / "ease-pipeline"
