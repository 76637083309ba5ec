"""Chromium, which can reach one server and nothing else."""

import os
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.servers import program

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def browsing(root=None):
    """Fails if that server ever answers with an error of its own."""
    with sync_playwright() as playwright:
        path = program("chromium", "chromium-browser", "google-chrome")
        page, errors = playwright.chromium.launch(executable_path=path, args=QUIET).new_page(), []
        page.route(
            lambda url: url.startswith("http") and not (root and url.startswith(root)), lambda route: route.abort()
        )
        page.on("response", lambda response: response.status >= 500 and errors.append(response.url))
        expect.set_options(timeout=90_000)
        yield page
        assert not errors


def screenshot(page, name, wait=2500):
    """Only if SCREENSHOTS names a folder."""
    if folder := os.environ.get("SCREENSHOTS"):
        page.wait_for_timeout(wait)
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)
