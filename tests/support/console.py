"""A running console, and a client that has its token."""

import asyncio
import html
import re
from contextlib import contextmanager
from types import SimpleNamespace
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx
import psutil

from tests.support.project import EASE, Project


class Served(NamedTuple):
    shop: Project
    address: str  # This holds the token.
    root: str

    @classmethod
    def at(cls, shop, address):
        parts = urlsplit(address)
        return cls(shop, address, f"http://{parts.hostname}:{parts.port}")

    @property
    def token(self):
        return urlsplit(self.address).password


@contextmanager
def serving(shop):
    process = shop.start("console", "--port", 0, command=EASE)
    try:
        address = process.stdout.readline().split()[-1]
        assert {socket.laddr.ip for socket in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}
        yield Served.at(shop, address)
    finally:
        process.terminate()
        complaints = process.communicate(timeout=60)[1]
        assert "Traceback" not in complaints, complaints


def signed_in(served):
    return httpx.Client(base_url=served.root, auth=("ease", served.token), trust_env=False, timeout=60)


@contextmanager
def pages_of(shop):
    """The console's pages in this process and without their guard, which is quicker to start. It imports Prefect."""
    from ease_pipeline.console.routes import make_app
    from ease_pipeline.console.site import SiteKeeper

    sites = SiteKeeper(shop.config)
    transport = httpx.ASGITransport(make_app(sites))

    async def get(path, **options):
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await client.get(path, **options)

    try:
        yield SimpleNamespace(get=lambda path, **options: asyncio.run(get(path, **options)))
    finally:
        sites.close()


def words(markup):
    """The text of some HTML, with one space between its words."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())
