"""These folders hold what all of a user's projects, or all of a machine's, can share."""

import os
from pathlib import Path

MACHINE_CACHE = Path("/var/cache/ease-pipeline")


def user_cache() -> Path:
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ease-pipeline"
    except RuntimeError:
        raise FileNotFoundError("this account has no home folder; set XDG_CACHE_HOME") from None
