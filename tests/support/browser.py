"""Chromium, which can reach the test's own servers and nothing else."""

import os
import re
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
def browsing(*roots, keeps_pages=False, **options):
    """Yields a page that can reach only addresses that start with a root. Fails if any answer is a server's error.

    With `keeps_pages`, the back button restores a page as it was left, as it does outside tests.
    """
    errors = []

    def is_elsewhere(url):
        without_login = re.sub(r"(?<=://)[^/]*@", "", url, count=1)
        if without_login.startswith(roots):
            return False
        return url.startswith("http")

    def note_error(response):
        if response.status >= 500:
            errors.append(response.url)

    with sync_playwright() as playwright:
        path = program("chromium", "chromium-browser", "google-chrome")
        dropped = ["--disable-back-forward-cache"] if keeps_pages else []
        browser = playwright.chromium.launch(executable_path=path, args=QUIET, ignore_default_args=dropped)
        page = browser.new_context(**options).new_page()
        page.context.route(is_elsewhere, lambda route: route.abort())
        page.on("response", note_error)
        expect.set_options(timeout=90_000)
        yield page
        assert not errors


def screenshot(page, name, wait=2500):
    """Saves a picture after `wait` milliseconds, but only if the variable SCREENSHOTS names a folder for it."""
    if folder := os.environ.get("SCREENSHOTS"):
        page.wait_for_timeout(wait)
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)
