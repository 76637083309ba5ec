"""This module limits how often one address may call without the key. Each process counts for itself."""

import ipaddress
import math
import time
from collections import Counter
from http import HTTPStatus

from ease_pipeline.api.refusals import RefusalError

WINDOW_SECONDS = 60
HOST_BITS = 64  # One household has all the IPv6 addresses that differ only in so many last bits.


def _holder(address: str) -> str | int:
    """Give the same value for all addresses that one subscriber can choose from."""
    if ":" not in address:
        return address
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:  # A proxy may write anything, such as "unix:".
        return address
    return str(parsed.ipv4_mapped) if parsed.ipv4_mapped else int(parsed) >> HOST_BITS


class RateLimit:
    """The counts start anew each minute, so they take no more room than one minute's addresses."""

    def __init__(self, calls_per_minute: int) -> None:
        self._most = calls_per_minute
        self._calls: Counter[str | int] = Counter()
        self._ends = -math.inf

    def count(self, address: str) -> None:
        """Count a call, and refuse it if the address has had its share."""
        now = time.monotonic()
        if now >= self._ends:
            self._calls.clear()
            self._ends = now + WINDOW_SECONDS
        holder = _holder(address)
        self._calls[holder] += 1
        if self._calls[holder] > self._most:
            wait = math.ceil(self._ends - now)
            message = f"This address has made too many calls. Try again in {wait} seconds."
            cause = (
                f"{address!a} is past api.calls_per_minute. If that is your proxy, name it in api.proxies and let it "
                "add to X-Forwarded-For. If it is your server, let it send the key."
            )
            raise RefusalError(HTTPStatus.TOO_MANY_REQUESTS, message, cause=cause, retry_after=wait)
