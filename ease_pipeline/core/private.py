"""This module makes folders that no other account on this machine can enter."""

from pathlib import Path

OWNER_ONLY = 0o700


def make_private(folder: Path) -> None:
    """Create a folder and its missing parents. Folders that exist already keep their permissions."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    for path in reversed(missing):
        path.mkdir(OWNER_ONLY, exist_ok=True)
