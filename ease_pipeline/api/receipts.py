"""A receipt is a hash by which Postgres knows an event or a showing that is sent again."""

import hashlib
import json
import secrets
from collections import Counter
from collections.abc import Iterable
from typing import Any

from ease_pipeline.core.durations import DAY

RECEIPT_BYTES = 16
RETRY_SECONDS = 300  # Without an id or a time, an equal entry is taken for a retry only this long.

Values = dict[str, Any]


def only_for_this_call(entry: Values) -> Values:
    """Give an entry a receipt that no other call has. It still keeps our own second try from logging twice."""
    return entry | {"receipt": secrets.token_hex(RECEIPT_BYTES), "seconds": RETRY_SECONDS}


def _with_receipt(entry: Values, identity: str, seconds: float) -> Values:
    receipt = hashlib.blake2b(identity.encode(), digest_size=RECEIPT_BYTES).hexdigest()
    return entry | {"receipt": receipt, "seconds": seconds}


def with_receipts(entries: Iterable[Values]) -> list[Values]:
    """Add a receipt to each entry of a batch, with the seconds for which it holds.

    The hash covers the whole entry, so nobody's id can keep somebody else's entry out.
    """
    found = []
    seen: Counter[str] = Counter()
    for entry in entries:
        if "id" in entry:
            # A client may set the time anew with each try.
            found.append(_with_receipt(entry, json.dumps(entry | {"at": None}, sort_keys=True), DAY))
        elif entry.get("user_id") or entry.get("visitor"):
            # Equal entries of one batch are no retries of each other.
            content = json.dumps(entry, sort_keys=True)
            seen[content] += 1
            found.append(_with_receipt(entry, f"{content}{seen[content]}", DAY if "at" in entry else RETRY_SECONDS))
        else:  # Two strangers' entries can be equal.
            found.append(only_for_this_call(entry))
    return found
