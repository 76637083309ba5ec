"""`ease serve` notes where the Prefect UI shows each flow, so that the console can link to it."""

import json
import os
from contextlib import suppress
from pathlib import Path

import psutil

FILE = "flow-links.json"


def save_links(home: Path, links: dict[str, str]) -> None:
    with suppress(OSError):  # The console then names the commands instead.
        (home / FILE).write_text(
            json.dumps({"pid": os.getpid(), "since": psutil.Process().create_time(), "links": links})
        )


def read_links(home: Path) -> dict[str, str]:
    """Give each flow's address, for as long as the process that serves them is alive."""
    with suppress(OSError, ValueError, psutil.Error):
        saved = json.loads((home / FILE).read_text())
        if abs(psutil.Process(saved["pid"]).create_time() - saved["since"]) < 2:
            return dict(saved["links"])
    return {}
