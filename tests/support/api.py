"""A running `ease api`, and its callers."""

import os
import time
from contextlib import contextmanager

import httpx
import jwt

from tests.support.servers import stopping

KEY = "0123456789abcdef" * 2
SERVER = {"Authorization": f"Bearer {KEY}"}


def token(user, key=KEY, **claims):
    """None leaves a claim out."""
    claims = {"sub": str(user), "exp": int(time.time()) + 600} | claims
    kept = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(kept, jwt.Key.from_secret(key, "HS256"))


def bearer(value):
    return {"Authorization": f"Bearer {value}"}


def url_as(project, role):
    return f"{project.url}&user={role}"


class Api(httpx.Client):
    def page(self, *placements, by=None, **fields):
        return self.post("/v1/page", json={"placements": placements, **fields}, headers=by)

    def items(self, placement, **fields):
        entries = self.page(placement, **fields).raise_for_status().json()["placements"][placement]["items"]
        return [entry["item_id"] for entry in entries]

    def events(self, *events, by=None):
        return self.post("/v1/events", json={"events": events}, headers=by)

    def showings(self, *showings, by=None):
        return self.post("/v1/showings", json={"showings": showings}, headers=by)

    def log(self):
        """All that the API has logged so far."""
        self.logged += (self.process.stderr.buffer.raw.read() or b"").decode()
        return self.logged


@contextmanager
def serving_api(project, **environment):
    """Yields a client. Nothing that the API prints may hold a traceback, the key or a token."""
    with stopping(project.start("api", "--port", 0, **{"EASE_API_KEY": KEY} | environment)) as process:
        ready = process.stdout.readline()
        assert ready, process.stderr.read()
        os.set_blocking(process.stderr.fileno(), False)
        with Api(base_url=ready.split()[2].removesuffix("."), trust_env=False, timeout=60) as api:
            api.process = process
            api.logged = ""
            yield api
    assert process.returncode == 0
    assert not [text for text in ("Traceback", KEY, "eyJ") if text in api.log()], api.log()


def refusal(answer):
    return answer.status_code, answer.json().get("field")
