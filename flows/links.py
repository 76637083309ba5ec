"""`ease serve` notes where the Prefect UI shows each flow, so that the console can link to it."""

import json
import os
from contextlib import suppress
from pathlib import Path

import psutil

FILE = "flow-links.json"
START_TOLERANCE_SECONDS = 2  # A process that started at another time has only been given the same id.


def save_links(home: Path, links: dict[str, str]) -> None:
    """Save each flow's address, under the flow's name, together with the process that serves them."""
    saved = {"pid": os.getpid(), "since": psutil.Process().create_time(), "links": links}
    with suppress(OSError):  # The console then names the commands instead.
        (home / FILE).write_text(json.dumps(saved))


def read_links(home: Path) -> dict[str, str]:
    """Give each flow's address, for as long as the process that serves them is alive."""
    with suppress(OSError, ValueError, psutil.Error):
        saved = json.loads((home / FILE).read_text())
        started = psutil.Process(saved["pid"]).create_time()
        if abs(started - saved["since"]) < START_TOLERANCE_SECONDS:
            return dict(saved["links"])
    return {}
