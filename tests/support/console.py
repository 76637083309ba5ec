"""A running console, and a client that has its token."""

from contextlib import contextmanager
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
