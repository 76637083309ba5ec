"""Keeping passwords, and the ids of erased users, out of what we record."""

import re
from functools import lru_cache
from hashlib import sha256
from typing import Any

HIDDEN = "(hidden)"
SQL_KEYS = ("query", "where", "positive", "eligible_items", "exclude", "categories", "item_names")
# SQL can spell a secret in more ways than a pattern can find, so a sign of one hides the whole text.
SIGN_OF_SECRET = re.compile(r"dblink|passw|\bpwd|secret|crypt|hmac|api_?key|://[^/\s]*:.*@", re.IGNORECASE)
PASSWORD = re.compile(r"""(?i)(password\s*=\s*)(?:'+[^']*'+|[^\s"]+)|(://[^/\s:]*:)\S*(?=@)""")
MOST_TOKENS_IN_ID = 16


def id_digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()


def without_passwords(message: str) -> str:
    return PASSWORD.sub(lambda match: (match[1] or match[2]) + HIDDEN, message)


@lru_cache(maxsize=256)
def without_ids(text: str, erased: frozenset[str]) -> str:
    """Only digests of the ids are known, so every quoted text and every short run of words and signs is tried."""
    if not erased:
        return text
    tokens = [match.span() for match in re.finditer(r"[^\W_]+|\S", text)]
    spans = {(start, stop) for at, (start, _) in enumerate(tokens) for _, stop in tokens[at : at + MOST_TOKENS_IN_ID]}
    spans |= {match.span(2) for match in re.finditer(r"""(?=(['"])((?:(?!\1).|\1\1)+)\1)""", text)}
    pieces, kept_from = [], 0
    for start, stop in sorted(spans, key=lambda span: (span[0], -span[1])):
        found = text[start:stop]
        if start >= kept_from and any(
            id_digest(each) in erased for each in {found, found.lower(), found.replace("''", "'")}
        ):
            pieces += [text[kept_from:start], HIDDEN]
            kept_from = stop
    return "".join([*pieces, text[kept_from:]])


def redacted_message(message: str, erased: frozenset[str]) -> str:
    return without_ids(without_passwords(message), erased)


def redacted_settings(sections: dict[str, Any], erased: frozenset[str]) -> dict[str, Any]:
    def shown(key: str, value: Any) -> Any:
        is_private = key in SQL_KEYS and value and (SIGN_OF_SECRET.search(value) or without_ids(value, erased) != value)
        return HIDDEN if is_private else value

    return {name: {key: shown(key, value) for key, value in keys.items()} for name, keys in sections.items()}


def restored_settings(recorded: dict[str, Any], today: dict[str, Any]) -> dict[str, Any]:
    """What was hidden is taken to be as it is today."""
    return {
        name: {key: today[name].get(key, value) if value == HIDDEN else value for key, value in keys.items()}
        for name, keys in recorded.items()
    }
