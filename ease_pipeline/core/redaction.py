"""This module keeps passwords, and the ids of erased users, out of what we record."""

import re
from hashlib import sha256

HIDDEN = "(hidden)"
# This finds a password in a connection string, or in a URL. The group that matched is what stands before it.
PASSWORD = re.compile(r"""(?i)(password\s*=\s*)(?:'+[^']*'+|[^\s"]+)|(://[^/\s:]*:)\S*(?=@)""")
# Group 2 is a text in quotes. The lookahead lets matches overlap, since a stray quote may have come before.
QUOTED = re.compile(r"""(?=(['"])((?:(?!\1).|\1\1)++)\1)""")
TOKEN = re.compile(r"[^\W_]+|\S")  # a word, or one sign
MOST_TOKENS_IN_ID = 16


def text_digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()


def without_passwords(message: str) -> str:
    return PASSWORD.sub(lambda match: (match[1] or match[2]) + HIDDEN, message)


def _possible_ids(text: str) -> list[tuple[int, int]]:
    """Give the start and the stop of each stretch that could be an id, from the left and the longest first."""
    tokens = [match.span() for match in TOKEN.finditer(text)]
    spans = {match.span(2) for match in QUOTED.finditer(text)}
    for first, (start, _) in enumerate(tokens):
        spans.update((start, stop) for _, stop in tokens[first : first + MOST_TOKENS_IN_ID])
    return sorted(spans, key=lambda span: (span[0], -span[1]))


def without_ids(text: str, erased: frozenset[str]) -> str:
    """Hide the erased ids in a text.

    Only their digests are known, so every quoted text and every short run of words and signs is tried.
    """
    if not erased:
        return text
    pieces = []
    kept_from = 0
    for start, stop in _possible_ids(text):
        found = text[start:stop]
        spellings = {found, found.lower(), found.replace("''", "'")}
        if start >= kept_from and any(text_digest(spelling) in erased for spelling in spellings):
            pieces += [text[kept_from:start], HIDDEN]
            kept_from = stop
    return "".join([*pieces, text[kept_from:]])


def redacted_message(message: str, erased: frozenset[str]) -> str:
    return without_ids(without_passwords(message), erased)
