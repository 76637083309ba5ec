"""`ease serve` notes where the Prefect UI shows each flow, so that the console can link to it."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import quote, urlencode

import httpx
import psutil

from ease_pipeline.flows.server.local import api_place, ui_place

FILE = "flow-links.json"
START_TOLERANCE_SECONDS = 2  # A process that started at another time has only been given the same id.
ANSWER_SECONDS = 10


def newest_ui() -> str:
    """Give the address of the server's newest UI.

    A server that has two leads to the new one from its root alone, and opens the old one for any longer address.
    """
    place = ui_place().rstrip("/")
    root = api_place().rstrip("/").removesuffix("/api")
    with suppress(httpx.HTTPError, ValueError, KeyError, TypeError, AttributeError):  # Other servers have one UI.
        told = httpx.get(f"{root}/ui-settings", timeout=ANSWER_SECONDS).json()
        suffix = told["v2_base_url"].removeprefix(told["v1_base_url"].rstrip("/"))
        return f"{place.removesuffix(suffix)}{suffix}"
    return place


@dataclass(frozen=True)
class Links:
    """These lead to the flows of a running `ease serve`.

    Attributes:
        pages: The address of each flow's page, by the flow's name.
        config: The settings file that the flows are served with.
    """

    pages: dict[str, str] = field(default_factory=dict)
    config: str = ""

    def form(self, flow: str, version: int) -> str:
        """Give the address of a flow's form, with the version filled in. On the flow's page, Quick run asks nothing."""
        # These take the place of all the deployment's parameters, so the settings file must be among them.
        parameters = json.dumps({"config": self.config, "version": version})
        # After a login, Prefect appends "?tab=Details" to the address. The last field keeps that out of the JSON.
        fields = urlencode({"parameters": parameters, "from": "console"}, quote_via=quote)
        return f"{self.pages[flow]}/run?{fields}"


def save_links(home: Path, links: Links) -> None:
    """Save the links, together with the process that serves their flows."""
    saved = {"pid": os.getpid(), "since": psutil.Process().create_time(), **asdict(links)}
    with suppress(OSError):  # The console then names the commands instead.
        (home / FILE).write_text(json.dumps(saved))


def read_links(home: Path) -> Links:
    """Give the links, for as long as the process that serves their flows is alive."""
    with suppress(OSError, ValueError, KeyError, psutil.Error):
        saved = json.loads((home / FILE).read_text())
        started = psutil.Process(saved["pid"]).create_time()
        if abs(started - saved["since"]) < START_TOLERANCE_SECONDS:
            return Links(saved["pages"], saved["config"])
    return Links()
